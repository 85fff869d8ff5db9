package collectives

import (
	"context"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
)

// ShouldStop reports, alike on all members, whether ctx had ended on any of them
// when it called. It is collective, and costs as much as a small [AllReduce].
//
// The end of ctx does not end this call, and breaks nothing: it waits for every
// member that is alive. Any other call would give up and break the group, so a
// job that is to save when it gets a signal passes ctx to ShouldStop alone, and
// [context.WithoutCancel] of it to the rest.
func (g *Group) ShouldStop(ctx context.Context) (bool, error) {
	ended := []uint8{0}
	if ctx.Err() != nil {
		ended[0] = 1
	}
	c := allReduce(new(call.Call), g, ended, Max)
	c.Name = call.NameShouldStop
	if err := g.run(context.WithoutCancel(ctx), c); err != nil {
		return false, err
	}
	return ended[0] == 1, nil
}
