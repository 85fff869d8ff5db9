package match

import (
	"errors"

	"github.com/tutti-hpc/tutti/collectives/internal/transport/overshm"
)

// On one host, the data of a rendezvous moves when the endpoint is polled. Each
// pair's messages go in their order, and the pairs take turns.

const (
	// maxRead bounds how long one read keeps the endpoint's lock.
	maxRead = 1 << 20
	// maxPiece lets the receiver copy one piece while the sender copies the next.
	maxPiece = 32<<10 - headerSize
)

func (rv *rendezvous) startCopying() {
	p := rv.request.pair
	if rv.request.sending {
		p.toSend.push(&rv.inCopies, rv)
	} else {
		p.toRead.push(&rv.inCopies, rv)
	}
	e := p.channel.endpoint
	if !p.inCopiers.listed() {
		e.copiers.push(&p.inCopiers, p)
	}
	e.copying.Store(true)
	e.expect()
}

func (rv *rendezvous) stopCopying() {
	if !rv.inCopies.listed() {
		return
	}
	rv.inCopies.remove()
	if p := rv.request.pair; p.toSend.first() == nil && p.toRead.first() == nil {
		p.inCopiers.remove()
		p.channel.endpoint.copying.Store(p.channel.endpoint.copiers.first() != nil)
	}
}

// copySome gives the next pair that can use it a turn.
func (e *Endpoint) copySome(host *overshm.Transport) (worked bool) {
	for p := range e.copiers.all() {
		if rv := p.toSend.first(); rv != nil {
			worked = rv.sendPieces(host)
		}
		if rv := p.toRead.first(); rv != nil {
			rv.read(host)
			worked = true
		}
		if worked {
			p.advances++
			if p.inCopiers.listed() {
				p.inCopiers.remove()
				e.copiers.push(&p.inCopiers, p)
			}
			return true
		}
	}
	return false
}

func (rv *rendezvous) read(host *overshm.Transport) {
	r, n := rv.request, min(len(rv.rest), maxRead)
	done := int(rv.remote.size) - len(rv.rest)
	switch err := host.Read(r.pair.hostRank, rv.handle, rv.remote.id, rv.rest[:n], uintptr(rv.remote.address)+uintptr(done)); {
	case errors.Is(err, overshm.ErrRevoked):
		rv.stopCopying() // the sender's context has broken, and that news ends the request
	case err != nil:
		rv.stopCopying()
		rv.rest = r.Data[len(r.Data)-int(rv.remote.size):]
		rv.clearToSend()
	case n < len(rv.rest):
		rv.rest = rv.rest[n:]
	default:
		r.Moved = rv.elapsed()
		r.pair.send(kindFinish, rv.remote.id, bytesOf(&r.Moved))
		r.finish(nil)
	}
}

// sendPieces sends a few at most, since the receiver may keep up for ever.
func (rv *rendezvous) sendPieces(host *overshm.Transport) (sent bool) {
	const few = 8
	r := rv.request
	h := r.pair.header(kindPiece, rv.cleared.transferID)
	for range few {
		n := min(len(rv.rest), maxPiece)
		if r.pair.left.Load() {
			r.finish(ErrLeft)
			return true
		}
		if !host.TrySend(r.pair.hostRank, bytesOf(h), rv.rest[:n]) {
			return sent
		}
		if rv.rest, sent = rv.rest[n:], true; len(rv.rest) == 0 {
			r.finish(nil)
			break
		}
	}
	return true
}
