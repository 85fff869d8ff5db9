package collectives

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// A startedMessage is the call behind ISend or IRecv. If a single Wait sees it
// succeed, it is used again: collecting them would add a third to the time of a
// small halo exchange.
type startedMessage struct {
	state    atomic.Uint64 // counts its uses, in steps of nextUse
	group    *Group
	peer     Rank // of the job
	name     string
	posted   match.Request
	requests requestBatch
}

const (
	oneWaiter = 1 // a Wait has begun
	others    = 2 // so has another, or Done was called
	nextUse   = 4
)

var messages = sync.Pool{New: func() any { return &startedMessage{posted: match.Request{Nonblocking: true}} }}

func (g *Group) startSend(ctx context.Context, m *match.Message) *Request {
	if err := g.checkMessage(m); err != nil {
		return failedRequest(g.report(ctx, "Send", err))
	}
	m.Peer = g.ranks[m.Peer]
	if g.team.Messages.TrySend(ctx, m) {
		return succeededRequest()
	}
	started, r := g.newMessage("Send", m.Peer)
	g.team.Messages.Send(ctx, started, m)
	return r
}

func (g *Group) startReceive(ctx context.Context, m *match.Message) *Request {
	if err := g.checkMessage(m); err != nil {
		return failedRequest(g.report(ctx, "Recv", err))
	}
	m.Peer = g.ranks[m.Peer]
	started, r := g.newMessage("Recv", m.Peer)
	g.team.Messages.Receive(ctx, started, m)
	return r
}

func (g *Group) newMessage(name string, peer Rank) (*match.Request, *Request) {
	m := messages.Get().(*startedMessage)
	m.group, m.peer, m.name = g, peer, name
	r := m.requests.next()
	r.call, r.use = m, m.state.Load()
	return &m.posted, r
}

// keep stops m from being used again, and reports whether that came in time.
func (m *startedMessage) keep(use uint64) bool {
	for {
		state := m.state.Load()
		if state >= use+nextUse {
			return false
		}
		if m.state.CompareAndSwap(state, state|others) {
			return true
		}
	}
}

func (m *startedMessage) done(use uint64) <-chan struct{} {
	if !m.keep(use) {
		return progress.Closed
	}
	return m.posted.Done()
}

func (m *startedMessage) wait(use uint64) error {
	first := m.state.CompareAndSwap(use, use+oneWaiter)
	if !first && !m.keep(use) {
		return nil
	}
	err := m.group.await(m.name, &m.posted, m.peer)
	if err == nil && first && m.state.CompareAndSwap(use+oneWaiter, use+nextUse) {
		m.posted.Reset()
		messages.Put(m)
	}
	return err
}
