//go:build cgo && !nompi

package mpi

// #include <stdlib.h>
import "C"

import (
	"runtime"
	"sync"
	"unsafe"
)

// A target is one rank's part, as this rank sees it.
type target struct {
	length int // in elements
	lead   int // bytes of MPI's window that lie before the part

	mu     sync.Mutex     // held during each call to it, so that a flush knows what it has completed
	memory unsafe.Pointer // if this process can reach it
	freed  bool
	lock   lockState
	pins   runtime.Pinner // of buffers that MPI may still be using
	newest *byte          // the last of them
	staged []byte         // copies of short sources, in C's memory
}

// enter admits a call to one rank, which must end with the target's leave.
func (w *window) enter(r Rank) (*target, error) {
	if w == nil || w.handle == 0 {
		return nil, errNilWindow
	}
	if size := Rank(len(w.targets)); r >= size {
		return nil, (&Comm{size: size}).outOfRange(ErrRank, r)
	}
	t := &w.targets[r]
	t.mu.Lock()
	switch {
	case closing():
		t.leave()
		return nil, ErrFinalized
	case t.freed:
		t.leave()
		return nil, errFreedWindow
	}
	return t, nil
}

func (t *target) leave() { t.mu.Unlock() }

// callsInside counts the targets that have a call in progress.
func (w *window) callsInside() (calls int64) {
	for r := range w.targets {
		t := &w.targets[r]
		if !t.mu.TryLock() {
			calls++
			continue
		}
		if t.lock == locking {
			calls++
		}
		t.mu.Unlock()
	}
	return calls
}

// enterAll admits a call to every rank, which must end with leaveAll.
func (w *window) enterAll() error {
	if _, err := w.enter(0); err != nil {
		return err
	}
	for r := 1; r < len(w.targets); r++ {
		w.targets[r].mu.Lock()
	}
	return nil
}

func (w *window) leaveAll() {
	for r := 1; r < len(w.targets); r++ {
		w.targets[r].mu.Unlock()
	}
	w.targets[0].leave()
}

// stageBytes is the room for copies between two flushes. Copying a few elements
// costs far less than pinning them.
const stageBytes = 256

// keep returns buf, or for a short source a copy, that MPI may use until
// release. The caller holds t.mu.
func (t *target) keep(way direction, buf []byte) []byte {
	if used := len(t.staged); way == outgoing && used+len(buf) <= stageBytes {
		if t.staged == nil {
			t.staged = unsafe.Slice((*byte)(C.malloc(stageBytes)), stageBytes)[:0]
		}
		t.staged = append(t.staged, buf...) // one window has one element type, so the copies are aligned
		return t.staged[used:]
	}
	if first := &buf[0]; first != t.newest {
		t.pins.Pin(first)
		t.newest = first
	}
	return buf
}

// pending reports whether there has been a call since release.
func (t *target) pending() bool { return len(t.staged) > 0 || t.newest != nil }

func (t *target) release() {
	t.staged = t.staged[:0]
	if t.newest != nil {
		t.pins.Unpin()
		t.newest = nil
	}
}

func (t *target) free() {
	C.free(unsafe.Pointer(unsafe.SliceData(t.staged)))
	t.freed, t.memory, t.staged = true, nil, nil
}
