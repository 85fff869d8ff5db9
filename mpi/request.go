//go:build cgo && !nompi

package mpi

/*
#cgo noescape tutti_test
#cgo nocallback tutti_test
#include "shim.h"
*/
import "C"

import (
	"errors"
	"runtime"
	"sync"
	"time"
)

const (
	// burst is how often one call into C tests a request. Waiting is a series
	// of bursts, so that Cancel and Finalize can get in between.
	burst = 64

	// cancelGrace is how long Cancel waits for MPI's verdict.
	cancelGrace = time.Second
)

// Request is an operation in progress. Its buffers belong to MPI until it
// completes, and stay pinned until then even if the Request is dropped. Once
// complete it keeps its result. A nil Request is complete.
//
// A persistent request, from [SendInit] or [RecvInit], can be started again
// whenever it is complete.
type Request struct {
	call        string
	receive     bool
	width, room int    // of a receive: bytes in an element, and in the buffer
	anyTagOn    *Comm  // where it receives with AnyTag, if it does
	holds       *Comm  // of a collective: whose handle must outlive it
	pinned      int    // bytes in its buffers
	finish      func() // what Go adds to MPI's result, if anything
	persistent  bool
	yielder     yielder // of a loop that starts it

	mu       sync.Mutex
	handle   C.tutti_handle
	earlier  []C.tutti_handle // the other pieces of a very long collective
	pins     *runtime.Pinner
	done     bool
	reported bool // the caller has seen it complete
	freed    bool // of a persistent request
	status   Status
	err      error

	slot int // its index in pending, which guards it
}

// pinners are reused because a new one costs a finalizer, about a microsecond.
var pinners = sync.Pool{New: func() any { return new(runtime.Pinner) }}

func (r *Request) pin(buf []byte) {
	if len(buf) == 0 {
		return
	}
	if r.pins == nil {
		r.pins = pinners.Get().(*runtime.Pinner)
	}
	r.pins.Pin(&buf[0])
	r.pinned += len(buf)
}

// release gives up what r kept for MPI. It runs once.
func (r *Request) release() {
	if r.holds != nil {
		_ = r.holds.letGo() // if that frees it, Free has returned, so there is nobody to tell
	}
	if r.pins != nil {
		r.pins.Unpin()
		pinners.Put(r.pins)
		r.pins = nil
	}
}

// started finishes the call that made r, given how starting it went.
func (r *Request) started(err error) (*Request, error) {
	if err != nil && len(r.earlier) > 0 {
		die(1, "%v: MPI still owns a part of the buffer", failure(r.call, err))
	}
	if err != nil {
		r.release()
		return nil, failure(r.call, err)
	}
	if r.handle == 0 { // it is complete already
		r.release()
		r.done = true
	} else {
		pending.add(r)
	}
	return r, nil
}

// Test reports whether r has completed, without waiting (MPI_Test). An error
// comes with done set.
func (r *Request) Test() (status Status, done bool, err error) { return r.result(1) }

func (r *Request) result(tries C.int) (Status, bool, error) {
	if r == nil {
		return Status{}, true, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.advance(tries)
	r.reported = r.done
	return r.status, r.done, r.err
}

// advance tests r up to tries times. The caller holds r.mu.
func (r *Request) advance(tries C.int) {
	if r.done {
		return
	}
	if r.handle == 0 {
		r.done, r.err = true, failure("Test", ErrRequest.because("no call started this request"))
		return
	}
	if enterLibrary() != nil {
		if ended() { // else Finalize is under way: it may still use the buffers, or give up
			r.fail(ErrFinalized)
		}
		return
	}
	defer library.leave()
	for {
		var raw C.tutti_status
		err := check(C.tutti_test(r.handle, tries, C.bool(r.receive), &raw))
		last := len(r.earlier) - 1
		switch {
		case err != nil && last >= 0:
			die(1, "%v: MPI still owns a part of the buffer", failure(r.call, err))
		case err != nil:
			r.fail(err)
		case !bool(raw.done):
		case last >= 0:
			r.handle, r.earlier = r.earlier[last], r.earlier[:last]
			continue
		default:
			r.succeed(&raw)
		}
		return
	}
}

// succeed completes r with what MPI reports.
func (r *Request) succeed(raw *C.tutti_status) {
	switch {
	case bool(raw.cancelled):
		r.complete(Status{}, ErrCancelled)
	case r.receive:
		r.complete(receivedStatus(raw, r.width, r.room))
	default:
		if r.finish != nil {
			r.finish()
		}
		r.complete(Status{}, nil)
	}
}

// fail completes r for good: MPI may have freed even a persistent request.
func (r *Request) fail(cause error) {
	r.freed = r.persistent
	r.complete(Status{}, cause)
}

func (r *Request) complete(status Status, cause error) {
	r.done, r.status, r.err = true, status, nil
	if cause != nil {
		r.err = unguardedFailure(r.call, cause)
	}
	if !r.persistent || r.freed {
		r.release()
		pending.remove(r)
	}
}

// Cancel tries to withdraw a receive (MPI_Cancel). If it reports true, r is
// complete with [ErrCancelled], its buffer is unchanged and no message was
// consumed. Otherwise a message had matched, and r must be waited for as usual.
// Cancel blocks for a second at most. Other requests cannot be cancelled.
func (r *Request) Cancel() (cancelled bool, err error) {
	if r == nil || !r.receive {
		return false, failure("Cancel", ErrRequest.because("only a receive can be cancelled"))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.done {
		if err := local(func() error { return check(C.tutti_cancel(r.handle)) }); err != nil {
			return false, failure("Cancel", err)
		}
	}
	for deadline := time.Now().Add(cancelGrace); !r.done && time.Now().Before(deadline); {
		r.advance(burst)
	}
	return errors.Is(r.err, ErrCancelled), nil
}
