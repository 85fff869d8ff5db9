package collectives

import (
	"errors"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/team"
)

// AwaitEntry returns once the first collective of a new group is under way.
func AwaitEntry(g *Group) {
	for g.team.Entered() == 0 {
		time.Sleep(100 * time.Microsecond)
	}
}

// HoldQueue keeps the group's started collectives from running, as a busy machine may.
func HoldQueue(g *Group) (release func()) {
	set := func(running bool) {
		g.queue.mu.Lock()
		defer g.queue.mu.Unlock()
		g.queue.running = running
	}
	set(true)
	return func() { set(false) }
}

// Moved is the number of bytes that the rank has worked on in shared memory.
func Moved(g *Group) int64 { return g.team.Counts().Moved }

// Counts is the work that the rank has done in the group's collectives.
func Counts(g *Group) team.Counts { return g.team.Counts() }

// Agreements is the number of steps in which the ranks have compared their calls.
func Agreements(g *Group) uint64 { return g.team.Entered() }

// Break is what a member does that gives up, without its roll call.
func Break(g *Group) { g.team.Context.BreakEverywhere(errors.New("broken by the test")) }
