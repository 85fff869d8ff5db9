package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/world"
)

// The functions here take messages whose peers are ranks of the group, or NoRank
// for any, and post them with ranks of the job.

// checkMessages returns why no message can be sent or received, or nil.
func (g *Group) checkMessages() error {
	if err := g.usable(); err != nil || g.messages != nil {
		return err
	}
	return fmt.Errorf("tag %d is out of range: tags run from 0 to %d", g.tag, math.MaxInt32)
}

// checkMessage is for a message with one peer.
func (g *Group) checkMessage(m *match.Message) error {
	if g.messages != nil && !g.closed.Load() && m.Peer < g.Size() && m.Type.Refusal == nil {
		return nil
	}
	return cmp.Or(g.checkMessages(), g.checkRank("peer", m.Peer), m.Type.Refusal)
}

// blocking has the requests of blocking calls, so that they allocate nothing.
var blocking = sync.Pool{New: func() any { return new(match.Request) }}

func (g *Group) send(ctx context.Context, name string, m *match.Message) error {
	if err := g.checkMessage(m); err != nil {
		return g.report(ctx, name, err)
	}
	if m.Peer = g.ranks[m.Peer]; g.messages.TrySend(ctx, m) {
		return nil
	}
	return g.finishSend(name, g.postSend(ctx, m), m.Peer)
}

// postSend takes a message for a job rank.
func (g *Group) postSend(ctx context.Context, m *match.Message) *match.Request {
	r := blocking.Get().(*match.Request)
	g.messages.Send(ctx, r, m)
	return r
}

func (g *Group) finishSend(name string, r *match.Request, peer Rank) error {
	err := g.await(name, r, peer)
	if err == nil {
		r.Reset()
		blocking.Put(r)
	}
	return err
}

// receive leaves in m who answered a receive from any, and unless it fails, what
// was appended.
func (g *Group) receive(ctx context.Context, name string, m *match.Message) error {
	if g.messages == nil || g.closed.Load() || m.Type.Refusal != nil {
		return g.report(ctx, name, cmp.Or(g.checkMessages(), m.Type.Refusal))
	}
	if m.Peer != world.NoRank {
		m.Peer = g.ranks[m.Peer]
	}
	r := blocking.Get().(*match.Request)
	g.messages.Receive(ctx, r, m)
	err := g.await(name, r, m.Peer)
	if m.Peer == world.NoRank {
		m.Peer = g.fromJob(r.Peer)
	}
	if err == nil {
		m.Data, m.Count = r.Data, r.Count
		r.Reset()
		blocking.Put(r)
	}
	return err
}

// await waits for a request with a job rank, or with any.
func (g *Group) await(name string, r *match.Request, peer Rank) error {
	if j := g.job; j.WarnAfter > 0 && peer != match.AnySource && !r.Wait(j.WarnAfter) {
		j.Log().Warn(fmt.Sprintf("tutti: a message is still waiting for rank %d%s", g.fromJob(peer), g.withTag()),
			"rank", g.Rank(), "call", name, "waited", j.WarnAfter)
	}
	r.Wait(progress.Forever)
	if r.Err() == nil {
		return nil
	}
	err, other := r.Err(), g.fromJob(r.Peer)
	if sent, ok := errors.AsType[*match.MismatchError](err); ok {
		expected := r.Type.Name
		if !r.Appends {
			expected = fmt.Sprint(r.Count, " ", expected)
		}
		return fmt.Errorf("collectives: %s: %w: rank %d sent %d %s%s, but rank %d expects %s",
			name, ErrMismatch, other, sent.Count, sent.Type, g.withTag(), g.Rank(), expected)
	}
	if other != world.NoRank && !g.brokenBy(err) {
		err = fmt.Errorf("waiting for rank %d%s: %w", other, g.withTag(), err)
	}
	return g.report(r.CallContext(), name, err)
}

func (g *Group) withTag() string {
	if g.tag == 0 {
		return ""
	}
	return fmt.Sprint(" with tag ", g.tag)
}

func (g *Group) fromJob(jobRank Rank) Rank {
	if i, member := g.team.Index(jobRank); member {
		return Rank(i)
	}
	return world.NoRank
}
