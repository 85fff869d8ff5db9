package progress

import (
	"context"
	"runtime"
	"time"
)

// A Condition is what a goroutine waits for.
type Condition interface {
	Met() bool

	// PrepareToSleep comes before each sleep. It sees to it that the signal is
	// notified whenever Met may have become true.
	PrepareToSleep() *Signal
}

// When makes a Condition of a function.
func When(s *Signal, met func() bool) Condition { return condition{s, met} }

type condition struct {
	signal *Signal
	met    func() bool
}

func (c condition) Met() bool               { return c.met() }
func (c condition) PrepareToSleep() *Signal { return c.signal }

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
	now := e.Clock()
	for deadline := now + limit; !c.Met(); now = e.Clock() {
		if ctx.Err() != nil || now >= deadline {
			return false
		}
		if m == Passive || !e.poll(ctx, c, m, now, deadline) {
			e.sleep(ctx, c, m, deadline)
		} else if c.Met() {
			break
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

// PollAll is for a caller that only looks. It does one turn of a wait, and reports
// whether there was work.
func (e *Engine) PollAll() bool {
	if e.anyDeferred.Load() {
		e.resumeDeferred()
	}
	if e.PollHost() {
		return true
	}
	if e.source.PollNetwork() {
		e.Expect()
		return true
	}
	runtime.Gosched() // a loop of looks may be waiting for another goroutine
	return false
}

// poll reports whether the wait was over before its patience.
func (e *Engine) poll(ctx context.Context, c Condition, m Mode, start, deadline time.Duration) bool {
	p := e.policy.Load()
	if p.patience == 0 {
		return false
	}
	e.pollers.Add(1)
	defer e.pollers.Add(-1)
	for turn, idleSince := 1, start; ; turn++ {
		worked := e.PollHost()
		if (m == Network || p.ownCore && turn%64 == 0) && e.source.PollNetwork() {
			worked = true
			e.Expect()
		}
		if c.Met() {
			return true
		}
		now := e.Clock()
		if now >= deadline || ctx.Err() != nil {
			return true
		}
		if now-start > resumeAfter && e.anyDeferred.Load() {
			e.resumeDeferred()
		}
		if worked && e.source.Streaming() {
			idleSince = now
		}
		if idle := now - idleSince; turn > p.turns && idle > p.patience && (m == Host || idle > e.source.NetworkPatience()) {
			return false
		}
		if !worked {
			e.yield(p, turn, m == Network && p.ownCore && e.scheduleIsDue(now))
		}
	}
}

// scheduleIsDue keeps a loop of short waits passing through Go's scheduler. After
// 10 ms without that, the runtime's monitor thread takes the processor from a
// call to the network, and goes back to waking every 20 µs.
func (e *Engine) scheduleIsDue(now time.Duration) bool {
	last := e.scheduled.Load()
	return now > time.Duration(last)+7*time.Millisecond && e.scheduled.CompareAndSwap(last, int64(now))
}

// yield lets others run. Go's scheduler gets only some turns unless a goroutine
// is known to need it, since it wakes idle threads, which then take cores.
func (e *Engine) yield(p *Policy, turn int, schedule bool) {
	if schedule || p.goroutines || turn%64 == 0 || e.pollers.Load() > 1 {
		runtime.Gosched()
	}
	// A rank with a core of its own may still share it with another job.
	if !p.goroutines && (!p.ownCore || turn%8 == 0) {
		yieldProcessor()
	}
}

// sleep leaves the traffic to the background until c's signal is notified.
func (e *Engine) sleep(ctx context.Context, c Condition, m Mode, deadline time.Duration) {
	signal, s := c.PrepareToSleep(), e.newSleeper()
	defer e.keepSleeper(s)
	signal.enlist(s)
	defer signal.dismiss(s)
	if c.Met() {
		return
	}
	e.HandOver(m)
	s.timer.Reset(deadline - e.Clock())
	select {
	case <-s.woken:
	case <-s.timer.C:
	case <-ctx.Done():
	}
}
