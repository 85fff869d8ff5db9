//go:build cgo && !nompi

package mpi

import (
	"slices"
	"sync"
)

// firstSweep is what the pending requests may weigh before any is looked at.
const firstSweep = 1024

// weight is 1, and 1 more for each 64 KiB, so that a few dropped requests with
// long buffers prompt a sweep as many short ones do.
func (r *Request) weight() int { return 1 + r.pinned>>16 }

// pending holds every request that is incomplete, or persistent and not freed, so
// that the buffers of a dropped one outlive MPI's use of them.
var pending = requestSet{sweepAt: firstSweep}

// A requestSet's lock is taken after a request's, never before.
type requestSet struct {
	mu       sync.Mutex
	requests []*Request
	weight   int
	sweepAt  int
}

func (s *requestSet) add(r *Request) {
	s.mu.Lock()
	r.slot = len(s.requests)
	s.requests = append(s.requests, r)
	s.weight += r.weight()
	crowded := s.weight >= s.sweepAt
	if crowded {
		s.sweepAt = 2 * s.weight
	}
	s.mu.Unlock()
	if crowded {
		s.sweep()
	}
}

func (s *requestSet) remove(r *Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.weight -= r.weight()
	last := len(s.requests) - 1
	moved := s.requests[last]
	s.requests[r.slot], moved.slot = moved, r.slot
	s.requests[last] = nil
	s.requests = s.requests[:last]
}

func (s *requestSet) snapshot() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// sweep releases requests that have finished unobserved. It runs whenever the
// set's weight has doubled, which costs each request a constant on average.
func (s *requestSet) sweep() {
	for _, r := range s.snapshot() {
		if r.mu.TryLock() {
			r.advance(1)
			r.mu.Unlock()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweepAt = max(firstSweep, 2*s.weight)
}

// awaitBatches returns once the batches that began before library was shut have left C.
func (s *requestSet) awaitBatches() {
	for _, r := range s.snapshot() {
		r.mu.Lock()
		r.mu.Unlock() //nolint:staticcheck // taking it is the wait
	}
}

// abandon completes every request once MPI has been finalized.
func (s *requestSet) abandon() {
	for _, r := range s.snapshot() {
		r.mu.Lock()
		r.advance(1)
		r.mu.Unlock()
	}
}

// receivesAnyTag reports whether an Irecv with AnyTag is still open on c.
func (s *requestSet) receivesAnyTag(c *Comm) bool {
	return slices.ContainsFunc(s.snapshot(), func(r *Request) bool {
		if r.anyTagOn != c {
			return false
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.advance(1)
		return !r.done
	})
}
