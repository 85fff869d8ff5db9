package collectives

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
)

// Dup returns a new group of the same ranks, whose calls and messages never meet
// g's. It is collective. The new group may outlive g, but not the job.
func (g *Group) Dup(ctx context.Context) (dup *Group, err error) {
	err = g.inTurn(ctx, call.NameDup, func() error {
		if err := g.team.Run(ctx, team.Claim(call.NameDup, "", nil)); err != nil {
			return err
		}
		dup, err = g.newChild(ctx, g.childID(0), team.FirstRanks(len(g.ranks)))
		return err
	})
	return dup, err
}

// Split returns a new group of the members that pass the same color, in the order
// of their keys and then of their ranks in g. It is collective. A member that
// passes a negative color gets an empty group, of which it is not a member.
func (g *Group) Split(ctx context.Context, color, key int) (part *Group, err error) {
	type choice struct{ Color, Key int }
	err = g.inTurn(ctx, call.NameSplit, func() error {
		choices := make([]choice, g.Size())
		c := allGather(new(call.Call), g, choices, []choice{{color, key}})
		c.Name, c.Claim = call.NameSplit, "by color and key"
		if err := g.team.Run(ctx, c); err != nil {
			return err
		}
		if color < 0 {
			part = &Group{job: g.job}
			return nil
		}
		ranks := slices.DeleteFunc(team.FirstRanks(len(choices)), func(r Rank) bool { return choices[r].Color != color })
		slices.SortStableFunc(ranks, func(a, b Rank) int { return cmp.Compare(choices[a].Key, choices[b].Key) })
		part, err = g.newChild(ctx, g.childID(color), ranks)
		return err
	})
	return part, err
}

// childID names a group after the collective call that makes it.
func (g *Group) childID(color int) uint64 {
	return call.Hash(fmt.Sprint(g.id, " call ", g.team.Entered(), " color ", color))
}
