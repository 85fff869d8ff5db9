// Package wait holds what waits in shared memory and on a transport have in
// common: who may end them, and how they share the processor.
package wait

import (
	"runtime"
	"time"

	"github.com/tutti-hpc/tutti/world"
)

// A Monitor decides when a wait for a peer, given by its job rank, has to end.
type Monitor interface {
	// Check returns a reason to stop waiting, or nil. It changes nothing, so
	// the waiter may still find that the peer has come.
	Check(peer world.Rank, waited time.Duration) error

	// Fail acts on a reason from Check, and returns the error to report.
	Fail(reason error) error
}

// Yield lets other processes run, and on some turns other goroutines: that
// wakes Go's idle threads, which costs too much to do every time.
func Yield(turn int) {
	if turn%64 == 63 {
		runtime.Gosched()
	}
	yieldProcessor()
}

// Nap is how long to sleep between looks. It grows with the time waited, so
// that oversleeping adds little to a wait and a long wait costs little CPU.
func Nap(waited time.Duration) time.Duration {
	return min(max(waited/48, time.Millisecond), 10*time.Millisecond)
}
