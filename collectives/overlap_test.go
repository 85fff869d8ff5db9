package collectives_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
)

func checkPendingBuffers(t *testing.T, g *collectives.Group) {
	inOrder(t, g, checkBufferOfAReceive, checkBufferOfASend, checkBufferOfACollective)
}

func checkBufferOfAReceive(t *testing.T, g *collectives.Group) {
	ctx, dup, buf := t.Context(), subgroup(t, g, everyone(g)), make([]int, 40)
	previous, next := neighbours(g)
	receiving, touching := collectives.IRecv(ctx, g, buf[10:20], previous), buf[19:30]
	parts := slices.Repeat([][]int{touching}, int(g.Size()))
	for i, err := range []error{
		collectives.Send(ctx, g, touching, next), collectives.ISend(ctx, dup, touching, next).Wait(), collectives.Recv(ctx, g, touching, next),
		errorOf(collectives.RecvAppend(ctx, g, buf[:0], next)), collectives.SendRecv(ctx, g, buf[:10], previous, touching, next),
		collectives.Broadcast(ctx, g, touching, 0), collectives.IAllReduce(ctx, dup, touching, collectives.Sum).Wait(),
		collectives.AllReduceFunc(ctx, g, touching, func(a, _ int) int { return a }),
		errorOf(collectives.AllToAllV(ctx, g, parts)), collectives.AllGatherVInto(ctx, g, parts, nil),
		errorOf(collectives.ExchangeSparse(ctx, g, map[Rank][]int{0: touching})),
	} {
		require.ErrorIs(t, err, collectives.ErrOverlap, "call %d", i)
	}
	parts[0] = buf[:0]
	clear(parts[1:])
	require.NoError(t, collectives.AllGatherVInto(ctx, g, parts, make([]int, 11)))
	require.NotSame(t, &buf[0], &parts[0][0], "a part does not grow into it")
	require.NoError(t, collectives.AllReduce(ctx, g, buf[:10], collectives.Sum))
	require.NoError(t, collectives.Send(ctx, g, buf[20:30], next))
	require.NoError(t, receiving.Wait())
	require.NoError(t, collectives.AllReduce(ctx, g, buf, collectives.Sum))
}

func checkBufferOfASend(t *testing.T, g *collectives.Group) {
	ctx, buf := t.Context(), payload(40_000, g.Rank(), 0)
	previous, next := neighbours(g)
	small := collectives.ISend(ctx, g.Tag(1), buf[:10], next)
	require.NoError(t, collectives.Recv(ctx, g.Tag(1), buf[:10], previous), "a small send has let go of its buffer")
	require.NoError(t, small.Wait())
	if g.Size() == 1 {
		return // and so has one to the rank itself
	}
	pending, cancel := context.WithCancel(ctx)
	first, second := collectives.ISend(pending, g, buf, next), collectives.ISend(pending, g, buf, previous)
	require.ErrorContains(t, collectives.Recv(ctx, g, buf, previous), "a pending call still uses the buffer: an ISend to job rank")
	require.ErrorIs(t, collectives.Broadcast(ctx, g, buf, 0), collectives.ErrMismatch, "only the root may pass it")
	require.NoError(t, collectives.AllGather(ctx, g, make([]int64, g.Size()), buf[:1]))
	cancel()
	require.ErrorIs(t, collectives.WaitAll(first, second), context.Canceled)
	require.NoError(t, collectives.Broadcast(ctx, g, buf, 0))
}

// Rank 0's calls stay pending, since the others come late.
func checkBufferOfACollective(t *testing.T, g *collectives.Group) {
	if g.Size() == 1 {
		return
	}
	ctx, dup, buf := t.Context(), subgroup(t, g, everyone(g)), []int{1}
	if g.Rank() > 0 {
		require.NoError(t, g.Barrier(ctx))
	}
	first, second := collectives.IAllReduce(ctx, dup, buf, collectives.Sum), collectives.IAllReduce(ctx, dup, buf, collectives.Max)
	if g.Rank() == 0 {
		require.ErrorContains(t, collectives.Send(ctx, g, buf, 1), "an IAllReduce writes it")
		require.NoError(t, g.Barrier(ctx))
	}
	require.NoError(t, collectives.AllReduce(ctx, dup, buf, collectives.Sum), "a group's collectives run in order")
	require.NoError(t, collectives.WaitAll(first, second))
	require.EqualValues(t, g.Size()*g.Size(), buf[0])
}
