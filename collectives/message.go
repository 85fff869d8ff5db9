package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/world"
)

// The functions here take messages whose peers are ranks of the group, or NoRank
// for any, and post them with ranks of the job.

// checkMessage is for a message with one peer.
func (g *Group) checkMessage(m *match.Message) error {
	if g.team != nil && !g.closed.Load() && m.Peer < g.Size() && m.Type.Refusal == nil {
		return nil
	}
	return cmp.Or(g.usable(), g.checkRank("peer", m.Peer), m.Type.Refusal)
}

// blocking has the requests of blocking calls, which so allocate nothing.
var blocking = sync.Pool{New: func() any { return new(match.Request) }}

func (g *Group) send(ctx context.Context, name string, m *match.Message) error {
	if err := g.checkMessage(m); err != nil {
		return g.report(ctx, name, err)
	}
	m.Peer = g.ranks[m.Peer]
	if g.team.Messages.TrySend(ctx, m) {
		return nil
	}
	r := blocking.Get().(*match.Request)
	g.team.Messages.Send(ctx, r, m)
	err := g.await(name, r, m.Peer)
	if err == nil {
		r.Reset()
		blocking.Put(r)
	}
	return err
}

// receive leaves in m the data of a value, and who answered a receive from any.
func (g *Group) receive(ctx context.Context, name string, m *match.Message) error {
	if g.usable() != nil || m.Type.Refusal != nil {
		return g.report(ctx, name, cmp.Or(g.usable(), m.Type.Refusal))
	}
	if m.Peer != world.NoRank {
		m.Peer = g.ranks[m.Peer]
	}
	r := blocking.Get().(*match.Request)
	g.team.Messages.Receive(ctx, r, m)
	err := g.await(name, r, m.Peer)
	m.Data = r.Data
	if m.Peer == world.NoRank {
		m.Peer = g.fromJob(r.Peer)
	}
	if err == nil {
		r.Reset()
		blocking.Put(r)
	}
	return err
}

// A startedMessage is the call behind ISend or IRecv. If a single Wait sees it
// succeed, it is used again: collecting them would add a third to the time of a
// small halo exchange.
type startedMessage struct {
	state    atomic.Uint64 // its use, plus who has asked for that
	group    *Group
	peer     Rank // of the job
	name     string
	posted   match.Request
	requests requestBatch
}

const (
	oneWaiter = 1
	others    = 2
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

// await waits for a request with a job rank, or with any.
func (g *Group) await(name string, r *match.Request, peer Rank) error {
	if j := g.job; j.WarnAfter > 0 && peer != match.AnySource && !r.Wait(j.WarnAfter) {
		j.Log().Warn(fmt.Sprintf("tutti: a message is still waiting for rank %d", g.fromJob(peer)),
			"rank", g.Rank(), "call", name, "waited", j.WarnAfter)
	}
	r.Wait(progress.Forever)
	if r.Err() == nil {
		return nil
	}
	err, other := r.Err(), g.fromJob(r.Peer)
	if sent, ok := errors.AsType[*match.MismatchError](err); ok {
		return fmt.Errorf("collectives: %s: %w: rank %d sent %d %s, but rank %d expects %d %s",
			name, ErrMismatch, other, sent.Count, sent.Type, g.Rank(), r.Count, r.Type.Name)
	}
	if other != world.NoRank && !g.brokenBy(err) {
		err = fmt.Errorf("waiting for rank %d: %w", other, err)
	}
	return g.report(r.CallContext(), name, err)
}

func (g *Group) fromJob(jobRank Rank) Rank {
	if i, member := g.team.Index(jobRank); member {
		return Rank(i)
	}
	return world.NoRank
}
