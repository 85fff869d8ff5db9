package match

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// A LeftError says that a collective needs a rank that has closed the group.
type LeftError struct{ Rank Rank }

func (e *LeftError) Error() string { return fmt.Sprintf("job rank %d has closed the group", e.Rank) }

// A Waiter makes the waits of a context's collectives, for one goroutine at a
// time. A wait that fails only returns why: its context's error, what broke the
// group, or a [LeftError]. What follows from that is up to the caller.
type Waiter struct {
	Context *Context

	// Waited, if set, is told of the end of each wait before the ranks have agreed.
	Waited func(peer Rank)

	parent *Context

	ctx       context.Context
	committed bool

	// Of the wait under way.
	awaited          progress.Condition
	peer             Rank
	left, leftParent *atomic.Bool // nil until it sleeps
}

// Follow also ends the waits when parent breaks, or the awaited rank closes it.
// It holds until it is called with nil.
func (w *Waiter) Follow(parent *Context) {
	e := w.Context.endpoint
	e.mu.Lock()
	defer e.mu.Unlock()
	if w.parent != nil {
		w.parent.children = slices.DeleteFunc(w.parent.children, func(c *Context) bool { return c == w.Context })
	}
	w.parent = parent
	if parent != nil {
		parent.children = append(parent.children, w.Context)
	}
}

// Begin starts a call, whose waits end with ctx.
func (w *Waiter) Begin(ctx context.Context) { w.ctx, w.committed = ctx, false }

// CallContext returns the context of the call under way.
func (w *Waiter) CallContext() context.Context { return w.ctx }

// Commit says that the ranks have agreed. The call then goes on past its context
// until nothing has moved for Grace, so that it ends alike for all.
func (w *Waiter) Commit() { w.committed = true }

// Await waits for a condition that peer brings about. Context.Changed is what
// wakes it; c.PrepareToSleep is called only to say that the wait is about to sleep.
func (w *Waiter) Await(peer Rank, c progress.Condition, m progress.Mode) error {
	w.awaited, w.peer, w.left, w.leftParent = c, peer, nil, nil
	engine := w.Context.endpoint.Engine
	if met := engine.Wait(w.ctx, w, m, progress.Forever); w.committed && !met {
		w.awaitWhileMoving(m)
	} else if !w.committed && w.Waited != nil {
		w.Waited(peer)
	}
	// The peer may have done its part just before whatever else happened.
	if c.Met() {
		return nil
	}
	if err := w.Err(); err != nil {
		return err
	}
	if w.wasLeft() {
		return &LeftError{peer}
	}
	return w.ctx.Err()
}

// awaitWhileMoving goes on past the context, until nothing has moved for Grace.
func (w *Waiter) awaitWhileMoving(m progress.Mode) {
	e := w.Context.endpoint
	for movedAt := e.Engine.Clock(); e.Engine.Clock()-movedAt < Grace; {
		if e.Engine.Wait(context.Background(), w, m, transferTime) {
			return
		}
		w.Context.awaited.Store(uint32(w.peer) + 1)
		e.mu.Lock()
		movedAt = max(movedAt, w.Context.askWhetherMoving())
		e.mu.Unlock()
	}
}

// Finish waits for a request, and returns its result.
func (w *Waiter) Finish(r *Request) error {
	if !r.Met() {
		if err := w.Await(r.source, r, r.mode); err != nil {
			return err
		}
	}
	if r.err != nil && errors.Is(r.err, ErrLeft) {
		return &LeftError{r.source}
	}
	return r.err
}

// Abandon returns once a request of the broken context no longer uses its buffer.
func (w *Waiter) Abandon(r *Request, cause error) {
	e := w.Context.endpoint
	e.mu.Lock()
	r.abandon(cause)
	e.mu.Unlock()
	e.Engine.Wait(context.Background(), r, progress.Network, progress.Forever)
}

// Err returns what broke the context or the one that it follows, or nil.
func (w *Waiter) Err() error {
	if err := w.Context.Err(); err != nil || w.parent == nil {
		return err
	}
	return w.parent.Err()
}

func (w *Waiter) wasLeft() bool {
	return w.left != nil && w.left.Load() || w.leftParent != nil && w.leftParent.Load()
}

// Met implements progress.Condition for the wait under way.
func (w *Waiter) Met() bool { return w.awaited.Met() || w.Err() != nil || w.wasLeft() }

// PrepareToSleep implements progress.Condition for the wait under way.
func (w *Waiter) PrepareToSleep() *progress.Signal {
	w.Context.awaited.Store(uint32(w.peer) + 1)
	// A request ends by itself if its peer leaves, unless it is still arriving.
	if _, isRequest := w.awaited.(*Request); !isRequest {
		w.left = w.Context.Subscribe(w.peer)
	}
	if w.parent != nil {
		w.leftParent = w.parent.Subscribe(w.peer)
	}
	w.awaited.PrepareToSleep()
	return &w.Context.Changed
}
