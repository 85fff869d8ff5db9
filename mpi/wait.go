//go:build cgo && !nompi

package mpi

import (
	"context"
	"errors"
	"runtime"
	"time"
)

const (
	// spinTime is how long WaitContext polls before it starts to sleep.
	spinTime = 200 * time.Microsecond

	// longestNap bounds what sleeping adds to the latency of WaitContext.
	longestNap = time.Millisecond
)

// Wait blocks until r completes. Like MPI_Wait, it keeps a core busy.
func (r *Request) Wait() (Status, error) {
	for {
		if status, done, err := r.result(burst); done {
			return status, err
		}
		runtime.Gosched()
	}
}

// WaitContext is [Request.Wait] for long waits: it sleeps between polls, for a
// millisecond at most. If ctx ends first, the error wraps its cause, and r is
// still in progress and still owns its buffers.
func (r *Request) WaitContext(ctx context.Context) (Status, error) {
	for start := time.Now(); ; {
		if status, done, err := r.result(burst); done {
			return status, err
		}
		if ctx.Err() != nil {
			return Status{}, failure(r.call, context.Cause(ctx))
		}
		if waited := time.Since(start); waited < spinTime {
			runtime.Gosched()
		} else {
			time.Sleep(min(waited/4, longestNap))
		}
	}
}

// WaitAll waits for every request, and joins their errors. Each request keeps
// its Status: [Request.Wait] then returns it at once.
func WaitAll(requests ...*Request) error {
	var errs []error
	for _, r := range requests {
		if _, err := r.Wait(); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// WaitAny waits until one of the requests completes, and returns its index and
// result. Like MPI_Waitany, it skips requests that are nil or that a wait or
// test has already reported, and returns -1 when that is all of them.
func WaitAny(requests ...*Request) (index int, status Status, err error) {
	for {
		open := false
		for i, r := range requests {
			completed, skipped := r.testForAny()
			if completed {
				return i, r.status, r.err
			}
			open = open || !skipped
		}
		if !open {
			return -1, Status{}, nil
		}
		runtime.Gosched()
	}
}

// testForAny tests r for WaitAny, so that only one caller sees it complete.
func (r *Request) testForAny() (completed, skipped bool) {
	if r == nil {
		return false, true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reported {
		return false, true
	}
	r.advance(1)
	r.reported = r.done
	return r.done, false
}
