package match

// A Need is what a wait depends on, for those who look at it from outside.
type Need struct {
	Context *Context
	Peer    Rank // AnySource also where it is not known
	Tag     Tag  // CollectiveTag for the context's collective that is under way
	Sending bool
}

// A Needer is a progress.Condition that is met once any of its needs is.
type Needer interface{ Needs() []Need }

// Needs implements Needer. The library's own requests have none: rank 0 always has
// one pending, and each look at it would allocate.
func (r *Request) Needs() []Need {
	if r.channel.context.Internal {
		return nil
	}
	return []Need{{Context: r.channel.context, Peer: r.source, Tag: r.channel.tag, Sending: r.sending}}
}

// Needs implements Needer for the wait under way.
func (w *Waiter) Needs() []Need {
	return []Need{{Context: w.Context, Peer: w.peer, Tag: CollectiveTag}}
}

// ID returns the id with which c was opened.
func (c *Context) ID() uint64 { return c.id }

// Remaining is how many members are not known to have left.
func (c *Context) Remaining() int {
	c.endpoint.mu.Lock()
	defer c.endpoint.mu.Unlock()
	return len(c.members) - c.left
}

// Activity returns a number that changes whenever the rank starts a message or sends
// part of one, and whether one is moving now. Those of internal contexts do not count:
// rank 0 goes on printing for others while its program is stuck.
func (e *Endpoint) Activity() (count uint64, moving bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.moving.Load() > 0 {
		for _, rv := range e.rendezvous {
			if rv.moving && !rv.request.channel.context.Internal {
				return e.activity, true
			}
		}
	}
	return e.activity, false
}

// NoteCollective makes a collective of c the rank's last call.
func (c *Context) NoteCollective() {
	if last := &c.endpoint.lastCollective; last.Load() != c {
		last.Store(c)
	}
}

func (ch *Channel) noteMessage(peer Rank, sending bool) {
	if e := ch.endpoint; !ch.tag.ofCollectives() && !ch.context.Internal {
		e.activity++
		e.lastMessage = Need{Context: ch.context, Peer: peer, Tag: ch.tag, Sending: sending}
		if e.lastCollective.Load() != nil {
			e.lastCollective.Store(nil)
		}
	}
}

// LastCall returns the last message or collective that the rank has started.
func (e *Endpoint) LastCall() Need {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c := e.lastCollective.Load(); c != nil {
		return Need{Context: c, Peer: AnySource, Tag: CollectiveTag}
	}
	return e.lastMessage
}
