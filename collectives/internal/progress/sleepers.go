package progress

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/callsite"
)

// A Sleeper is a wait that has had to sleep, as those who look from outside see it. A
// wait that polls pays nothing for that.
type Sleeper struct {
	Condition Condition
	Since     time.Duration // by the engine's clock
	Stack     [32]uintptr
	Round     uint64 // the last of Recheck in which it found its condition unmet
}

type sleeper struct {
	Sleeper // under the lock of sleepers

	woken chan struct{}
	timer *time.Timer
	next  *sleeper // on a Signal
}

type sleepers struct {
	mu    sync.Mutex
	all   map[*sleeper]struct{}
	spare []*sleeper
	round atomic.Uint64
}

func (e *Engine) addSleeper(c Condition, since time.Duration) (s *sleeper) {
	l := &e.sleepers
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := len(l.spare) - 1; last >= 0 {
		s, l.spare = l.spare[last], l.spare[:last]
	} else {
		s = &sleeper{woken: make(chan struct{}, 1), timer: time.NewTimer(Forever)}
	}
	s.Condition, s.Since, s.Round, l.all[s] = c, since, 0, struct{}{}
	callsite.Capture(s.Stack[:])
	return s
}

func (e *Engine) removeSleeper(s *sleeper) {
	const maxSpare = 16
	l := &e.sleepers
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.all, s)
	if s.Condition = nil; len(l.spare) < maxSpare {
		l.spare = append(l.spare, s)
	}
}

func (e *Engine) noteUnmet(s *sleeper, round uint64) {
	if round != s.Round {
		e.sleepers.mu.Lock()
		s.Round = round
		e.sleepers.mu.Unlock()
	}
}

// Sleepers calls see for each. None can return from its wait meanwhile.
func (e *Engine) Sleepers(see func(*Sleeper)) {
	e.sleepers.mu.Lock()
	defer e.sleepers.mu.Unlock()
	for s := range e.sleepers.all {
		see(&s.Sleeper)
	}
}

// Recheck has every sleeper look at its condition again, and returns the number of
// this round. That tells a wait which goes on from one that has yet to be scheduled.
func (e *Engine) Recheck() (round uint64) {
	e.sleepers.mu.Lock()
	defer e.sleepers.mu.Unlock()
	round = e.sleepers.round.Add(1)
	for s := range e.sleepers.all {
		post(s.woken)
	}
	return round
}
