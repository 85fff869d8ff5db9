package team

import (
	"sync"
	"time"
)

// The watchdog looks at the job's teams from outside, and logs who is missing
// from a long wait, once in each WarnAfter.
type watchdog struct {
	stopping chan struct{}
	running  sync.WaitGroup
}

func (j *Job) startWatchdog() {
	w := &j.watchdog
	w.stopping = make(chan struct{})
	if j.WarnAfter <= 0 {
		return
	}
	w.running.Go(func() {
		ticker := time.NewTicker(min(max(j.WarnAfter/8, time.Millisecond), time.Second))
		defer ticker.Stop()
		for {
			select {
			case <-w.stopping:
				return
			case <-ticker.C:
				j.checkTeams()
			}
		}
	})
}

// stop follows the closing of every team, which ends their roll calls.
func (w *watchdog) stop() {
	close(w.stopping)
	w.running.Wait()
}

func (j *Job) checkTeams() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for t := range j.teams {
		if t.waiter.Stalled() >= j.WarnAfter && !t.warning.Swap(true) {
			j.watchdog.running.Go(t.warn)
		}
	}
}

// warn calls the roll, unless another rank has just done so.
func (t *Team) warn() {
	defer t.warning.Store(false)
	e, period := entry(t.entered.Load()), t.Job.WarnAfter
	waited, r := t.waiter.Stalled(), t.reported.Swap(nil)
	if waited < period || time.Since(t.warnedAt) < period || t.Context.Err() != nil {
		return
	}
	if r == nil || r.call != e.number() {
		if waited < period+t.stagger() {
			return
		}
		r = &report{missing: t.callRoll(e.number(), nil)}
	}
	t.warnedAt = time.Now()
	if len(r.missing) > 0 {
		t.Job.Log().Warn("tutti: a collective is still waiting for "+NameRanks(r.missing),
			"rank", t.labels[t.Me], "call", e.name().String(), "waited", waited.Round(time.Millisecond), "missing", r.missing)
	}
}
