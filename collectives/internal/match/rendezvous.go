package match

import (
	"time"
	"unsafe"

	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/overshm"
)

// A rendezvous is one side of a large message. Once a receive has matched the
// request to send, the data moves in one of three ways:
//
//   - on one host the receiver reads the sender's buffer, and says when it has finished;
//   - if it may not, or both ranks are idle, it sends a clear to send and gets pieces;
//   - between hosts it sends a clear to send, and the network transfers the data (see pull).
type rendezvous struct {
	request *Request // nil once it has ended
	id      uint64
	handle  overshm.Handle // the sender's
	remote  remote         // where the sender's data is
	cleared clearance      // what the sender's pieces or its next transfer go by
	rest    []byte         // of the request's buffer

	moving   bool
	began    time.Duration // to move, if the endpoint is Timed
	inCopies node[rendezvous]
	transfer transport.Transfer

	mismatch  error // of a receive that has declined
	cancelled error // why, if that came too late
	abandoned error // why, if the context broke while the buffer was in use
	ended     progress.Signal
}

func (r *Request) beginRendezvous(buffer []byte) *rendezvous {
	e := r.channel.endpoint
	e.clock++
	rv := e.spareRendezvous.get()
	*rv = rendezvous{request: r, id: e.clock, rest: buffer}
	r.rendezvous, e.rendezvous[rv.id] = rv, rv
	return rv
}

// requestToSend starts the sender's side. Without a handle, it may be withdrawn
// after a receive has matched it. The later sends then hold back until it is
// answered, or they could overtake the message that this receive gets instead.
func (r *Request) requestToSend() {
	p, rv := r.pair, r.beginRendezvous(r.Data)
	rv.remote = remote{id: rv.id, size: uint64(len(r.Data))}
	if p.hostRank != otherHost {
		rv.handle = r.channel.endpoint.host.Load().Expose(rv.id)
		rv.remote.address = uint64(uintptr(unsafe.Pointer(unsafe.SliceData(r.Data))))
	}
	if rv.handle == overshm.NoHandle {
		p.holding = r
	}
	r.queued.remove()
	p.requested.push(&r.queued, r)
	p.prepare(&r.Message)
	h := p.header(kindRequestToSend, uint64(r.Count))
	h.typeID, h.handle, h.idle = r.Type.ID, rv.handle, r.isIdle()
	r.channel.endpoint.send(p.route, bytesOf(&rv.remote))
}

// matchRequestToSend starts the receiver's side.
func (r *Request) matchRequestToSend(m *arrival, into []byte) {
	rv := r.beginRendezvous(into)
	rv.remote, rv.handle = m.remote, m.handle
	rv.startMoving()
	// Two idle cores are quicker with two copies than the kernel is with one.
	if rv.handle == overshm.NoHandle || m.idle && r.isIdle() {
		rv.clearToSend()
	} else {
		rv.startCopying()
	}
}

// isIdle reports whether r's caller waits, with a core that has nothing else to do.
func (r *Request) isIdle() bool {
	e := r.channel.endpoint
	return !r.Nonblocking && len(e.rendezvous) == 1 && e.Engine.OwnsCore()
}

func (rv *rendezvous) startMoving() {
	r := rv.request
	if rv.moving {
		return
	}
	if rv.moving = true; r.channel.endpoint.Timed.Load() {
		rv.began = r.channel.endpoint.Engine.Clock()
	}
	r.channel.endpoint.moving.Add(1)
	r.queued.remove()
	r.channel.moving.push(&r.queued, r)
	r.channel.notify(r) // a waiter that sleeps goes back to polling
}

func (rv *rendezvous) clearToSend() {
	r := rv.request
	p := r.pair
	if rv.handle == overshm.NoHandle {
		p.answered = r
	}
	if p.hostRank == otherHost {
		rv.pull()
	} else {
		rv.cleared = clearance{transferID: rv.id}
		p.send(kindClearToSend, rv.remote.id, bytesOf(&rv.cleared))
	}
}

func (rv *rendezvous) deliver(k kind, body []byte) {
	r := rv.request
	p := r.pair
	p.advances++
	switch k {
	case kindPiece:
		if rv.rest = rv.rest[copy(rv.rest, body):]; len(rv.rest) == 0 {
			r.finish(nil)
		}
		return
	case kindFinish:
		r.Moved = decode[time.Duration](body)
		r.finish(rv.mismatch)
	case kindDecline:
		p.send(kindFinish, decode[uint64](body), nil)
		r.finish(nil) // only the receiver sees a mismatch
	case kindClearToSend:
		rv.cleared = decode[clearance](body)
		rv.startMoving()
		if p.hostRank == otherHost {
			rv.push()
		} else {
			rv.startCopying()
		}
		if p.holding == r {
			p.holding = nil
		}
	}
	p.flush()
}

func (rv *rendezvous) elapsed() time.Duration {
	if rv.began == 0 {
		return 0
	}
	return rv.request.channel.endpoint.Engine.Clock() - rv.began
}

// end parts a rendezvous from its request.
func (rv *rendezvous) end() {
	r := rv.request
	p, e := r.pair, r.channel.endpoint
	rv.stopCopying()
	if rv.moving {
		e.moving.Add(-1)
		r.Moved = rv.elapsed()
	}
	if rv.transfer != nil {
		e.transfers.Add(-1)
	}
	if host := e.host.Load(); r.sending && rv.handle != overshm.NoHandle && host != nil {
		host.Release(rv.handle)
	}
	if p.holding == r {
		p.holding = nil
	}
	if p.answered == r {
		p.answered = nil
	}
	delete(e.rendezvous, rv.id)
	rv.request, rv.rest, r.rendezvous = nil, nil, nil
	if rv.transfer == nil && rv.cancelled == nil && rv.abandoned == nil { // else a callback or a timer may have it
		e.spareRendezvous.put(rv)
	}
	rv.ended.Notify()
}
