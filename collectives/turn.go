package collectives

import (
	"context"
	"fmt"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
)

// A Request is a call that was started for later. It owns its buffers until it
// is done, and ends early if the context that started it does.
//
// Collectives run in call order, whether or not they were started for later,
// and either form matches the other on another rank. They run on a goroutine,
// so overlapping them with computation takes a second core.
type Request struct {
	done   <-chan struct{}
	result func() error
}

// Wait returns the call's result once it is done. It may be called again.
func (r *Request) Wait() error { return r.result() }

// Done returns a channel that is closed when the call is done.
func (r *Request) Done() <-chan struct{} { return r.done }

func (r *Request) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// goRequest runs a call on a goroutine of its own.
func goRequest(run func() error) *Request {
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = run()
	}()
	return &Request{done: done, result: func() error { <-done; return err }}
}

func failedRequest(err error) *Request {
	done := make(chan struct{})
	close(done)
	return &Request{done: done, result: func() error { return err }}
}

// takeTurn gives the caller the group's collectives, until it unlocks g.turn.
func (g *Group) takeTurn() error {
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
	g.team.Box.BreakEverywhere(fmt.Errorf(
		"two goroutines of rank %d raced into collectives: make a group for each before starting them", g.Rank()))
	return g.team.Box.Err()
}

// follow waits for an earlier collective. Giving up ends that one too.
func (g *Group) follow(ctx context.Context, earlier *Request) {
	if earlier == nil || earlier.ended() {
		return
	}
	select {
	case <-earlier.done:
	case <-ctx.Done():
		_ = g.team.GiveUp(ctx.Err()) // the caller's Run returns the same
		<-earlier.done
	}
}

func (g *Group) catchUp(ctx context.Context) {
	g.follow(ctx, g.last)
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

func (g *Group) start(ctx context.Context, c *call.Call) *Request {
	if err := g.takeTurn(); err != nil {
		return failedRequest(g.report(ctx, c.Name.String(), err))
	}
	defer g.turn.Unlock()
	earlier := g.last
	g.last = goRequest(func() error {
		g.follow(ctx, earlier)
		return g.report(ctx, c.Name.String(), g.team.Run(ctx, c))
	})
	return g.last
}
