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
	state  atomic.Uint64 // counts its uses, in steps of nextUse
	group  *Group
	peer   Rank // of the job
	name   string
	posted match.Request
}

const (
	oneWaiter = 1 // a Wait has begun
	others    = 2 // so has another, or Done was called
	nextUse   = 4
)

var messages = sync.Pool{New: func() any { return &startedMessage{posted: match.Request{Nonblocking: true}} }}

func startSend[T any](ctx context.Context, g *Group, buf []T, to Rank) Request {
	m := sliceMessage(new(match.Message), g, buf, to)
	if err := g.checkMessage(m); err != nil {
		return failedRequest(g.report(ctx, "Send", err))
	}
	if m.Peer = g.ranks[to]; g.messages.TrySend(ctx, m) {
		return Request{}
	}
	started, r := g.newMessage("Send", m.Peer)
	g.messages.Send(ctx, started, m)
	return r
}

func startReceive[T any](ctx context.Context, g *Group, buf []T, from Rank) Request {
	m := sliceMessage(new(match.Message), g, buf, from)
	if err := g.checkMessage(m); err != nil {
		return failedRequest(g.report(ctx, "Recv", err))
	}
	m.Peer = g.ranks[from]
	started, r := g.newMessage("Recv", m.Peer)
	g.messages.Receive(ctx, started, m)
	return r
}

func (g *Group) newMessage(name string, peer Rank) (*match.Request, Request) {
	m := messages.Get().(*startedMessage)
	m.group, m.peer, m.name = g, peer, name
	return &m.posted, Request{call: m, use: m.state.Load()}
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

func (m *startedMessage) watch(use uint64) (progress.Condition, *Group) {
	if !m.keep(use) {
		return nil, nil
	}
	return &m.posted, m.group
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
