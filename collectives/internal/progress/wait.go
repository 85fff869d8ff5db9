package progress

import (
	"context"
	"runtime"
	"time"
)

// A Condition is what a goroutine waits for.
type Condition interface {
	Met() bool

	// Signal is called before each sleep. The signal is notified whenever Met
	// may have become true.
	Signal() *Signal
}

// When makes a Condition of a function.
func When(s *Signal, met func() bool) Condition { return condition{s, met} }

type condition struct {
	signal *Signal
	met    func() bool
}

func (c condition) Met() bool       { return c.met() }
func (c condition) Signal() *Signal { return c.signal }

// A Mode says what a wait polls.
type Mode uint8

// The modes.
const (
	Host    Mode = iota // shared memory, and now and then the network
	Network             // both alike
	Passive             // nothing: the wait is expected to be long
)

// resumeAfter is how long a wait goes on before it suspects that it depends on
// one of the rank's own deferred tasks.
const resumeAfter = 50 * time.Microsecond

// Wait drives the rank's traffic until c is met, ctx ends or limit has passed.
// It reports whether c is met.
func (e *Engine) Wait(ctx context.Context, c Condition, m Mode, limit time.Duration) bool {
	if m == Host {
		for range e.policy.Load().spins {
			if c.Met() {
				return true
			}
			e.PollHost()
		}
	}
	for deadline := Clock() + limit; !c.Met(); {
		if ctx.Err() != nil || Clock() >= deadline {
			return false
		}
		if m == Passive || !e.poll(ctx, c, m, deadline) {
			e.sleep(ctx, c, deadline)
		}
	}
	return true
}

// PollHost does the work in shared memory, and reports whether there was any.
func (e *Engine) PollHost() bool {
	worked := e.source.PollHost()
	if worked {
		e.Expect() // it may have led to more
	}
	return worked
}

// poll reports whether the wait was over before its patience.
func (e *Engine) poll(ctx context.Context, c Condition, m Mode, deadline time.Duration) bool {
	p := e.policy.Load()
	if p.patience == 0 {
		return false
	}
	e.pollers.Add(1)
	defer e.pollers.Add(-1)
	for turn, start := 1, Clock(); ; turn++ {
		worked := e.PollHost()
		if m == Network || turn%64 == 0 {
			worked = e.source.PollNetwork() || worked
		}
		if c.Met() {
			return true
		}
		now := Clock()
		if now >= deadline || ctx.Err() != nil {
			return true
		}
		if now-start > resumeAfter && e.anyDeferred.Load() {
			e.resumeDeferred()
		}
		if now-start > p.patience && now-start > e.source.Patience(m) {
			return false
		}
		if !worked {
			e.yield(p, turn)
		}
	}
}

// yield lets others run. Go's scheduler gets only some turns unless a goroutine
// is known to need it, since it wakes idle threads, which then take cores.
func (e *Engine) yield(p *Policy, turn int) {
	if p.goroutines || turn%64 == 0 || e.pollers.Load() > 1 {
		runtime.Gosched()
	}
	// A rank with a core of its own may still share it with another job.
	if !p.goroutines && (!p.ownCore || turn%8 == 0) {
		yieldProcessor()
	}
}

// sleep leaves the traffic to the background until c's signal is notified.
func (e *Engine) sleep(ctx context.Context, c Condition, deadline time.Duration) {
	signal := c.Signal()
	s := signal.enlist()
	defer signal.dismiss(s)
	if c.Met() {
		return
	}
	e.HandOver()
	s.timer.Reset(deadline - Clock())
	select {
	case <-s.woken:
	case <-s.timer.C:
	case <-ctx.Done():
	}
}
