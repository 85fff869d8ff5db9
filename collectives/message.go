package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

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

func (g *Group) send(ctx context.Context, name string, m match.Message) error {
	if err := g.checkMessage(&m); err != nil {
		return g.report(ctx, name, err)
	}
	if m.Peer = g.ranks[m.Peer]; g.team.Messages.TrySend(ctx, &m) {
		return nil
	}
	r := blocking.Get().(*match.Request)
	g.team.Messages.Send(ctx, r, &m)
	err := g.await(name, r, m.Peer)
	if err == nil {
		r.Reset()
		blocking.Put(r)
	}
	return err
}

// receive leaves the sender in m, and the data of a value.
func (g *Group) receive(ctx context.Context, name string, m *match.Message) error {
	if g.usable() != nil || m.Type.Refusal != nil {
		return g.report(ctx, name, cmp.Or(g.usable(), m.Type.Refusal))
	}
	r, posted := blocking.Get().(*match.Request), *m
	if m.Peer != world.NoRank {
		posted.Peer = g.ranks[m.Peer]
	}
	g.team.Messages.Receive(ctx, r, &posted)
	err := g.await(name, r, posted.Peer)
	if m.Data = r.Data; m.Peer == world.NoRank {
		m.Peer = g.fromJob(r.Peer)
	}
	if err == nil {
		r.Reset()
		blocking.Put(r)
	}
	return err
}

// A message is a send or a receive that was started for later.
type message struct {
	Request
	group  *Group
	peer   Rank // of the job
	isSend bool
	posted match.Request
}

func (g *Group) startSend(ctx context.Context, m match.Message) *Request {
	if err := g.checkMessage(&m); err != nil {
		return failedRequest(g.report(ctx, "Send", err))
	}
	if m.Peer = g.ranks[m.Peer]; g.team.Messages.TrySend(ctx, &m) {
		return new(Request)
	}
	started := g.newMessage(m.Peer, true)
	g.team.Messages.Send(ctx, &started.posted, &m)
	return &started.Request
}

func (g *Group) startReceive(ctx context.Context, m match.Message) *Request {
	if err := g.checkMessage(&m); err != nil {
		return failedRequest(g.report(ctx, "Recv", err))
	}
	m.Peer = g.ranks[m.Peer]
	started := g.newMessage(m.Peer, false)
	g.team.Messages.Receive(ctx, &started.posted, &m)
	return &started.Request
}

func (g *Group) newMessage(peer Rank, isSend bool) *message {
	m := &message{group: g, peer: peer, isSend: isSend}
	m.call, m.posted.Nonblocking = m, true
	return m
}

func (m *message) done() <-chan struct{} { return m.posted.Done() }

func (m *message) wait() error {
	if m.isSend {
		return m.group.await("Send", &m.posted, m.peer)
	}
	return m.group.await("Recv", &m.posted, m.peer)
}

// await waits for a request with a job rank, or with any.
func (g *Group) await(name string, r *match.Request, peer Rank) error {
	if j := g.job; j.WarnAfter > 0 && peer != match.AnySource && !r.Wait(j.WarnAfter) {
		j.Log().Warn(fmt.Sprintf("tutti: a message is still waiting for rank %d", g.fromJob(peer)),
			"rank", g.Rank(), "call", name, "waited", j.WarnAfter)
	}
	if r.Wait(progress.Forever); r.Err() == nil {
		return nil
	}
	err, other := r.Err(), g.fromJob(r.Peer)
	if sent, ok := errors.AsType[*match.MismatchError](err); ok {
		err = fmt.Errorf("%w: rank %d sent %d %s, but rank %d expects %d %s",
			ErrMismatch, other, sent.Count, sent.Type, g.Rank(), r.Count, r.Type.Name)
	} else if other != world.NoRank && !g.brokenBy(err) {
		err = fmt.Errorf("waiting for rank %d: %w", other, err)
	}
	return g.report(r.Context(), name, err)
}

func (g *Group) fromJob(jobRank Rank) Rank {
	if i, member := g.team.Index(jobRank); member {
		return Rank(i)
	}
	return world.NoRank
}
