package collectives_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// slowness is well past the time in which a deadlock is reported.
const slowness = 5 * time.Second

func sendTo(to Rank) rankMain {
	return func(ctx context.Context, g *collectives.Group) error { return collectives.Send(ctx, g, []int{0}, to) }
}

func steps(programs ...rankMain) rankMain {
	return func(ctx context.Context, g *collectives.Group) (err error) {
		for i := 0; i < len(programs) && err == nil; i++ {
			err = programs[i](ctx, g)
		}
		return err
	}
}

func beSlow(context.Context, *collectives.Group) error {
	time.Sleep(slowness)
	return nil
}

// pausingNet holds back one rank's frames to another, in order, while it is paused.
type pausingNet struct {
	transport.Transport
	to     Rank
	paused *sync.RWMutex
	frames chan func()
}

func (n pausingNet) Send(to Rank, head, body []byte) {
	if to != n.to {
		n.Transport.Send(to, head, body)
		return
	}
	frame := append(append([]byte(nil), head...), body...)
	n.frames <- func() {
		n.paused.RLock()
		defer n.paused.RUnlock()
		n.Transport.Send(to, frame, nil)
	}
}

func (n pausingNet) Close(hurry bool) error {
	sent := make(chan struct{})
	n.frames <- func() { close(sent) }
	<-sent
	return n.Transport.Close(hurry)
}

func TestSlowRankIsNoDeadlock(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for name, run := range map[string]rankMain{
		"a chain": byRank(steps(beSlow, sendTo(1), inBarrier), steps(receiveFrom(0), inBarrier), inBarrier),
		"one sender of many": byRank(steps(func(ctx context.Context, g *collectives.Group) error {
			return errorOf(collectives.RecvAny(ctx, g, []int{0}))
		}, sendTo(1)), receiveFrom(0), steps(beSlow, sendTo(0))),
		"a look at Done": byRank(func(ctx context.Context, g *collectives.Group) error {
			r := collectives.IRecv(ctx, g, []int{0}, 1)
			select {
			case <-r.Done():
			default:
			}
			<-time.After(slowness)
			return cmp.Or(sendTo(1)(ctx, g), r.Wait())
		}, steps(receiveFrom(0), sendTo(0)), nothing),
		"a collective in the background": byRank(func(ctx context.Context, g *collectives.Group) error {
			r := g.IBarrier(ctx)
			return cmp.Or(steps(beSlow, sendTo(1))(ctx, g), r.Wait())
		}, steps(receiveFrom(0), inBarrier), inBarrier),
		"a collective in the background of a wait": byRank(func(ctx context.Context, g *collectives.Group) error {
			r := g.IBarrier(ctx)
			return cmp.Or(receiveFrom(1)(ctx, g), r.Wait())
		}, steps(inBarrier, sendTo(0)), steps(beSlow, inBarrier)),
		"one of two requests": byRank(func(ctx context.Context, g *collectives.Group) error {
			first, second := collectives.IRecv(ctx, g, []int{0}, 1), collectives.IRecv(ctx, g, []int{0}, 2)
			return cmp.Or(errorOf(collectives.WaitAny(first, second)), sendTo(1)(ctx, g), collectives.WaitAll(first, second))
		}, steps(receiveFrom(0), sendTo(0)), steps(beSlow, sendTo(0))),
		"idle servers": func(ctx context.Context, g *collectives.Group) error {
			previous, next := neighbours(g)
			served := make(chan error)
			go func() { served <- receiveFrom(previous)(ctx, g) }()
			for range 20 {
				time.Sleep(slowness / 20)
				if err := g.Barrier(ctx); err != nil {
					return err
				}
			}
			return cmp.Or(sendTo(next)(ctx, g), <-served)
		},
	} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				harness.Goroutines(t, []int{0, 0, 1}, func(t *testing.T, g *collectives.Group) {
					require.NoError(t, run(t.Context(), g))
				}, collectives.WithStrict())
			})
		})
	}
	all.Wait()
}

// Ranks 1 and 2 wait for each other while a message is on its way between them.
func TestMessageOnASlowLinkIsNoDeadlock(t *testing.T) {
	t.Parallel()
	var paused sync.RWMutex
	var log transcript
	frames := make(chan func(), 1000)
	defer close(frames)
	go func() {
		for send := range frames {
			send()
		}
	}()
	harness.Goroutines(t, []int{0, 1, 2}, func(t *testing.T, g *collectives.Group) {
		require.NoError(t, byRank(nothing, func(ctx context.Context, g *collectives.Group) error {
			err := receiveFrom(2)(ctx, g)
			paused.Lock()
			time.AfterFunc(slowness, paused.Unlock)
			return cmp.Or(err, steps(sendTo(2), receiveFrom(2))(ctx, g))
		}, steps(sendTo(1), receiveFrom(1), sendTo(1)))(t.Context(), g))
		require.NoError(t, g.Barrier(t.Context()), "which keeps rank 0 as the coordinator")
	}, log.logger(), func(s *setup.Settings) {
		if s.Net.Rank() == 1 {
			s.Net = pausingNet{s.Net, 2, &paused, frames}
		}
	})
	assert.Empty(t, log.String())
}

func TestRankThatComputesBesideAListenerIsNoDeadlock(t *testing.T) {
	var log transcript
	harness.Opening(t, testjob.TCP{Ranks: 2}, func(t *testing.T, g *collectives.Group) {
		if g.Rank() == 0 {
			heard := make(chan error)
			go func() { heard <- receiveFrom(1)(t.Context(), g) }()
			for start := time.Now(); time.Since(start) < slowness; {
				continue
			}
			require.NoError(t, cmp.Or(g.Barrier(t.Context()), <-heard))
		} else {
			require.NoError(t, steps(inBarrier, sendTo(0))(t.Context(), g))
		}
		require.Empty(t, log.String())
	}, []collectives.Option{log.logger()})
}

// The barrier waits for rank 1 first, which is merely slow. Rank 0 of the job has left.
func TestDeadlockIsFoundBesideASlowRank(t *testing.T) {
	t.Parallel()
	var found sync.WaitGroup
	found.Add(2)
	harness.Goroutines(t, make([]int, 4), func(t *testing.T, g *collectives.Group) {
		switch sub := subgroup(t, g, []Rank{1, 2, 3}); sub.Rank() {
		case 0, 2:
			defer found.Done()
			err := byRank(inBarrier, nil, receiveFrom(0))(t.Context(), sub)
			require.ErrorIs(t, err, collectives.ErrDeadlock)
			require.NotContains(t, err.Error(), "job rank 2 on")
		case 1:
			found.Wait()
			require.ErrorIs(t, receiveFrom(1)(t.Context(), sub), collectives.ErrDeadlock, "the group is broken for it too")
		}
	}, collectives.WithStrict())
}

// inTime fails a wait that is not reported, instead of hanging.
func inTime(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 5*slowness)
	t.Cleanup(cancel)
	return ctx
}

func TestDeadlockIsFoundWhenTheLastSenderLeaves(t *testing.T) {
	t.Parallel()
	harness.Goroutines(t, []int{0, 0, 1}, func(t *testing.T, g *collectives.Group) {
		if g.Rank() == 2 {
			time.Sleep(slowness)
			require.NoError(t, g.Close())
			return
		}
		require.ErrorIs(t, errorOf(collectives.RecvAny(inTime(t), g, []int{0})), collectives.ErrDeadlock)
	}, collectives.WithStrict())
}

func TestDeadlockIsFoundWhileRank0PrintsForAnother(t *testing.T) {
	t.Parallel()
	var ended atomic.Bool
	harness.Goroutines(t, []int{0, 0, 1}, func(t *testing.T, g *collectives.Group) {
		if g.Rank() < 2 {
			defer ended.Store(true)
			require.ErrorIs(t, receiveFrom(1-g.Rank())(inTime(t), g), collectives.ErrDeadlock)
		}
		for ; g.Rank() == 2 && !ended.Load(); time.Sleep(50 * time.Millisecond) {
			g.Printf("working")
		}
	}, collectives.WithStrict(), func(s *setup.Settings) { s.Output = io.Discard })
}

func TestDeadlockOfManyRanksFloodsNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("too many goroutines for a short run")
	}
	const ranks = 300
	var frames atomic.Int64
	sent := make([]atomic.Int64, ranks)
	harness.Goroutines(t, hostsOf(ranks, 1), func(t *testing.T, g *collectives.Group) {
		before := sent[g.Rank()].Load()
		err := receiveFrom(g.Rank().Shift(1, ranks))(t.Context(), g)
		require.ErrorIs(t, err, collectives.ErrDeadlock)
		require.Less(t, len(err.Error()), 1500)
		require.ErrorContains(t, err, fmt.Sprint(ranks-8, " more at"))
		frames.Add(sent[g.Rank()].Load() - before)
	}, collectives.WithStrict(), func(s *setup.Settings) { s.Net = countingNet{s.Net, sent} })
	// Who sends them depends on timing: one rank tells all the others, and each answers those that close.
	assert.Less(t, frames.Load(), int64(20*ranks))
}

func TestWarningOfAMessageRepeats(t *testing.T) {
	lines := make(logLines, 100)
	harness.Goroutines(t, []int{0, 0, 1}, func(t *testing.T, g *collectives.Group) {
		switch sub := subgroup(t, g, []Rank{1, 2}); sub.Rank() {
		case 0:
			require.NoError(t, errorOf(collectives.WaitAny(collectives.IRecv(t.Context(), sub, []int{0}, 1))))
		case 1:
			for seen := 0; seen < 3; {
				if line := <-lines; strings.Contains(line, `where="rank 1 is job rank 2 on host1"`) && strings.Contains(line, "call=WaitAny") {
					seen++
				}
			}
			require.NoError(t, sendTo(0)(t.Context(), sub))
		}
	}, collectives.WithStallWarning(20*time.Millisecond), lines.logger())
}

func TestErrorsOfASubgroupNameJobRanksHostsAndLastCalls(t *testing.T) {
	harness.Goroutines(t, []int{0, 0, 0, 1, 1, 1}, func(t *testing.T, g *collectives.Group) {
		ctx, sub := t.Context(), subgroup(t, g, []Rank{3, 1, 5, 0})
		var reported []*collectives.Request
		if sub.Member() {
			err := collectives.Broadcast(ctx, sub, make([]int, int(sub.Rank())/3), 0)
			require.ErrorContains(t, err, "(rank 0 is job rank 3 on host1, rank 1 is job rank 1 on host0, rank 2 is job rank 5 on host1, rank 3 is job rank 0")
		}
		switch g.Rank() {
		case 5:
			require.NoError(t, sendTo(3)(ctx, g.Tag(7)))
			require.ErrorIs(t, probeUntil(func() (bool, error) { return sub.Probe(ctx, 0) }), collectives.ErrBroken)
			require.NoError(t, probeUntil(func() (bool, error) { return g.Probe(ctx, 3) }))
			require.NoError(t, receiveFrom(3)(ctx, g))
		case 0, 1:
			reported = append(reported, sub.IBarrier(ctx))
			require.NoError(t, sendTo(3)(ctx, g))
		case 3:
			require.NoError(t, cmp.Or(receiveFrom(5)(ctx, g.Tag(7)), receiveFrom(0)(ctx, g), receiveFrom(1)(ctx, g)))
			ended, cancel := context.WithCancel(ctx)
			cancel()
			reported = append(reported, sub.IBarrier(ended))
			defer func() { require.NoError(t, sendTo(5)(ctx, g)) }()
		}
		for _, r := range reported {
			require.EqualError(t, r.Wait(), "collectives: Barrier: rank 2 did not arrive: context canceled; "+
				"rank 2 is job rank 5 on host1, and its last call was Send to job rank 3 with tag 7 in the job's group")
		}
	})
}
