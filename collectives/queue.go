package collectives

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// A queue has a group's collectives that were started for later. Whoever waits
// for one runs it, after those before it. If nobody does, the engine resumes the
// queue on a goroutine, which ends when the queue is empty.
type queue struct {
	engine  *progress.Engine
	task    progress.Task
	changed progress.Signal

	mu          sync.Mutex
	first, last *collective
	running     bool
}

// A collective is a call in a queue, and its own Request.
type collective struct {
	Request
	group     *Group
	ctx       context.Context
	arguments call.Call
	next      *collective
	stop      func() // see giveUpBehind
	name      call.Name
	holds     match.Holds

	unobserved atomic.Bool

	err         error
	finished    atomic.Bool
	doneChannel progress.DoneChannel
}

func (g *Group) start(ctx context.Context, arguments *call.Call) *Request {
	if err := g.takeTurn(); err != nil {
		return new(failedRequest(g.report(ctx, arguments.Name.String(), err)))
	}
	c, q := &collective{group: g, ctx: ctx, arguments: *arguments, name: arguments.Name}, &g.queue
	s := g.begin()
	c.call, g.last = c, c
	c.holdBuffers()
	q.mu.Lock()
	if q.first == nil {
		g.team.Announce(ctx, &c.arguments)
		q.first = c
	} else {
		c.stop, q.last.next = g.giveUpBehind(ctx, q.last), c
	}
	q.last = c
	q.mu.Unlock()
	g.noteStarted(&c.unobserved)
	g.turn.Unlock()
	q.engine.Defer(&q.task)
	if g.recorder != nil {
		g.end(&s, "I"+arguments.Name.String(), len(arguments.Src.Data))
	}
	return &c.Request
}

// holdBuffers lets the group's collectives share a buffer, since they run in order.
func (c *collective) holdBuffers() {
	written, read := c.group.buffersOf(&c.arguments)
	if len(written)+len(read) == 0 {
		return
	}
	var err error
	c.holds, err = c.group.endpoint.HoldBuffers(c, written, read, func(other fmt.Stringer) bool {
		earlier, ok := other.(*collective)
		return ok && earlier.group.membership == c.group.membership
	})
	refuse(&c.arguments.Invalid, err)
}

func (c *collective) String() string { return "an I" + c.name.String() }

// giveUpBehind honours the context of a call that waits for an earlier one, which
// then ends too. It returns nil if the earlier call's own context sees to that.
// Stopping waits for a roll call that has begun.
func (g *Group) giveUpBehind(ctx context.Context, earlier *collective) (stop func()) {
	if ctx.Done() == nil || ctx.Done() == earlier.ctx.Done() {
		return nil
	}
	ended := make(chan struct{})
	prevent := context.AfterFunc(ctx, func() {
		defer close(ended)
		if !earlier.finished.Load() {
			_ = g.team.GiveUp(ctx.Err()) // the calls themselves return the same
		}
	})
	return func() {
		if !prevent() {
			<-ended
		}
	}
}

func (c *collective) wait(uint64) error {
	g := c.group
	s := g.beginCollective()
	g.noteObserved(&c.unobserved)
	g.queue.finish(c)
	g.endCollective(&s, "Wait", 0)
	return c.err
}

func (c *collective) done(uint64) <-chan struct{} {
	q := &c.group.queue
	c.group.noteObserved(&c.unobserved)
	q.mu.Lock()
	done, made := c.doneChannel.Get(q.engine, c)
	q.mu.Unlock()
	if made {
		q.resume()
	}
	return done
}

func (c *collective) watch(uint64) (watched, *Group) { return c, c.group }

// Met implements progress.Condition.
func (c *collective) Met() bool { return c.finished.Load() }

// PrepareToSleep implements progress.Condition.
func (c *collective) PrepareToSleep() *progress.Signal { return &c.group.queue.changed }

// Needs implements match.Needer.
func (c *collective) Needs() []match.Need {
	return []match.Need{{Context: c.group.team.Context, Peer: match.AnySource, Tag: match.CollectiveTag}}
}

// runnable is met when its call is done, or nobody else runs the queue.
type runnable struct{ *collective }

func (r runnable) Met() bool {
	q := &r.group.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	return r.finished.Load() || !q.running
}

// finish returns once c is done.
func (q *queue) finish(c *collective) {
	for !c.finished.Load() && !q.tryRun(c) {
		q.engine.Wait(context.Background(), runnable{c}, progress.Passive, progress.Forever)
	}
}

func (q *queue) resume() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.first != nil && !q.running {
		go q.tryRun(nil)
	}
}

// tryRun runs the calls up to last, or all of them, unless another goroutine is at it.
func (q *queue) tryRun(last *collective) bool {
	q.mu.Lock()
	if q.running {
		q.mu.Unlock()
		return false
	}
	q.running = true
	for c := q.first; c != nil && (last == nil || !last.finished.Load()); c = q.first {
		q.mu.Unlock()
		c.run()
		q.mu.Lock()
		q.first, c.next = c.next, nil
		c.finished.Store(true)
		c.doneChannel.Close()
		q.changed.Notify()
		progress.AnyRequest.Notify()
	}
	q.running = false
	more := q.first != nil
	if !more {
		q.last = nil
	}
	q.mu.Unlock()
	if more {
		q.engine.Defer(&q.task)
	}
	return true
}

func (c *collective) run() {
	if c.stop != nil {
		c.stop()
		c.stop = nil // or each call would keep the one before it alive
	}
	c.group.team.MarkTime()
	if err := c.group.team.Run(c.ctx, &c.arguments); err != nil {
		c.err = c.group.report(c.ctx, c.arguments.Name.String(), err)
	}
	c.group.endpoint.ReleaseBuffers(c.holds)
	c.arguments = call.Call{} // the group would keep the buffers alive
}
