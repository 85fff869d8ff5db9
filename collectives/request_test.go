package collectives_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

func checkRequests(t *testing.T, g *collectives.Group) {
	inOrder(t, g, checkRequestsNeedNoWait, checkSeveralWaiters, checkOldRequestStaysDone, checkCancelledWithoutAWait,
		checkWaitAll, checkWaitAny)
}

func checkWaitAll(t *testing.T, g *collectives.Group) {
	ctx, got := t.Context(), []int{0}
	previous, next := neighbours(g)
	ended, cancel := context.WithCancel(ctx)
	cancel()
	err := collectives.WaitAll(collectives.IRecv(ended, g, got, previous), nil, collectives.IRecv(ctx, g, []byte{}, previous),
		collectives.IRecv(ctx, g, got, previous), collectives.ISend(ctx, g, []int{1}, next), collectives.ISend(ctx, g, []int{2}, next))
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, err, collectives.ErrMismatch)
	require.Equal(t, 2, got[0], "the request after those that failed")
}

// Each request can end only after the one that should be returned before it.
func checkWaitAny(t *testing.T, g *collectives.Group) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	previous, next := neighbours(g)
	requests := []*collectives.Request{collectives.IRecv(ctx, g, []int{0}, previous), nil, collectives.IRecv(ctx, g.Tag(1), make([]int, 40_000), previous), nil}
	expect := func(index int, cause error) {
		i, err := collectives.WaitAny(requests...)
		require.Equal(t, index, i)
		require.ErrorIs(t, err, cause)
		requests[max(i, 0)] = nil
	}
	requests[3] = g.IBarrier(ctx)
	expect(3, nil)
	require.NoError(t, g.Barrier(ctx))
	sending := collectives.ISend(ctx, g.Tag(1), make([]int, 40_000), next)
	expect(2, nil)
	require.NoError(t, sending.Wait())
	go cancel()
	expect(0, context.Canceled)
	expect(-1, nil)
}

// Rank 0 starts calls that the others need, and then waits for something else.
func checkRequestsNeedNoWait(t *testing.T, g *collectives.Group) {
	ctx, groups := t.Context(), []*collectives.Group{subgroup(t, g, everyone(g)), subgroup(t, g, everyone(g))}
	var requests []*collectives.Request
	for _, sub := range groups {
		requests = append(requests, collectives.IAllReduce(ctx, sub, make([]int, 20_000), collectives.Sum), sub.IBarrier(ctx))
	}
	for i := len(requests) - 1; i >= 0 && g.Rank() != 0; i-- {
		require.NoError(t, requests[i].Wait())
	}
	require.NoError(t, g.Barrier(ctx))
	for _, r := range requests {
		require.NoError(t, r.Wait())
	}
}

func checkSeveralWaiters(t *testing.T, g *collectives.Group) {
	previous, next := neighbours(g)
	for i := range 20 {
		got, sum := []int{-1}, []int{1}
		requests := []*collectives.Request{collectives.IRecv(t.Context(), g, got, previous), collectives.IAllReduce(t.Context(), g, sum, collectives.Sum)}
		var waiters sync.WaitGroup
		for range 3 {
			waiters.Go(func() {
				assert.NoError(t, requests[0].Wait())
				assert.NoError(t, requests[1].Wait())
				assert.Equal(t, []int{i, int(g.Size())}, []int{got[0], sum[0]})
			})
		}
		require.NoError(t, collectives.Send(t.Context(), g, []int{i}, next))
		waiters.Wait()
	}
}

// A later call takes over the memory of one that is done.
func checkOldRequestStaysDone(t *testing.T, g *collectives.Group) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	old := collectives.IRecv(ctx, g, []int{0}, g.Rank())
	require.NoError(t, collectives.Send(ctx, g, []int{1}, g.Rank()))
	require.NoError(t, old.Wait())
	later := collectives.IRecv(ctx, g, []int{0}, g.Rank())
	<-old.Done()
	cancel()
	require.ErrorIs(t, later.Wait(), context.Canceled)
	require.NoError(t, old.Wait())
}

func checkCancelledWithoutAWait(t *testing.T, g *collectives.Group) {
	if g.Size() == 1 {
		return
	}
	previous, next := neighbours(g)
	ctx, cancel := context.WithCancel(t.Context())
	sending, receiving := collectives.ISend(ctx, g, make([]byte, match.MaxEager+1), next), collectives.IRecv(ctx, g, []int{0}, g.Rank())
	cancel()
	<-sending.Done()
	<-receiving.Done()
	require.ErrorIs(t, sending.Wait(), context.Canceled)
	require.NoError(t, collectives.Send(t.Context(), g, []int{1}, next))
	require.NoError(t, g.Barrier(t.Context()))
	require.NoError(t, collectives.Recv(t.Context(), g, []int{0}, previous))
}

func TestRequestsTakeNoGoroutineEach(t *testing.T) {
	harness.Processes(t, testjob.TCP{Ranks: 2}, func(t *testing.T, g *collectives.Group) {
		const each = 1000
		ctx, sub, other := t.Context(), subgroup(t, g, everyone(g)), 1-g.Rank()
		var requests []*collectives.Request
		start := func() {
			for range each {
				requests = append(requests, sub.IBarrier(ctx), collectives.IRecv(ctx, sub, []int{0}, other), collectives.ISend(ctx, sub, []int{0}, other))
			}
		}
		if before := runtime.NumGoroutine(); g.Rank() == 0 {
			start()
			require.Less(t, runtime.NumGoroutine(), before+10)
		}
		if require.NoError(t, g.Barrier(ctx)); g.Rank() == 1 {
			start()
		}
		for _, r := range requests {
			require.NoError(t, r.Wait())
		}
	})
}

// BenchmarkEndingReceives gives the time for each of so many pending receives.
func BenchmarkEndingReceives(b *testing.B) {
	for _, how := range []string{"close", "cancel", "cancel each"} {
		for _, pending := range []int{1000, 100_000} {
			b.Run(fmt.Sprint(how, "/", pending), func(b *testing.B) {
				for b.Loop() {
					endReceives(b, how, pending)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*pending), "ns/receive")
			})
		}
	}
}

func TestEndingManyReceives(t *testing.T) {
	for _, how := range []string{"close", "cancel", "cancel each"} {
		endReceives(t, how, some(10_000, 100_000)[0])
	}
}

func endReceives(t testing.TB, how string, pending int) {
	g, err := collectives.Open(t.Context())
	require.NoError(t, err)
	all, cancelAll := context.WithCancel(t.Context())
	defer cancelAll()
	requests, cancels := make([]*collectives.Request, pending), []context.CancelFunc{cancelAll}
	for i := range requests {
		ctx := all
		if how == "cancel each" {
			ctx, cancelAll = context.WithCancel(t.Context())
			cancels = append(cancels, cancelAll)
		}
		requests[i] = collectives.IRecv(ctx, g, []int{}, 0)
	}
	want := context.Canceled
	if how == "close" {
		want = collectives.ErrClosed
		require.NoError(t, g.Close())
	}
	for i := range cancels {
		cancels[len(cancels)-1-i]()
	}
	for _, r := range requests {
		require.ErrorIs(t, r.Wait(), want)
	}
	require.NoError(t, g.Close())
}
