package progress

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests run on synctest's clock, which moves only when every goroutine is
// blocked. So a nap takes exactly its time, and a lost wake-up is a deadlock.

// traffic is a Source with work that makes a count rise.
type traffic struct {
	engine            *Engine
	onHost, onNetwork atomic.Int32
	armed             atomic.Bool
	oneAtATime        bool
	takes             time.Duration
	beforeArm         func()
	nap               time.Duration
	done              atomic.Int32
	signal            Signal
}

func (s *traffic) do(waiting *atomic.Int32) bool {
	n := waiting.Load()
	if s.oneAtATime {
		n = min(n, 1)
	}
	if n > 0 {
		waiting.Add(-n)
		time.Sleep(s.takes)
		s.done.Add(n)
		s.signal.Notify()
	}
	return n > 0
}

func (s *traffic) PollHost() bool                  { return s.do(&s.onHost) }
func (s *traffic) PollNetwork() bool               { return s.do(&s.onNetwork) }
func (*traffic) Streaming() bool                   { return false }
func (*traffic) NetworkPatience() time.Duration    { return 0 }
func (s *traffic) Nap(time.Duration) time.Duration { return s.nap }

func (s *traffic) Arm() {
	if before := s.beforeArm; before != nil {
		s.beforeArm = nil
		before()
	}
	s.armed.Store(true)
}

// arrive is a peer's frame.
func (s *traffic) arrive() {
	if s.onHost.Add(1); s.armed.Swap(false) {
		s.engine.Wake()
	}
}

func (s *traffic) reaches(n int32) Condition {
	return When(&s.signal, func() bool { return s.done.Load() >= n })
}

func (s *traffic) wait(ctx context.Context, n int32) bool {
	return s.engine.Wait(ctx, s.reaches(n), Host, Forever)
}

var ticking = &Policy{tick: time.Millisecond}

func run(t *testing.T, p *Policy, s *traffic, test func(t *testing.T, s *traffic)) {
	synctest.Test(t, func(t *testing.T) {
		if s.engine = New(s, p); s.nap == 0 {
			s.nap = Forever
		}
		s.engine.Start()
		defer s.engine.Stop()
		synctest.Wait()
		test(t, s)
	})
}

func TestEverySleeperIsWokenAtOnce(t *testing.T) {
	run(t, ticking, new(traffic), func(t *testing.T, s *traffic) {
		var sleepers sync.WaitGroup
		for i := range int32(6) {
			sleepers.Go(func() { assert.True(t, s.wait(t.Context(), 1+i%3)) })
		}
		for range 3 {
			synctest.Wait()
			s.arrive()
		}
		sleepers.Wait()
		assert.Zero(t, s.engine.Clock())
	})
}

func TestWorkThatComesJustBeforeArmingIsDone(t *testing.T) {
	s := new(traffic)
	s.beforeArm = s.arrive
	run(t, ticking, s, func(t *testing.T, s *traffic) { assert.EqualValues(t, 1, s.done.Load()) })
}

// lateCondition comes true, unnotified, just as its waiter decides to sleep.
type lateCondition struct {
	signal Signal
	met    bool
}

func (c *lateCondition) Met() bool               { return c.met }
func (c *lateCondition) PrepareToSleep() *Signal { c.met = true; return &c.signal }

func TestConditionIsCheckedAfterEnlisting(t *testing.T) {
	run(t, ticking, new(traffic), func(t *testing.T, s *traffic) {
		assert.True(t, s.engine.Wait(t.Context(), new(lateCondition), Passive, time.Hour))
		assert.Zero(t, s.engine.Clock())
	})
}

func TestWaitEndsWithItsContextOrItsLimit(t *testing.T) {
	run(t, ticking, new(traffic), func(t *testing.T, s *traffic) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.False(t, s.engine.Wait(ctx, s.reaches(1), Network, time.Second))
		assert.Equal(t, time.Second, s.engine.Clock())
		assert.False(t, s.wait(ctx, 1))
		assert.Equal(t, time.Minute, s.engine.Clock())
	})
}

func TestBackgroundStandsByWhileWaitersWork(t *testing.T) {
	run(t, ticking, new(traffic), func(t *testing.T, s *traffic) {
		s.armed.Store(false)
		s.onHost.Add(1)
		require.True(t, s.engine.PollHost())
		time.Sleep(standbyTicks * ticking.tick / 2)
		assert.False(t, s.armed.Load(), "peers would have to ring for each frame")

		s.arrive()
		time.Sleep(2 * ticking.tick)
		assert.EqualValues(t, 2, s.done.Load(), "it still looks once a tick")

		time.Sleep(standbyTicks * ticking.tick)
		assert.True(t, s.armed.Load())
	})
}

func TestSleeperEndsTheStandby(t *testing.T) {
	run(t, ticking, new(traffic), func(t *testing.T, s *traffic) {
		s.armed.Store(false)
		s.engine.Expect()
		synctest.Wait()
		time.AfterFunc(time.Microsecond, s.arrive)
		assert.True(t, s.wait(t.Context(), 1))
		assert.Equal(t, time.Microsecond, s.engine.Clock())
	})
}

func TestWorkWithoutADoorbellIsDone(t *testing.T) {
	run(t, ticking, new(traffic), func(t *testing.T, s *traffic) {
		s.onHost.Add(1)
		s.engine.Expect()
		time.Sleep(2 * ticking.tick)
		assert.EqualValues(t, 1, s.done.Load())
	})
}

func TestNetworkIsPolledWhateverWaitersDo(t *testing.T) {
	run(t, ticking, &traffic{nap: 5 * time.Millisecond}, func(t *testing.T, s *traffic) {
		s.onNetwork.Add(1)
		assert.True(t, s.wait(t.Context(), 1))
		assert.Equal(t, s.nap, s.engine.Clock())

		s.onNetwork.Add(1)
		for start := s.engine.Clock(); s.done.Load() < 2; time.Sleep(time.Microsecond) {
			s.engine.Expect() // as a loop of calls on the host does
			require.Less(t, s.engine.Clock()-start, 3*s.nap)
		}
	})
}

func TestDeferredTaskIsResumed(t *testing.T) {
	run(t, ticking, new(traffic), func(t *testing.T, s *traffic) {
		var resumed atomic.Int32
		task := &Task{Resume: func() { resumed.Add(1); s.arrive() }}
		s.engine.Defer(task)
		s.engine.Defer(task)
		synctest.Wait()
		assert.Zero(t, resumed.Load(), "its owner has a tick to do it")
		time.Sleep(2 * ticking.tick)
		assert.EqualValues(t, 1, resumed.Load())

		start := s.engine.Clock()
		s.engine.Defer(task)
		assert.True(t, s.wait(t.Context(), 2))
		assert.Equal(t, start, s.engine.Clock(), "a wait may depend on it")
	})
}

func TestWorkThatComesWhileArmingIsFinished(t *testing.T) {
	s := &traffic{oneAtATime: true}
	s.beforeArm = func() {
		s.onHost.Add(3)
		s.engine.driven.Store(true) // an Expect that found it not yet armed
	}
	run(t, new(Policy), s, func(t *testing.T, s *traffic) { assert.EqualValues(t, 3, s.done.Load()) })
}

func TestBusyBackgroundResumesTasks(t *testing.T) {
	run(t, ticking, &traffic{oneAtATime: true, takes: time.Millisecond}, func(t *testing.T, s *traffic) {
		s.onHost.Add(1000)
		s.arrive()
		resumed := make(chan time.Duration, 1)
		time.Sleep(standbyTicks * ticking.tick)
		s.engine.Defer(&Task{Resume: func() { resumed <- s.engine.Clock() }})
		assert.Less(t, <-resumed, 2*standbyTicks*ticking.tick)
	})
}
