//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import (
	"sync"
	"sync/atomic"
)

// A gate counts the calls that are using something, so that it is not
// destroyed under them. Once shut, it admits no more.
type gate struct{ state atomic.Int64 }

const gateShut = 1 << 62

// enter reports whether the caller was admitted, and so must leave.
func (g *gate) enter() bool {
	for {
		state := g.state.Load()
		if state&gateShut != 0 {
			return false
		}
		if g.state.CompareAndSwap(state, state+1) {
			return true
		}
	}
}

// leave reports whether the caller was the last one out of a shut gate.
func (g *gate) leave() bool { return g.state.Add(-1) == gateShut }

// shut reports whether the gate was open.
func (g *gate) shut() bool { return g.state.Or(gateShut)&gateShut == 0 }

func (g *gate) reopen() { g.state.And(^gateShut) }

func (g *gate) isShut() bool { return g.state.Load()&gateShut != 0 }

func (g *gate) inside() int64 { return g.state.Load() &^ gateShut }

// Gates keep Finalize from running during a call: MPI ends the process for any
// call after MPI_Finalize, whatever the error handler. A call on a communicator
// counts in that one's gate alone, so goroutines with their own share nothing.
// A call on a window, or on a batch of requests, counts by the mutex that it holds.
var (
	library gate     // all other calls; Finalize shuts it
	comms   sync.Map // every *Comm that has not been released
)

func closing() bool { return library.isShut() || atomic.LoadInt32((*int32)(&C.tutti_ended)) != 0 }

// callsInside counts the calls in progress. None starts once library is shut.
func callsInside() int64 {
	calls := library.inside()
	for c := range comms.Range {
		calls += c.(*Comm).users.inside()
	}
	for w := range windows.Range {
		calls += w.(*window).callsInside()
	}
	pending.awaitBatches()
	return calls
}

// enterLibrary admits a call to MPI, which must end with library.leave.
func enterLibrary() error {
	if closing() || !library.enter() {
		return ErrFinalized
	}
	return nil
}

// enter admits a call on c, which must end with leave. It counts itself before
// it looks at library, and Finalize does the reverse, so one sees the other.
func (c *Comm) enter() error {
	switch {
	case c == nil || c.handle == 0:
		return errNilComm
	case !c.users.enter():
		return ErrFreed
	case closing():
		c.leave()
		return ErrFinalized
	}
	return nil
}

func (c *Comm) leave() {
	if c.users.leave() {
		_ = c.release() // Free has returned, so there is nobody to tell
	}
}
