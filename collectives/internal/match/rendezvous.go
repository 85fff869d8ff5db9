package match

import (
	"errors"
	"unsafe"

	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/overshm"
)

const (
	// maxRead bounds how long one read keeps the endpoint's lock.
	maxRead = 1 << 20
	// maxPiece lets the receiver copy one piece while the sender copies the next.
	maxPiece = 32<<10 - headerSize
)

// A rendezvous is one side of a large message. Once a receive has matched the
// request to send, the data moves in one of three ways:
//
//   - on one host the receiver reads the sender's buffer, and says when it has finished;
//   - if it may not, or both ranks are idle, it sends a clear to send, and gets pieces through shared memory;
//   - between hosts it sends a clear to send, and the network transfers the data.
type rendezvous struct {
	request    *Request // nil once it has ended
	id         uint64
	handle     overshm.Handle // the sender's
	remote     remote         // on the receiver, what is left to read
	transferID uint64         // what the sender's pieces or its transfer go by
	rest       []byte         // of the request's buffer

	moving   bool
	inCopies node[rendezvous]
	transfer transport.Transfer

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
	if p.local != remoteRank {
		rv.handle = r.channel.endpoint.host.Load().Expose(rv.id)
		rv.remote.address = uint64(uintptr(unsafe.Pointer(&r.Data[0])))
	}
	if rv.handle == overshm.NoHandle {
		p.holding = r
	}
	r.queued.remove()
	p.requested.push(&r.queued, r)
	p.prepare(&r.Message)
	h := p.header(kindRequestToSend, uint64(r.Count))
	h.typeID, h.handle, h.idle = r.Type.ID, rv.handle, !r.Nonblocking && r.channel.endpoint.hasFreeCore()
	r.channel.endpoint.send(p.route, bytesOf(&rv.remote))
}

// matchRequestToSend starts the receiver's side.
func (r *Request) matchRequestToSend(m *message, into []byte) {
	rv := r.beginRendezvous(into)
	rv.remote, rv.handle = m.remote, m.handle
	// Two idle cores are quicker with two copies than the kernel is with one.
	if rv.startMoving(); rv.handle == overshm.NoHandle || m.idle && r.channel.endpoint.hasFreeCore() {
		rv.clearToSend()
	} else {
		rv.startCopying()
	}
}

// hasFreeCore reports whether the rendezvous at hand can have a core to itself.
func (e *Endpoint) hasFreeCore() bool { return len(e.rendezvous) == 1 && e.Engine.OwnsCore() }

func (rv *rendezvous) startMoving() {
	r := rv.request
	rv.moving = true
	r.channel.endpoint.moving.Add(1)
	r.queued.remove()
	r.channel.moving.push(&r.queued, r)
	r.channel.notify(r) // a waiter that sleeps goes back to polling
}

func (rv *rendezvous) startCopying() {
	e := rv.request.channel.endpoint
	e.copies.push(&rv.inCopies, rv)
	e.copying.Store(true)
	e.expect()
}

func (rv *rendezvous) stopCopying() {
	e := rv.request.channel.endpoint
	rv.inCopies.remove()
	if e.copies.first() == nil && e.copying.Load() {
		e.copying.Store(false)
	}
}

func (rv *rendezvous) clearToSend() {
	r := rv.request
	p := r.pair
	if rv.transferID = rv.id; p.local == remoteRank {
		var transferID uint32
		transferID, rv.transfer = r.channel.endpoint.net.Pull(p.rank, rv.rest, rv.onTransferred())
		rv.transferID = uint64(transferID)
	}
	if rv.handle == overshm.NoHandle {
		p.cleared = r
	}
	p.send(kindClearToSend, rv.remote.id, bytesOf(&rv.transferID))
}

// onTransferred returns the network's callback.
func (rv *rendezvous) onTransferred() func() {
	e := rv.request.channel.endpoint
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if rv.request != nil {
			rv.request.finish(rv.abandoned)
		}
	}
}

func (rv *rendezvous) deliver(k kind, body []byte) {
	r := rv.request
	p := r.pair
	switch k {
	case kindPiece:
		if rv.rest = rv.rest[copy(rv.rest, body):]; len(rv.rest) == 0 {
			r.finish(nil)
		}
		return
	case kindFinish:
		r.finish(nil) // only the receiver sees a mismatch
	case kindClearToSend:
		rv.transferID = decode[uint64](body)
		if rv.startMoving(); p.local == remoteRank {
			rv.transfer = r.channel.endpoint.net.Push(p.rank, uint32(rv.transferID), rv.rest, rv.onTransferred())
		} else {
			rv.startCopying()
		}
		if p.holding == r {
			p.holding = nil
		}
	}
	p.flush()
}

// copySome makes one read, and sends the pieces that there is room for.
func (e *Endpoint) copySome(host *overshm.Transport) (worked bool) {
	read := false
	for rv := range e.copies.all() {
		if rv.request.sending {
			worked = rv.sendPieces(host) || worked
		} else if !read {
			rv.read(host)
			read = true
		}
	}
	return worked || read
}

func (rv *rendezvous) read(host *overshm.Transport) {
	r, n := rv.request, min(len(rv.rest), maxRead)
	done := int(rv.remote.size) - len(rv.rest)
	switch err := host.Read(r.pair.local, rv.handle, rv.remote.id, rv.rest[:n], uintptr(rv.remote.address)+uintptr(done)); {
	case errors.Is(err, overshm.ErrRevoked):
		rv.stopCopying() // the sender's context has broken, and that news ends the request
	case err != nil:
		rv.stopCopying()
		rv.rest = r.Data[len(r.Data)-int(rv.remote.size):]
		rv.clearToSend()
	case n < len(rv.rest):
		rv.rest = rv.rest[n:]
	default:
		r.pair.send(kindFinish, rv.remote.id, nil)
		r.finish(nil)
	}
}

// sendPieces sends a few at most, since the receiver may keep up for ever.
func (rv *rendezvous) sendPieces(host *overshm.Transport) (sent bool) {
	const few = 8
	r := rv.request
	h := r.pair.header(kindPiece, rv.transferID)
	for range few {
		n := min(len(rv.rest), maxPiece)
		if r.pair.left.Load() {
			r.finish(ErrLeft)
			return true
		}
		if !host.TrySend(r.pair.local, bytesOf(h), rv.rest[:n]) {
			return sent
		}
		if rv.rest, sent = rv.rest[n:], true; len(rv.rest) == 0 {
			r.finish(nil)
			break
		}
	}
	return true
}

// end parts a rendezvous from its request.
func (rv *rendezvous) end() {
	r := rv.request
	p, e := r.pair, r.channel.endpoint
	if rv.stopCopying(); rv.moving {
		e.moving.Add(-1)
	}
	if host := e.host.Load(); r.sending && rv.handle != overshm.NoHandle && host != nil {
		host.Release(rv.handle)
	}
	if p.holding == r {
		p.holding = nil
	}
	if p.cleared == r {
		p.cleared = nil
	}
	delete(e.rendezvous, rv.id)
	rv.request, rv.rest, r.rendezvous = nil, nil, nil
	if rv.transfer == nil && rv.cancelled == nil && rv.abandoned == nil { // else a callback or a timer may have it
		e.spareRendezvous.put(rv)
	}
	rv.ended.Notify()
}
