package progress

import (
	"sync/atomic"
	"time"
)

// standbyTicks is how long the background stands by after a waiter has done
// work. Armed, it would cost the peers a system call for each message.
const standbyTicks = 10

// Wake has the background poll now.
func (e *Engine) Wake() { post(e.wake) }

// HandOver says that the caller depends on the traffic, but will not poll.
func (e *Engine) HandOver(m Mode) {
	e.resumeDeferred()
	// A wait on the host may yet depend on the user's own MPI requests. But ranks
	// that share cores sleep so often that they could not afford short naps.
	if m != Host || e.OwnsCore() {
		e.networkWanted.Store(int64(e.Clock()))
	}
	e.driven.Store(false)
	e.handedOver.Store(true)
	e.Wake()
}

// Expect says that there is work of which no peer will remind this rank. The
// caller may well do it itself, so the background leaves it for a tick.
func (e *Engine) Expect() {
	if !e.driven.Load() {
		e.driven.Store(true)
	}
	if e.armed.Load() && e.armed.Swap(false) {
		e.Wake()
	}
}

// A Task is work that its owner means to do when it waits for it.
type Task struct {
	// Resume gets the work going, unless it is under way or done. It does not block.
	Resume func()

	listed atomic.Bool
}

// Defer has t resumed within a tick, or as soon as a wait might depend on it.
func (e *Engine) Defer(t *Task) {
	if t.listed.Load() || t.listed.Swap(true) {
		return
	}
	e.mu.Lock()
	e.deferred = append(e.deferred, t)
	if len(e.deferred) == 1 {
		e.deferredAt.Store(int64(e.Clock()))
	}
	e.anyDeferred.Store(true)
	e.mu.Unlock()
	e.Expect()
}

func (e *Engine) resumeDeferred() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.anyDeferred.Store(false)
	for _, t := range e.deferred {
		t.listed.Store(false)
		t.Resume()
	}
	clear(e.deferred)
	e.deferred = e.deferred[:0]
}

// The background is in one of two states.
//
//	State        Polls                    After
//	standing by  once a tick              Expect, which a waiter calls when it does work
//	armed        when the doorbell rings  HandOver, or standbyTicks without an Expect
//
// In both it polls a network that needs it after each nap, and resumes the tasks
// that their owners have left alone.
type background struct {
	*Engine
	standbyEnd    time.Duration
	networkPolled time.Duration // when that last found nothing
}

func (e *Engine) background() {
	defer close(e.stopped)
	b := background{Engine: e}
	timer := time.NewTimer(Forever)
	defer timer.Stop()
	for {
		if nap := b.step(); nap > 0 {
			timer.Reset(nap)
			select {
			case <-e.wake:
			case <-timer.C:
			case <-e.stop:
			}
		}
		select {
		case <-e.stop:
			return
		default:
			e.armed.Store(false)
		}
	}
}

// step polls once, and returns how long it may sleep unless it is woken.
func (b *background) step() (nap time.Duration) {
	now, tick := b.Clock(), b.policy.Load().tick
	if b.handedOver.Swap(false) {
		b.standbyEnd = 0
	}
	if b.driven.Swap(false) {
		b.standbyEnd = now + standbyTicks*tick
	}
	standingBy := now < b.standbyEnd
	nap = tick
	if !standingBy {
		// The polls below find whatever came just before this.
		b.armed.Store(true)
		b.source.Arm()
		nap = Forever
	}

	onHost := b.source.PollHost()
	onNetwork, networkNap := b.pollNetwork(now)
	nap = min(nap, b.resumeIfDue(now, tick))
	switch {
	case !onHost && !onNetwork:
		return min(nap, networkNap)
	case standingBy && b.driven.Load():
		return nap // a waiter will do the rest
	default:
		return 0
	}
}

// pollNetwork polls if that is due, and says when it next will be.
func (b *background) pollNetwork(now time.Duration) (worked bool, nap time.Duration) {
	nap = b.source.Nap(now - time.Duration(b.networkWanted.Load()))
	if due := b.networkPolled + nap; nap == Forever || now < due {
		return false, due - now
	}
	if worked = b.source.PollNetwork(); worked {
		b.networkWanted.Store(int64(now))
	} else {
		b.networkPolled = now
	}
	return worked, nap
}

// resumeIfDue returns how long it is until it will be due. Its limit is well under
// a tick, since Go's timers take a millisecond at least.
func (b *background) resumeIfDue(now, tick time.Duration) time.Duration {
	if !b.anyDeferred.Load() {
		return Forever
	}
	if left := time.Duration(b.deferredAt.Load()) + tick/8 - now; left > 0 {
		return left
	}
	b.resumeDeferred()
	return Forever
}
