package team

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/callsite"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// watchTick is how often the watchdog looks, at least.
const watchTick = 250 * time.Millisecond

// The watchdog looks at the rank's sleeping waits from outside. It logs the long ones,
// once in each WarnAfter, and drives the search for deadlocks.
type watchdog struct {
	stopping chan struct{}
	running  sync.WaitGroup
}

// A wait is one need of a goroutine that sleeps, or is blocked on a request's Done.
type wait struct {
	match.Need
	team  *Team
	since time.Duration
	stack [32]uintptr
	round uint64
}

func (j *Job) startWatchdog() {
	w, tick := &j.watchdog, watchTick
	if j.WarnAfter > 0 {
		tick = min(max(j.WarnAfter/8, time.Millisecond), tick)
	}
	w.stopping = make(chan struct{})
	new(load).look() // the first allocates much, which should not happen during a call
	w.running.Go(func() {
		timer := time.NewTimer(tick)
		defer timer.Stop()
		for before := time.Duration(0); ; {
			select {
			case <-w.stopping:
				return
			case <-timer.C:
			}
			waits := j.waits(2 * tick) // a short wait costs no allocation
			now := j.Endpoint.Engine.Clock()
			j.warn(waits, before, now)
			if before = now; !j.NoSearch && j.detector.step(waits, now) {
				timer.Reset(min(tick, watchTick/10))
			} else {
				timer.Reset(tick)
			}
		}
	})
}

// stop follows the closing of every team, which ends their roll calls.
func (w *watchdog) stop() {
	close(w.stopping)
	w.running.Wait()
}

// waits returns those in the job's teams that have lasted so long, oldest first.
func (j *Job) waits(least time.Duration) (all []wait) {
	engine := j.Endpoint.Engine
	now := engine.Clock()
	see := func(s *progress.Sleeper) {
		if needer, ok := s.Condition.(match.Needer); ok && now-s.Since >= least {
			for _, n := range needer.Needs() {
				all = append(all, wait{Need: n, since: s.Since, stack: s.Stack, round: s.Round})
			}
		}
	}
	engine.Sleepers(see)
	engine.Receivers(now, see)
	for i := range all {
		all[i].team = j.teamOf(all[i].Context)
	}
	all = slices.DeleteFunc(all, func(w wait) bool { return w.team == nil })
	slices.SortStableFunc(all, func(a, b wait) int { return cmp.Compare(a.since, b.since) })
	return all
}

// warn logs the waits that have passed a multiple of WarnAfter between two times.
func (j *Job) warn(waits []wait, before, now time.Duration) {
	const maxWarnings = 8
	warnings := 0
	for _, w := range waits {
		t, waited := w.team, now-w.since
		switch ofCollective := w.Tag < match.UserTag; {
		case w.Peer == match.AnySource: // a server may be idle for ever
			if !ofCollective && waited >= match.SubscribeAllAfter {
				w.Context.SubscribeAll()
			}
		case j.WarnAfter == 0 || waited < j.WarnAfter:
		case ofCollective:
			if !t.warning.Swap(true) {
				j.watchdog.running.Go(func() { t.warn(waited) })
			}
		case waited/j.WarnAfter > (before-w.since)/j.WarnAfter && warnings < maxWarnings:
			warnings++
			site, peer := callsite.Find(w.stack[:]), t.placeOf(w.Peer)
			j.Log().Warn(fmt.Sprintf("tutti: a message is still waiting for rank %d", peer), "rank", t.Me, "call", site.Call,
				"waited", waited.Round(time.Millisecond), "tag", w.Tag, "line", site.Line, "where", t.Locate(peer))
		}
	}
}

// warn calls the roll, unless another rank is doing so, or has just done so.
func (t *Team) warn(waited time.Duration) {
	defer t.warning.Store(false)
	e, period, r := entry(t.entered.Load()), t.Job.WarnAfter, t.reported.Swap(nil)
	if time.Since(t.warnedAt) < period || t.Context.Err() != nil {
		return
	}
	if r == nil || r.Call != e.number() {
		if waited < period+stagger(t.Me) || t.Job.Endpoint.Engine.Clock() < time.Duration(t.reportDue.Load()) {
			return
		}
		if r = t.callRoll(e.number(), nil); r == nil {
			return
		}
	}
	t.warnedAt = time.Now()
	if len(r.Missing) > 0 {
		t.Job.Log().Warn("tutti: a collective is still waiting for "+r.Who(), "rank", t.labels[t.Me], "call", e.name().String(),
			"waited", waited.Round(time.Millisecond), "missing", r.Missing[:min(len(r.Missing), maxNamed)], "where", r.Where)
	}
}
