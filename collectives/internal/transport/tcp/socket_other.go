//go:build !linux

package tcp

import "time"

// silence is unknown here, which leaves a lost host to the kernel's own timers.
func (*socket) silence() time.Duration { return 0 }

// acknowledged is unknown here, so Close waits for the peer to hang up.
func (*socket) acknowledged() bool { return false }

// wakeReaderAt does nothing here: the reader wakes at every arrival.
func (*socket) wakeReaderAt(int) {}
