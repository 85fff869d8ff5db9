package match

import "context"

// TrySend sends m if it can be eager at once, which needs no request. Otherwise
// it does nothing, and Send does the rest or says why not.
func (ch *Channel) TrySend(ctx context.Context, m *Message) bool {
	if len(m.Data) > ch.maxEager || m.Peer == ch.endpoint.me || ctx.Err() != nil {
		return false
	}
	ch.endpoint.mu.Lock()
	p := ch.current().pair(m.Peer)
	ok := ch.context.Err() == nil && ch.context.closing == nil && !p.left.Load() && p.unsent.first() == nil && p.maySend(m)
	if ok {
		p.sendEager(m)
	}
	ch.endpoint.mu.Unlock()
	return ok
}

// Send starts r, which owns m's data until it is done.
func (ch *Channel) Send(ctx context.Context, r *Request, m *Message) { ch.start(ctx, r, m, true) }

func (p *pair) postSend(r *Request) {
	switch e := p.channel.endpoint; {
	case p.rank == e.me:
		e.typeNames[r.Type.ID] = r.Type.Name
		p.arrive(&arrival{typeID: r.Type.ID, count: r.Count, data: r.Data})
		r.finish(nil)
	case p.left.Load():
		r.finish(ErrLeft)
	default:
		p.unsent.push(&r.queued, r)
		p.flush()
	}
}

// flush starts as many sends as may go.
func (p *pair) flush() {
	if p.channel.context.closing != nil {
		return
	}
	for r := range p.unsent.all() {
		switch err := r.ctx.Err(); {
		case err != nil:
			r.finish(err)
		case !p.maySend(&r.Message):
			return
		case len(r.Data) > p.channel.maxEager:
			r.requestToSend()
		default:
			p.sendEager(&r.Message)
			r.finish(nil)
		}
	}
}

func (p *pair) maySend(m *Message) bool {
	return p.holding == nil && p.spent+p.cost(len(m.Data)) <= window
}

// cost is how much of the window a message of this size takes.
func (p *pair) cost(size int) int {
	switch {
	case p.channel.tag.ofCollectives():
		return 0
	case size > p.channel.maxEager:
		return overhead
	}
	return overhead + size
}

func (p *pair) sendEager(m *Message) {
	p.prepare(m)
	p.header(kindEager, uint64(m.Count)).typeID = m.Type.ID
	p.channel.endpoint.send(p.route, m.Data)
}

// prepare comes before the first frame of a message.
func (p *pair) prepare(m *Message) {
	p.spent += p.cost(len(m.Data))
	if m.Type == p.lastType {
		return
	}
	p.lastType, p.told = m.Type, true
	p.channel.context.subscribe(p.peer)
	if !p.channel.tag.ofCollectives() {
		p.channel.endpoint.nameType(p.route, m.Type)
	}
}
