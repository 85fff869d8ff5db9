//go:build cgo && !nompi

package mpi

/*
#cgo noescape tutti_test_each
#cgo nocallback tutti_test_each
#include "shim.h"
*/
import "C"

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

	// batchSize is how many requests one call into C starts or tests.
	batchSize = 8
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
	for len(requests) > 0 {
		n := testBatch(requests)
		if n == 0 {
			_, err := requests[0].Wait()
			if n = 1; err != nil {
				errs = append(errs, err)
			}
		}
		requests = requests[n:]
	}
	return errors.Join(errs...)
}

// testBatch tests the first few requests in one call into C, and returns how
// many at the start have succeeded. Anything unusual it leaves to Wait.
func testBatch(requests []*Request) (succeeded int) {
	var (
		tested [batchSize]C.tutti_tested
		n      int
	)
	requests = requests[:min(len(requests), batchSize)]
	for i, r := range requests {
		if r != nil && !r.mu.TryLock() {
			requests = requests[:i]
			break
		}
		if r == nil || r.done {
			continue
		}
		if r.handle == 0 || len(r.earlier) > 0 {
			r.mu.Unlock()
			requests = requests[:i]
			break
		}
		tested[n].request, tested[n].receive = r.handle, C.bool(r.receive)
		n++
	}
	if n > 0 && !closing() {
		C.tutti_test_each(C.int(n), &tested[0], burst)
	}
	results := tested[:n]
	for i, r := range requests {
		if r != nil && !r.done {
			if result := &results[0]; result.code != 0 {
				r.fail(describe(result.code))
			} else if result.status.done {
				r.succeed(&result.status)
			}
			results = results[1:]
		}
		if succeeded == i && (r == nil || r.done && r.err == nil) {
			succeeded++
		}
		if r != nil {
			r.reported = r.reported || i < succeeded
			r.mu.Unlock()
		}
	}
	return succeeded
}

// TestAll reports whether every request has completed, without waiting
// (MPI_Testall). If so, it joins their errors as [WaitAll] does.
func TestAll(requests ...*Request) (done bool, err error) {
	done = true
	for _, r := range requests {
		if r != nil {
			r.mu.Lock()
			r.advance(1)
			done = done && r.done
			r.mu.Unlock()
		}
	}
	if !done {
		return false, nil
	}
	return true, WaitAll(requests...)
}

// WaitSome is [WaitAny], but reports every request that has completed
// (MPI_Waitsome): it returns their indices in order, and joins their errors. It
// returns no index where WaitAny would return -1.
func WaitSome(requests ...*Request) (indices []int, err error) {
	for {
		open := false
		for i, r := range requests {
			completed, skipped := r.testForAny()
			if completed {
				indices, err = append(indices, i), errors.Join(err, r.err)
			}
			open = open || !skipped
		}
		if len(indices) > 0 || !open {
			return indices, err
		}
		runtime.Gosched()
	}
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
