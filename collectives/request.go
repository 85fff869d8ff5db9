package collectives

import (
	"context"
	"errors"
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// A Request is a call that was started for later. It owns its buffers until it
// is done, and ends early if the context that started it does. A copy stands for
// the same call.
//
// Collectives run in call order, whether or not they were started for later,
// and either form matches the other on another rank. A call goes on in the
// background until somebody waits for it, so overlapping it with computation
// takes a second core.
type Request struct {
	call pending // nil if it succeeded at once
	use  uint64  // which call is meant, where they reuse their memory
}

type pending interface {
	wait(use uint64) error
	done(use uint64) <-chan struct{}

	// watch returns what tells that the call is done, or nil if it is known to be.
	watch(use uint64) (progress.Condition, *Group)
}

// Wait finishes the call on this goroutine, and returns its result. It may be
// called again, and by several goroutines.
func (r *Request) Wait() error {
	if r.call == nil {
		return nil
	}
	return r.call.wait(r.use)
}

// Done returns a channel that is closed when the call is done.
func (r *Request) Done() <-chan struct{} {
	if r.call == nil {
		return progress.Closed
	}
	return r.call.done(r.use)
}

// WaitAll waits for every request, also after one has failed, and joins their
// errors. It skips those that are nil.
func WaitAll(requests ...*Request) error {
	var failures []error
	for _, r := range requests {
		if r == nil {
			continue
		}
		if err := r.Wait(); err != nil {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// WaitAny waits until one of the requests is done, and returns its index and its
// result. Of several that are, it takes the first, so set that one to nil before
// the next call. If all are nil it returns -1.
func WaitAny(requests ...*Request) (index int, err error) {
	var group *Group
	conditions := make([]progress.Condition, len(requests))
	for i, r := range requests {
		if r == nil {
			continue
		}
		if r.call != nil {
			conditions[i], group = r.call.watch(r.use)
		}
		if conditions[i] == nil || conditions[i].Met() {
			return i, r.Wait()
		}
	}
	if group == nil {
		return -1, nil
	}
	// Each request sees to its own context.
	group.job.Endpoint.Engine.Wait(context.Background(), progress.When(&progress.AnyRequest, func() bool {
		index = slices.IndexFunc(conditions, func(c progress.Condition) bool { return c != nil && c.Met() })
		return index >= 0
	}), progress.Network, progress.Forever)
	return index, requests[index].Wait()
}

// A failure is a call that could not start.
type failure struct{ err error }

func (f failure) wait(uint64) error                       { return f.err }
func (failure) done(uint64) <-chan struct{}               { return progress.Closed }
func (failure) watch(uint64) (progress.Condition, *Group) { return nil, nil }

func failedRequest(err error) Request { return Request{call: failure{err}} }
