package match

import (
	"fmt"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/overshm"
)

// cancel ends a request that has not matched, as if it had never been started.
// One that has matched goes on for as long as it moves.
func (r *Request) cancel(cause error) {
	if r.Met() {
		return
	}
	p, rv := r.pair, r.rendezvous
	if rv == nil || r.sending && rv.withdraw() {
		r.finish(cause)
		if r.sending {
			p.flush()
		}
		return
	}
	if rv.cancelled != nil {
		return
	}
	rv.cancelled = cause
	rv.breakIfStuck(p.steps())
}

// breakIfStuck breaks the context once the pair's large messages have made no
// advance for Grace, unless rv has ended by then.
func (rv *rendezvous) breakIfStuck(before uint64) {
	p, e := rv.request.pair, rv.request.channel.endpoint
	time.AfterFunc(Grace, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		switch {
		case rv.request == nil:
		case p.steps() != before:
			rv.breakIfStuck(p.steps())
		default:
			p.channel.context.breakEverywhere(fmt.Errorf("job rank %d gave up in the middle of a message: %w", e.me, rv.cancelled))
		}
	})
}

// steps changes whenever one of the pair's large messages advances.
func (p *pair) steps() uint64 {
	if host := p.channel.endpoint.host.Load(); host != nil && p.hostRank != otherHost {
		return p.advances + uint64(host.ReadsBy(p.hostRank))
	}
	return p.advances
}

// withdraw takes a request to send back, and reports whether it was in time.
func (rv *rendezvous) withdraw() bool {
	r := rv.request
	if rv.moving || rv.abandoned != nil || rv.handle != overshm.NoHandle && !r.channel.endpoint.host.Load().Withdraw(rv.handle, rv.id) {
		return false
	}
	r.pair.send(kindWithdraw, rv.id, nil)
	return true
}

// ending is met when a rendezvous that was cancelled too late has ended. Unlike
// its request, it is not used again.
func (rv *rendezvous) ending() progress.Condition {
	e := rv.request.channel.endpoint
	return progress.When(&rv.ended, func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return rv.request == nil
	})
}

// abandon ends a request of a broken context, as soon as nobody uses its buffer.
func (r *Request) abandon(cause error) {
	switch rv := r.rendezvous; {
	case r.Met():
	case rv == nil || rv.transfer == nil && rv.revoke():
		r.finish(cause)
	case rv.abandoned == nil:
		rv.abandoned = cause
		go rv.reclaim(r.channel.endpoint)
	}
}

// revoke reports whether the peer is sure not to read the buffer any more.
func (rv *rendezvous) revoke() bool {
	r := rv.request
	host := r.channel.endpoint.host.Load()
	return !r.sending || rv.handle == overshm.NoHandle || host == nil || host.Revoke(rv.handle) || r.pair.gone
}

// reclaim waits for the network or the peer to let go of the buffer, neither of
// which says when. A peer that was stopped in a read can do no harm, and will
// find that it read in vain. MPI can, so the job ends instead.
func (rv *rendezvous) reclaim(e *Endpoint) {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		late := time.Since(start) > Grace
		e.mu.Lock()
		free := rv.request != nil && rv.transfer != nil && rv.transfer.Cancel()
		if rv.request != nil && (free || rv.transfer == nil && (rv.revoke() || late)) {
			rv.request.finish(rv.abandoned)
		}
		ended := rv.request == nil
		e.mu.Unlock()
		if ended {
			return
		}
		if late {
			e.net.Abort(fmt.Errorf("%w; MPI cannot give the buffer back", rv.abandoned))
		}
	}
}
