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

// background is in one of two states. While the rank's own goroutines poll, it
// stands by and polls once a tick. Otherwise it is armed, and sleeps until there
// is work.
func (e *Engine) background() {
	defer close(e.stopped)
	timer := time.NewTimer(Forever)
	defer timer.Stop()
	var standbyEnd, networkPolled time.Duration
	for {
		now, tick := e.Clock(), e.policy.Load().tick
		if e.handedOver.Swap(false) {
			standbyEnd = 0
		}
		if e.driven.Swap(false) {
			standbyEnd = now + standbyTicks*tick
		}
		standing := now < standbyEnd
		if !standing {
			// A look must follow, for what came just before.
			e.armed.Store(true)
			e.source.Arm()
		}

		worked, nap := e.source.PollHost(), e.source.Nap(now-time.Duration(e.networkWanted.Load()))
		if nap != Forever && now >= networkPolled+nap {
			if e.source.PollNetwork() {
				worked = true
				e.networkWanted.Store(int64(now))
			}
			if !worked || standing {
				networkPolled = now
			}
		}
		if worked && !e.driven.Load() {
			continue
		}

		if nap -= now - networkPolled; standing || e.anyDeferred.Load() {
			nap = min(nap, tick)
		}
		timer.Reset(nap)
		select {
		case <-e.stop:
			return
		case <-e.wake:
		case <-timer.C:
			e.resumeDeferred()
		}
		e.armed.Store(false)
	}
}
