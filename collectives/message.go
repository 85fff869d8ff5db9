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

// blocking has the requests of blocking calls, so that they allocate nothing.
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
