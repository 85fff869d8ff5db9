package match

import (
	"errors"
	"hash/maphash"
)

// In a synchronous context every message of a user's makes a rendezvous.

// ErrChanged is the result of a synchronous send that was started for later.
var ErrChanged = errors.New("the buffer was changed while its send was pending")

// ErrDeadlock is wrapped by what breaks a context because ranks wait for each other.
var ErrDeadlock = errors.New("deadlock")

var seed = maphash.MakeSeed()

// Changed reports whether the buffer of a synchronous send differs from what it was at the start.
func (r *Request) Changed() bool { return r.guarded && r.checksum != maphash.Bytes(seed, r.Data) }

func (r *Request) guard() {
	r.guarded, r.checksum = true, maphash.Bytes(seed, r.Data)
}

// sendToSelf copies the message, unless it has to wait for its receive.
func (p *pair) sendToSelf(r *Request) {
	p.channel.endpoint.typeNames[r.Type.ID] = r.Type.Name
	kept := p.arrive(&arrival{typeID: r.Type.ID, count: r.Count, data: r.Data})
	if kept == nil || !p.channel.synchronous() {
		r.finish(nil)
		return
	}
	kept.sender, r.waitsAs = r, kept
	p.requested.push(&r.queued, r)
}

func (ch *Channel) synchronous() bool { return ch.maxEager < 0 }

// An Unclaimed is a message that nobody has received.
type Unclaimed struct {
	From  Rank
	Tag   Tag
	Count int
	Type  string
}

// Unclaimed returns one of the users' messages that wait for a receive, and how many do.
func (c *Context) Unclaimed() (first Unclaimed, count int) {
	for i := 0; i < maxPolls && c.endpoint.Engine.PollHost(); i++ {
		continue
	}
	c.endpoint.mu.Lock()
	defer c.endpoint.mu.Unlock()
	for tag, ch := range c.channels {
		for m := range ch.unexpected.all() {
			if tag.ofCollectives() {
				break
			}
			if count++; count == 1 || tag < first.Tag {
				first = Unclaimed{m.from.rank, tag, m.count, c.endpoint.typeNames[m.typeID]}
			}
		}
	}
	return first, count
}

// arriveTooLate answers a frame for a context that is closed, or never will be open.
func (e *Endpoint) arriveTooLate(from Rank, h *header) {
	// A request to send fails at its sender instead.
	if h.kind == kindEager && !h.tag.ofCollectives() && e.closed[h.context] == inGoodOrder && e.OnUnclaimed != nil {
		m := Unclaimed{from, h.tag, int(h.arg), e.typeNames[h.typeID]}
		e.closed[h.context], e.controls = otherwise, append(e.controls, func() { e.OnUnclaimed(m) })
	}
	e.header = header{context: h.context, kind: kindLeft}
	e.send(e.route(from), nil)
}

// A closure says how a context was closed.
type closure uint8

const (
	inGoodOrder closure = iota + 1
	otherwise           // or a message that came too late has been reported
)
