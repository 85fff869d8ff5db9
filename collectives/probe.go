package collectives

import (
	"cmp"
	"context"

	"github.com/tutti-hpc/tutti/world"
)

// Probe reports whether a message from one member is waiting for a receive. It
// is not collective, does not wait, and takes nothing: another goroutine may get
// the message first, or its sender cancel it.
func (g *Group) Probe(ctx context.Context, from Rank) (waiting bool, err error) {
	if err := cmp.Or(g.checkMessages(), g.checkRank("peer", from), ctx.Err()); err != nil {
		return false, g.report(ctx, "Probe", err)
	}
	sender, err := g.messages.Probe(g.ranks[from])
	return sender != world.NoRank, g.report(ctx, "Probe", err)
}

// ProbeAny is [Group.Probe] for any member. It returns the sender of the oldest
// message, or [world.NoRank].
func (g *Group) ProbeAny(ctx context.Context) (from Rank, waiting bool, err error) {
	if err := cmp.Or(g.checkMessages(), ctx.Err()); err != nil {
		return world.NoRank, false, g.report(ctx, "ProbeAny", err)
	}
	sender, err := g.messages.Probe(world.NoRank)
	return g.fromJob(sender), sender != world.NoRank, g.report(ctx, "ProbeAny", err)
}
