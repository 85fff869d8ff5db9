package collectives

import (
	"context"
	"fmt"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
)

// takeTurn gives the caller the group's collectives, until it unlocks g.turn.
func (g *Group) takeTurn() error {
	if !g.Member() {
		return ErrNotMember
	}
	if !g.turn.TryLock() {
		return g.race()
	}
	err := g.usable()
	if err != nil {
		g.turn.Unlock()
	}
	return err
}

// race breaks the group: this rank's calls could no longer be trusted to pair
// up with the others'.
func (g *Group) race() error {
	if err := g.usable(); err != nil {
		return err
	}
	g.team.Context.BreakEverywhere(fmt.Errorf(
		"two goroutines of rank %d raced into collectives: make a group for each before starting them", g.Rank()))
	return g.team.Context.Err()
}

// catchUp finishes the collectives that were started for later.
func (g *Group) catchUp(ctx context.Context) {
	if g.last != nil && !g.last.finished.Load() {
		if stop := g.giveUpBehind(ctx, g.last); stop != nil {
			defer stop()
		}
		g.queue.finish(g.last)
	}
	g.last = nil
}

// inTurn runs the steps of one collective call, after those started earlier.
func (g *Group) inTurn(ctx context.Context, name call.Name, steps func() error) error {
	err := g.takeTurn()
	if err == nil {
		defer g.turn.Unlock()
		g.catchUp(ctx)
		err = steps()
	}
	return g.report(ctx, name.String(), err)
}

// run is inTurn for one step that runs none of the user's code. Spelled out,
// it takes a tenth off the time of a small call.
func (g *Group) run(ctx context.Context, c *call.Call) error {
	err := g.takeTurn()
	if err == nil {
		if g.last != nil {
			g.catchUp(ctx)
		}
		err = g.team.Run(ctx, c)
		if g.turn.Unlock(); err == nil {
			return nil
		}
	}
	return g.report(ctx, c.Name.String(), err)
}
