package match

import (
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// A Flush is met when a member has every frame that this rank had sent it. Its
// endpoint says so by itself, whatever the member is doing.
type Flush struct {
	context  *Context
	rank     Rank
	mode     progress.Mode
	underWay *atomic.Int32
}

// Flush starts one.
func (c *Context) Flush(rank Rank) *Flush {
	c.endpoint.mu.Lock()
	defer c.endpoint.mu.Unlock()
	p := c.peer(rank)
	p.flushes.Add(1)
	c.send(p, kindFlush, nil)
	return &Flush{context: c, rank: rank, mode: p.mode(), underWay: &p.flushes}
}

// Met implements progress.Condition.
func (f *Flush) Met() bool { return f.underWay.Load() == 0 }

// PrepareToSleep implements progress.Condition.
func (f *Flush) PrepareToSleep() *progress.Signal { return &f.context.Changed }

// AwaitFlush waits for f.
func (w *Waiter) AwaitFlush(f *Flush) error { return w.Await(f.rank, f, f.mode) }
