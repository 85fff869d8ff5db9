package match

import (
	"context"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/overshm"
	"github.com/tutti-hpc/tutti/world"
)

// AnySource makes a receive take the oldest message of any sender.
const AnySource = world.NoRank

// MaxEager and MaxCollectiveEager are the sizes up to which a message is eager.
// The second stays below the size at which MPI's own rendezvous begins over TCP.
const (
	MaxEager           = 16 << 10
	MaxCollectiveEager = 48 << 10
)

// A receiver keeps at most one window of unexpected messages for each sender and
// channel. Collectives need no such limit: the agreement keeps any rank from
// running more than one call ahead.
const (
	window   = 128 << 10
	overhead = 256 // what keeping a message costs beyond its data
)

var errAllLeft error = leftError("every other rank has closed the group")

// A Channel is the messages of one context and tag. They keep their order
// between two ranks, and never hold up those of another channel.
type Channel struct {
	context  *Context
	endpoint *Endpoint
	tag      Tag
	maxEager int
	dropped  bool // see Context.sweep

	pairs      map[Rank]*pair
	recent     *pair         // spares most calls the map
	anySource  list[Request] // posted receives
	unexpected list[arrival] // of all pairs, oldest first
	moving     list[Request] // matched, but not done
}

// A pair is a channel's traffic with one peer.
type pair struct {
	*peer
	channel *Channel

	unsent    list[Request]
	requested list[Request] // sends whose rendezvous has no answer yet
	holding   *Request      // see Request.requestToSend
	spent     int           // of the window
	lastType  *call.Type    // the peer knows its name

	posted     list[Request]
	unexpected list[arrival]
	owed       int      // window that is yet to be given back
	answered   *Request // the receive whose answer a withdrawal may cross

	toRead, toSend list[rendezvous] // on one host
	inCopiers      node[pair]
	advances       uint64 // counts the steps of its rendezvous
}

func (ch *Channel) pair(rank Rank) *pair {
	if p := ch.recent; p != nil && p.rank == rank {
		return p
	}
	return ch.findPair(rank)
}

func (ch *Channel) findPair(rank Rank) *pair {
	p := ch.pairs[rank]
	if p == nil {
		p = &pair{peer: ch.context.peer(rank), channel: ch}
		ch.pairs[rank] = p
	}
	ch.recent = p
	return p
}

// header starts the endpoint's next frame, as one of this pair's.
func (p *pair) header(k kind, arg uint64) *header {
	h := &p.channel.endpoint.header
	h.context, h.tag, h.kind, h.arg, h.handle = p.channel.context.id, p.channel.tag, k, arg, overshm.NoHandle
	p.told = true
	if !p.channel.context.Internal {
		p.channel.endpoint.activity++
	}
	return h
}

func (p *pair) send(k kind, arg uint64, body []byte) {
	p.header(k, arg)
	p.channel.endpoint.send(p.route, body)
}

func (ch *Channel) deliver(from Rank, h *header, body []byte) {
	p := ch.pair(from)
	p.heard = true
	if ch.context.Err() != nil {
		return
	}
	switch h.kind {
	case kindEager:
		p.arrive(&arrival{typeID: h.typeID, count: int(h.arg), data: body})
	case kindRequestToSend:
		p.arrive(&arrival{typeID: h.typeID, count: int(h.arg), remote: decode[remote](body), handle: h.handle, idle: h.idle})
	case kindWithdraw:
		p.withdraw(h.arg)
	case kindCredit:
		p.spent -= int(h.arg)
		p.flush()
	default:
		if rv := ch.endpoint.rendezvous[h.arg]; rv != nil { // else it was cancelled meanwhile
			rv.deliver(h.kind, body)
		}
	}
}

// start posts a request, unless it fails at once.
func (ch *Channel) start(ctx context.Context, r *Request, m *Message, sending bool) {
	r.Peer, r.Type, r.Count, r.Data, r.Appends = m.Peer, m.Type, m.Count, m.Data, m.Appends
	r.ctx, r.sending, r.source = ctx, sending, m.Peer
	ended, e := ctx.Err(), ch.endpoint
	e.mu.Lock()
	ch = ch.current()
	r.channel, r.pair = ch, nil
	if m.Peer != AnySource {
		r.pair = ch.pair(m.Peer)
	}
	r.mode = e.mode(r.pair)
	ch.noteMessage(m.Peer, sending)
	if e.buffers.written != nil || e.buffers.read != nil {
		if h := ch.conflict(m, sending); h != nil {
			ended = e.buffers.refusal(h)
		}
	}
	switch {
	case ch.context.Err() != nil:
		r.finish(ch.context.Err())
	case ch.context.closing != nil:
		r.finish(ch.context.closing)
	case ended != nil:
		r.finish(ended)
	case sending:
		r.pair.postSend(r)
	default:
		e.clock++
		r.order = e.clock
		ch.postReceive(r)
	}
	if r.Nonblocking && !r.Met() {
		e.watch(r)
		r.hold.owner = r
		e.hold(&r.hold, m.Data, !sending)
	}
	e.mu.Unlock()
}

// conflict returns the pending call whose buffer a user's message would disturb.
func (ch *Channel) conflict(m *Message, sending bool) *hold {
	switch {
	case ch.tag.ofCollectives():
		return nil
	case m.Appends && !sending:
		return ch.endpoint.buffers.conflict(m.Data[len(m.Data):cap(m.Data)], true)
	}
	return ch.endpoint.buffers.conflict(m.Data, !sending)
}

// noteLeft ends the requests that only this rank could have answered.
func (ch *Channel) noteLeft(rank Rank) {
	if p := ch.pairs[rank]; p != nil {
		finishAll(&p.unsent, ErrLeft)
		finishAll(&p.requested, ErrLeft)
		finishAll(&p.posted, ErrLeft)
	}
	ch.failIfAlone()
}

func (ch *Channel) failIfAlone() {
	if ch.context.alone() {
		finishAll(&ch.anySource, errAllLeft)
	}
}

func finishAll(requests *list[Request], cause error) {
	for r := range requests.all() {
		r.finish(cause)
	}
}
