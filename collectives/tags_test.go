package collectives_test

import (
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
)

func checkTags(t *testing.T, g *collectives.Group) {
	inOrder(t, g, checkTagsKeepFacesApart, checkFullTagHoldsUpNoOther, checkTagForEachStep, checkTagsShareTheGroup)
}

// With one or two ranks on the ring, both faces have the same peer and length.
func checkTagsKeepFacesApart(t *testing.T, g *collectives.Group) {
	ctx, up, down := t.Context(), g.Tag(1), g.Tag(math.MaxInt32)
	previous, next := neighbours(g)
	for _, n := range messageLengths {
		below, above := make([]int64, n), make([]int64, n)
		require.NoError(t, collectives.WaitAll(
			collectives.IRecv(ctx, up, below, previous), collectives.IRecv(ctx, down, above, next),
			collectives.ISend(ctx, down, payload(n, g.Rank(), 1), previous), collectives.ISend(ctx, up, payload(n, g.Rank(), 2), next)))
		requireSame(t, payload(n, previous, 2), below, "the lower halo")
		requireSame(t, payload(n, next, 1), above, "the upper halo")
	}
}

func checkFullTagHoldsUpNoOther(t *testing.T, g *collectives.Group) {
	ctx := t.Context()
	previous, next := neighbours(g)
	var unclaimed []*collectives.Request
	for i := range 40 {
		unclaimed = append(unclaimed, collectives.ISend(ctx, g.Tag(5), payload(1000, g.Rank(), i), next))
	}
	require.NoError(t, collectives.SendValue(ctx, g.Tag(5+32), "past", next))
	var word string
	from, err := collectives.RecvAnyValue(ctx, g.Tag(5+32), &word)
	require.NoError(t, err)
	require.Equal(t, []any{previous, "past"}, []any{from, word})
	for i := range unclaimed {
		buf := make([]int64, 1000)
		require.NoError(t, collectives.Recv(ctx, g.Tag(5), buf, previous))
		requireSame(t, payload(1000, previous, i), buf, "a message in its turn")
	}
	require.NoError(t, collectives.WaitAll(unclaimed...))
}

// Idle tags are forgotten, but not one with a message, a receive or credit outstanding.
func checkTagForEachStep(t *testing.T, g *collectives.Group) {
	ctx, idle, early, late := t.Context(), g.Tag(7), g.Tag(8), g.Tag(9)
	previous, next := neighbours(g)
	got := []int{0, 0}
	receiving := collectives.IRecv(ctx, late, got[1:], previous)
	require.NoError(t, collectives.Send(ctx, early, []int{1}, next))
	buf := make([]int64, 2000)
	for step := range 1200 {
		require.NoError(t, collectives.SendRecv(ctx, g.Tag(100+step), buf[:1], previous, buf[:1], next))
		if step%100 == 0 { // in all, more than a window
			require.NoError(t, collectives.SendRecv(ctx, idle, buf, previous, buf, next))
		}
	}
	require.NoError(t, collectives.SendRecv(ctx, early, got[:1], previous, nil, next))
	require.NoError(t, collectives.Recv(ctx, early, []int{}, previous))
	require.NoError(t, collectives.Send(ctx, late, []int{2}, next))
	require.NoError(t, receiving.Wait())
	require.Equal(t, []int{1, 2}, got)
}

func checkTagsShareTheGroup(t *testing.T, g *collectives.Group) {
	ctx, sub := t.Context(), subgroup(t, g, everyone(g))
	require.NoError(t, sub.Tag(int(g.Rank())).Barrier(ctx))
	require.NoError(t, collectives.Send(ctx, sub.Tag(3).Tag(0), []int{1}, g.Rank()))
	require.NoError(t, collectives.Recv(ctx, sub, []int{0}, g.Rank()))

	require.NoError(t, collectives.Send(ctx, sub.Tag(3), []int{1}, g.Rank()))
	require.ErrorContains(t, collectives.Recv(ctx, sub.Tag(3), []int{0, 0}, g.Rank()), "sent 1 int with tag 3")
	for _, tag := range []int{-1, -2, math.MaxInt32 + 1} {
		require.ErrorContains(t, collectives.Send(ctx, sub.Tag(tag), []int{1}, 0), "is out of range: tags run from 0")
		require.ErrorContains(t, errorOf(collectives.RecvAny(ctx, sub.Tag(tag), []int{1})), "is out of range: tags run from 0")
		require.ErrorContains(t, errorOf(sub.Tag(tag).Probe(ctx, 0)), "is out of range: tags run from 0")
	}
	require.NoError(t, sub.Tag(4).Close())
	require.ErrorIs(t, collectives.Send(ctx, sub.Tag(5), []int{1}, 0), collectives.ErrClosed)
}

func TestTagsThatAreDoneTakeNoMemory(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	harness.Goroutines(t, make([]int, 2), func(t *testing.T, g *collectives.Group) {
		require.NoError(t, g.Barrier(t.Context()))
		before, buf := heap(), []int{0}
		for tag := range 30_000 { // 20 MB a rank, if they were kept
			if g.Rank() == 0 {
				require.NoError(t, collectives.Send(t.Context(), g.Tag(tag), buf, 1))
			} else {
				require.NoError(t, collectives.Recv(t.Context(), g.Tag(tag), buf, 0))
			}
			if tag%100 == 0 {
				require.NoError(t, g.Barrier(t.Context()))
			}
		}
		require.Less(t, heap()-before, 4<<20)
		require.NoError(t, g.Barrier(t.Context()))
	})
}
