package collectives

import (
	"cmp"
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
		s := g.beginInTurn(ctx)
		g.payload = 0
		err = steps()
		g.endCollective(&s, name.String(), g.payload)
	}
	return g.report(ctx, name.String(), err)
}

// run is inTurn for one step that runs none of the user's code. Spelled out for the
// usual case, it takes a tenth off the time of a small call.
func (g *Group) run(ctx context.Context, c *call.Call) error {
	err := g.takeTurn()
	if err == nil {
		if g.last == nil && g.recorder == nil && !g.endpoint.AnyHeld() {
			err = g.team.Run(ctx, c)
		} else {
			s := g.beginInTurn(ctx)
			err = g.runOnUsersBuffers(ctx, c)
			g.endCollective(&s, c.Name.String(), len(c.Src.Data))
		}
		if g.turn.Unlock(); err == nil {
			return nil
		}
	}
	return g.report(ctx, c.Name.String(), err)
}

func (g *Group) runOnUsersBuffers(ctx context.Context, c *call.Call) error {
	written, read := g.buffersOf(c)
	refuse(&c.Invalid, cmp.Or(g.checkBuffer(written, true), g.checkBuffer(read, false)))
	g.payload = len(c.Src.Data)
	return g.team.Run(ctx, c)
}

// buffersOf returns the memory that this rank's part in a call writes, and only reads.
func (g *Group) buffersOf(c *call.Call) (written, read []byte) {
	isRoot := c.Root == g.Rank()
	switch {
	case c.Pattern == call.Broadcast && isRoot, c.Pattern == call.Reduce && !isRoot:
		return nil, c.Src.Data
	case c.Pattern == call.Broadcast, c.Pattern == call.Reduce, c.Pattern == call.AllReduce, c.Pattern == call.Scan:
		return c.Dst.Data, nil
	}
	return c.Dst.Data, c.Src.Data
}

// checkBuffer refuses memory that a pending call still uses.
func (g *Group) checkBuffer(memory []byte, writes bool) error {
	if !g.endpoint.AnyHeld() {
		return nil
	}
	return g.endpoint.CheckBuffer(memory, writes)
}
