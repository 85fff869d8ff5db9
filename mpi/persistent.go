//go:build cgo && !nompi

package mpi

/*
#cgo noescape tutti_start_each
#cgo nocallback tutti_start_each
#include "shim.h"
*/
import "C"

// SendInit returns a persistent request, of which each [Request.Start] is an
// [Isend] of what buf then holds (MPI_Send_init). It is local. Until it is
// started the request is complete, and buf is the caller's whenever it is
// complete; buf stays pinned until [Request.Free].
func SendInit[T any](c *Comm, buf []T, to Rank, tag int) (*Request, error) {
	return ViewOf(buf, Section{}).SendInit(c, to, tag)
}

// RecvInit is [SendInit] for an [Irecv] (MPI_Recv_init).
func RecvInit[T any](c *Comm, buf []T, from Rank, tag int) (*Request, error) {
	return ViewOf(buf, Section{}).RecvInit(c, from, tag)
}

// prepared is started for a persistent request.
func (r *Request) prepared(err error) (*Request, error) {
	if err != nil {
		return r.started(err)
	}
	r.done, r.reported = true, true
	pending.add(r)
	return r, nil
}

// Start starts a persistent request that is complete (MPI_Start).
func (r *Request) Start() error { return failure("Start", startAll([]*Request{r})) }

// StartAll starts persistent requests in order (MPI_Startall), and skips nil.
// After an error, those before the one at fault are in progress, and the rest
// are as they were.
func StartAll(requests ...*Request) error { return failure("StartAll", startAll(requests)) }

func startAll(requests []*Request) error {
	var err error
	for rest := requests; len(rest) > 0 && err == nil; {
		rest, err = startBatch(rest)
	}
	if len(requests) > 0 && requests[0] != nil {
		requests[0].yielder.yield()
	}
	return err
}

// startBatch starts the first few requests in one call into C, and returns the rest.
func startBatch(requests []*Request) (rest []*Request, err error) {
	var (
		batch    [batchSize]*Request // locked
		handles  [batchSize]C.tutti_handle
		receives [batchSize]C.bool
		n        int
	)
	for ; len(requests) > 0 && n < batchSize && err == nil; requests = requests[1:] {
		r := requests[0]
		if r == nil {
			continue
		}
		if n == 0 {
			r.mu.Lock()
		} else if !r.mu.TryLock() { // never wait for one lock while holding others: r may be listed twice
			break
		}
		if err = r.checkIdle(); err == nil && r.handle != 0 {
			batch[n], handles[n], receives[n] = r, r.handle, C.bool(r.receive)
			n++
			continue
		}
		if err == nil { // its peer is ProcNull
			r.reported = false
		}
		r.mu.Unlock()
	}
	var started C.int
	if closing() {
		err = ErrFinalized
	} else if code := C.tutti_start_each(C.int(n), &handles[0], &receives[0], &started); code != 0 {
		err = describe(code)
	}
	for i, r := range batch[:n] {
		if i < int(started) {
			r.handle, r.done, r.reported, r.status, r.err = handles[i], false, false, Status{}, nil
		}
		r.mu.Unlock()
	}
	return requests, err
}

// checkIdle refuses all but a persistent request that is complete. The caller holds r.mu.
func (r *Request) checkIdle() error {
	switch {
	case !r.persistent:
		return ErrRequest.because("the request is not from SendInit or RecvInit")
	case r.freed:
		return ErrRequest.because("the request of %s has been freed, or has failed", r.call)
	case !r.done:
		return ErrRequest.because("the request of %s is in progress: wait for it first", r.call)
	}
	return nil
}

// Free releases a persistent request that is complete, and its buffer
// (MPI_Request_free). It is local, and freeing nil does nothing. Other requests
// need no Free.
func (r *Request) Free() error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return failure("Free", local(func() error {
		if err := r.checkIdle(); err != nil {
			return err
		}
		if r.handle != 0 {
			if err := check(C.tutti_request_free(r.handle)); err != nil {
				return err
			}
		}
		r.freed = true
		r.release()
		pending.remove(r)
		return nil
	}))
}
