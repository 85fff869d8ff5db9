package collectives

import (
	"sync"

	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// A Request is a call that was started for later. It owns its buffers until it
// is done, and ends early if the context that started it does.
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

// A requestBatch allocates several Requests at a time.
type requestBatch struct {
	requests *[16]Request
	unused   int
}

func (b *requestBatch) next() *Request {
	if b.unused == 0 {
		b.requests, b.unused = new([16]Request), len(b.requests)
	}
	b.unused--
	return &b.requests[b.unused]
}

var batches = sync.Pool{New: func() any { return new(requestBatch) }}

func succeededRequest() *Request {
	b := batches.Get().(*requestBatch)
	r := b.next()
	batches.Put(b)
	return r
}

// A failure is a call that could not start.
type failure struct{ err error }

func (f failure) wait(uint64) error         { return f.err }
func (failure) done(uint64) <-chan struct{} { return progress.Closed }

func failedRequest(err error) *Request { return &Request{call: failure{err}} }
