package match

import (
	"context"
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/transport/overshm"
)

// A MismatchError says that a receive met a message of another type or length.
// The message is consumed.
type MismatchError struct {
	Count int
	Type  string
}

func (e *MismatchError) Error() string {
	return fmt.Sprintf("a message of %d %s does not fit", e.Count, e.Type)
}

// An arrival is a message that has come: whole, or as a request to send.
type arrival struct {
	typeID uint64
	count  int
	data   []byte
	remote remote // of a request to send, whose id is never 0
	handle overshm.Handle
	idle   bool // the sender is; not kept, since it will be asleep by then

	// While it is unexpected.
	from              *pair
	inPair, inChannel node[arrival]
}

func (m *arrival) size() int { return len(m.data) + int(m.remote.size) }

// Receive starts r, which owns m's data until it is done. Receives match in the
// order in which they were started.
func (ch *Channel) Receive(ctx context.Context, r *Request, m *Message) { ch.start(ctx, r, m, false) }

// postReceive reports whether r is left to wait for a message.
func (ch *Channel) postReceive(r *Request) (waits bool) {
	unexpected, posted := &ch.unexpected, &ch.anySource
	if r.pair != nil {
		unexpected, posted = &r.pair.unexpected, &r.pair.posted
	}
	for m := unexpected.first(); m != nil; m = unexpected.first() {
		matched := m.from.match(r, m)
		m.from.discard(m)
		if matched {
			return false
		}
	}
	posted.push(&r.queued, r)
	switch {
	case r.pair == nil:
		ch.failIfAlone()
	case r.pair.left.Load():
		r.finish(ErrLeft)
	default:
		ch.context.subscribe(r.pair.peer)
	}
	return !r.Met() // it cannot have succeeded, and so has not been reset
}

// arrive gives m, whose data is borrowed, to the oldest receive that wants it.
func (p *pair) arrive(m *arrival) {
	if r := p.oldestReceive(); r != nil {
		p.match(r, m)
		return
	}
	kept := p.channel.endpoint.spareArrivals.get()
	*kept = arrival{typeID: m.typeID, count: m.count, data: append(kept.data[:0], m.data...), remote: m.remote, handle: m.handle, from: p}
	p.unexpected.push(&kept.inPair, kept)
	p.channel.unexpected.push(&kept.inChannel, kept)
}

func (p *pair) discard(m *arrival) {
	m.inPair.remove()
	m.inChannel.remove()
	m.from = nil
	if cap(m.data) <= 2*MaxCollectiveEager { // one to this rank itself has any size
		p.channel.endpoint.spareArrivals.put(m)
	}
}

// oldestReceive passes over those whose contexts have ended, of which nobody may
// have heard yet.
func (p *pair) oldestReceive() *Request {
	for {
		r := p.posted.first()
		if wild := p.channel.anySource.first(); wild != nil && (r == nil || wild.order < r.order) {
			r = wild
		}
		if r == nil || r.ctx.Err() == nil {
			return r
		}
		r.finish(r.ctx.Err())
	}
}

// match consumes m, and reports whether r got it: its sender may have been
// quicker to withdraw it.
func (p *pair) match(r *Request, m *arrival) bool {
	e := p.channel.endpoint
	p.credit(m)
	if m.handle != overshm.NoHandle && !e.host.Load().Match(p.hostRank, m.handle, m.remote.id) {
		return false
	}
	r.Peer, r.pair = p.rank, p
	if m.typeID != r.Type.ID || !r.Appends && (m.count != r.Count || m.size() != len(r.Data)) {
		r.refuse(m, &MismatchError{Count: m.count, Type: e.typeNames[m.typeID]})
		return true
	}
	into := r.Data
	if r.Appends {
		r.Count = m.count
		r.Data = slices.Grow(r.Data, m.size())[:len(r.Data)+m.size()]
		into = r.Data[len(into):]
	}
	if m.remote.id != 0 {
		r.matchRequestToSend(m, into)
	} else {
		copy(into, m.data)
		r.finish(nil)
	}
	return true
}

// refuse ends r with a mismatch. A request to send without a handle may have been
// withdrawn already, and then counts for nothing, so r waits for its sender's word.
func (r *Request) refuse(m *arrival, mismatch error) {
	switch p := r.pair; {
	case m.remote.id == 0:
		r.finish(mismatch)
	case m.handle != overshm.NoHandle:
		p.send(kindFinish, m.remote.id, nil)
		r.finish(mismatch)
	default:
		rv := r.beginRendezvous(nil)
		rv.remote, rv.mismatch, p.answered = m.remote, mismatch, r
		rv.startMoving()
		p.send(kindDecline, m.remote.id, bytesOf(&rv.id))
	}
}

// credit gives back the window that m took, in large sums.
func (p *pair) credit(m *arrival) {
	if p.rank == p.channel.endpoint.me {
		return
	}
	if p.owed += p.cost(m.size()); p.owed >= window/2 {
		p.returnCredit()
	}
}

func (p *pair) returnCredit() {
	p.send(kindCredit, uint64(p.owed), nil)
	p.owed = 0
}

// withdraw forgets a request to send. A receive that had answered it gets its
// place in the queue back.
func (p *pair) withdraw(id uint64) {
	for m := range p.unexpected.all() {
		if m.remote.id == id {
			p.credit(m)
			p.discard(m)
			return
		}
	}
	r := p.answered
	if r == nil || r.rendezvous.remote.id != id {
		return
	}
	// Nothing was sent, so even MPI lets go of the buffer.
	rv := r.rendezvous
	if rv.transfer != nil && !rv.transfer.Cancel() {
		return
	}
	if r.Appends {
		r.Data = r.Data[:len(r.Data)-len(rv.rest)]
	}
	r.Peer = r.source
	if rv.cancelled != nil {
		r.finish(rv.cancelled)
		return
	}
	rv.end()
	r.queued.remove()
	p.channel.repost(r)
}

func (ch *Channel) repost(r *Request) {
	posted := &r.pair.posted
	if r.source == AnySource {
		r.pair, posted = nil, &ch.anySource
	}
	if !ch.postReceive(r) {
		return
	}
	for later := range posted.all() {
		if later.order > r.order {
			r.queued.remove()
			r.queued.insertBefore(&later.queued, r)
			return
		}
	}
}
