package match

import "time"

// Between hosts a large message goes as a series of transfers, each with its own clear
// to send. MPI does not say how far one has got, so only their ends show that a slow link
// is healthy. The receiver sizes them by how long the last one took.
const (
	minTransfer   = 128 << 10
	firstTransfer = 1 << 20
	maxTransfer   = 16 << 20
	transferTime  = Grace / 10
)

// A clearance is the body of a clear to send.
type clearance struct{ transferID, size uint64 }

// pull asks for the next part of the message.
func (rv *rendezvous) pull() {
	p := rv.request.pair
	e, n := p.channel.endpoint, min(len(rv.rest), p.transferSize)
	began := e.Engine.Clock()
	id, transfer := e.net.Pull(p.rank, rv.rest[:n], rv.beginTransfer(n, func() {
		fitting := float64(n) * float64(transferTime) / float64(e.Engine.Clock()-began+1)
		if fitting < float64(n) || n == p.transferSize {
			p.transferSize = int(min(max(fitting, minTransfer), float64(4*p.transferSize), maxTransfer))
		}
		if len(rv.rest) > 0 {
			rv.pull()
		}
	}))
	rv.transfer, rv.cleared = transfer, clearance{uint64(id), uint64(n)}
	p.send(kindClearToSend, rv.remote.id, bytesOf(&rv.cleared))
}

// push sends the part that has been cleared, unless the one before is still going.
func (rv *rendezvous) push() {
	if c, p := rv.cleared, rv.request.pair; c.size > 0 && rv.transfer == nil {
		rv.cleared = clearance{}
		rv.transfer = p.channel.endpoint.net.Push(p.rank, uint32(c.transferID), rv.rest[:c.size], rv.beginTransfer(int(c.size), rv.push))
	}
}

// beginTransfer returns the network's callback for the end of one of n bytes.
func (rv *rendezvous) beginTransfer(n int, then func()) (done func()) {
	e := rv.request.channel.endpoint
	e.transfers.Add(1)
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		r := rv.request
		if r == nil {
			return
		}
		e.transfers.Add(-1)
		rv.transfer, rv.rest = nil, rv.rest[n:]
		r.pair.advances++
		if r.channel.tag.ofCollectives() {
			r.channel.context.noteMoved(0)
		}
		broken := r.channel.context.Err()
		if rv.abandoned == nil && broken == nil {
			then()
		}
		switch {
		case rv.abandoned != nil || len(rv.rest) == 0:
			r.finish(rv.abandoned)
		case broken != nil:
			r.finish(broken)
		}
	}
}

// A collective whose context has ended goes on while its data moves between any two
// ranks. A rank that sees none move asks the one that it waits for, which asks in turn.

// NoteMoved says that some of a collective's data has just crossed the network.
func (c *Context) NoteMoved() {
	c.endpoint.mu.Lock()
	defer c.endpoint.mu.Unlock()
	c.noteMoved(0)
}

func (c *Context) noteMoved(ago time.Duration) {
	c.movedAt = max(c.movedAt, c.endpoint.Engine.Clock()-ago)
}

// askWhetherMoving returns the latest that is known so far.
func (c *Context) askWhetherMoving() (movedAt time.Duration) {
	awaited, now := Rank(c.awaited.Load()-1), c.endpoint.Engine.Clock()
	if awaited != AnySource && awaited != c.endpoint.me && now-c.askedAt > transferTime/2 {
		c.askedAt = now
		c.send(c.peer(awaited), kindAskMoved, nil)
	}
	return c.movedAt
}

func (c *Context) answerWhetherMoving(to *peer) {
	if movedAt := c.askWhetherMoving(); movedAt > 0 {
		c.send(to, kindMoved, bytesOf(new(c.endpoint.Engine.Clock()-movedAt)))
	}
}
