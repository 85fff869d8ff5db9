package collectives_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/world"
)

func checkMismatches(t *testing.T, g *collectives.Group) {
	if g.Size() < 2 {
		return
	}
	ctx, sum := t.Context(), collectives.Sum
	type call = func(buf []float64) error
	allReduce := func(buf []float64) error { return collectives.AllReduce(ctx, g, buf, sum) }
	broadcastFrom := func(root Rank) call {
		return func(buf []float64) error { return collectives.Broadcast(ctx, g, buf, root) }
	}
	cases := []struct {
		usual, odd call
		says       string
	}{
		{allReduce, func(buf []float64) error { return allReduce(buf[:1]) }, "AllReduce of 1 float64 by Sum"},
		{allReduce, func(buf []float64) error { return allReduce(buf[:0]) }, "AllReduce of 0 float64"},
		{allReduce, func(buf []float64) error { return collectives.AllReduce(ctx, g, buf, collectives.Max) }, "by Max"},
		{allReduce, func(buf []float64) error {
			return collectives.AllReduce(ctx, g, elem.As[int64](elem.Bytes(buf)), sum)
		}, " int64 by Sum"},
		{allReduce, func(buf []float64) error { return collectives.Scan(ctx, g, buf, sum) }, "called Scan"},
		{allReduce, func([]float64) error { return g.Barrier(ctx) }, "called Barrier"},
		{allReduce, broadcastFrom(0), "called Broadcast"},
		{broadcastFrom(0), broadcastFrom(1), "with root 1"},
		{broadcastFrom(0), broadcastFrom(world.NoRank), "root is NoRank"},
		{broadcastFrom(0), func(buf []float64) error { return collectives.BroadcastValue(ctx, g, &buf, 0) }, "BroadcastValue of []float64"},
		{
			func(buf []float64) error { return collectives.AllGather(ctx, g, buf[:g.Size()], []float64{-1}) },
			func(buf []float64) error { return collectives.AllGather(ctx, g, buf[:1], []float64{-1}) },
			"dst has 1 elements",
		},
		{
			func(buf []float64) error { return errorOf(collectives.GatherV(ctx, g, buf, 0)) },
			func(buf []float64) error { return errorOf(collectives.GatherV(ctx, g, buf, 1)) },
			"GatherV of float64 with root 1",
		},
		{
			func([]float64) error { return g.Agree(ctx, "a", nil) },
			func([]float64) error { return g.Agree(ctx, "a", errors.New("disk full")) },
			"disk full",
		},
	}
	for i, c := range cases {
		for j, n := range []int{8, 40_000} {
			oddRank, run := Rank(i+j)%g.Size(), c.usual
			if g.Rank() == oddRank {
				run = c.odd
			}
			before := slices.Repeat([]float64{float64(g.Rank() + 1)}, n)
			buf := slices.Clone(before)
			err := run(buf)
			require.ErrorIs(t, err, collectives.ErrMismatch, c.says)
			require.ErrorContains(t, err, c.says)
			require.ErrorContains(t, err, fmt.Sprintf("rank %d called", oddRank))
			require.ErrorContains(t, err, fmt.Sprintf("rank %d", oddRank.Shift(1, g.Size())))
			requireSame(t, before, buf, c.says)

			one := []int{1}
			require.NoError(t, collectives.AllReduce(ctx, g, one, sum))
			require.EqualValues(t, g.Size(), one[0])
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func checkBadArguments(t *testing.T, g *collectives.Group) {
	ctx, p := context.Background(), int(g.Size())
	for _, c := range []struct {
		err  error
		says string
	}{
		{collectives.AllReduce(ctx, g, []float64{1}, collectives.BitOr), "BitOr is not defined on float64"},
		{collectives.AllReduce(ctx, g, []complex64{1}, collectives.Min), "Min is not defined on complex64"},
		{collectives.AllReduce(ctx, g, []int{1}, 0), "Op(0) is not defined"},
		{collectives.AllReduceFunc(ctx, g, []int{1}, nil), "the function is nil"},
		{collectives.Reduce(ctx, g, []int{1}, collectives.Sum, g.Size()), fmt.Sprintf("root %d is out of range", p)},
		{collectives.Broadcast(ctx, g, []string{"a"}, 0), "holds a pointer"},
		{collectives.Gather(ctx, g, make([]int, p+1), []int{1}, 0), "dst has"},
		{collectives.Scatter(ctx, g, []int{1}, make([]int, p+1), 0), "src has"},
		{collectives.AllToAll(ctx, g, make([]int, p), make([]int, 2*p)), "dst has"},
		{collectives.ReduceScatter(ctx, g, []int{1}, make([]int, p+1), collectives.Sum), "src has"},
		{errorOf(collectives.AllToAllV(ctx, g, make([][]int, p+1))), "parts"},
		{errorOf(collectives.ScatterV(ctx, g, make([][]int, p+1), 0)), "parts"},
		{errorOf(collectives.AllGatherV(ctx, g, []*int{nil})), "holds a pointer"},
		{collectives.BroadcastValue[int](ctx, g, nil, 0), "v is nil"},
		{collectives.Send(ctx, g, []int{1}, g.Size()), "out of range"},
		{collectives.Send(ctx, g, [][]int{nil}, 0), "holds a pointer"},
		{collectives.Recv(ctx, g, []int{1}, world.NoRank), "NoRank"},
		{collectives.IRecv(ctx, g, []int{1}, g.Size()).Wait(), "out of range"},
	} {
		require.ErrorContains(t, c.err, c.says)
	}

	failure := errors.New("no such file")
	err := g.Agree(ctx, "", failure)
	require.ErrorIs(t, err, failure)
	require.NotErrorIs(t, err, collectives.ErrMismatch, "all failed alike")
}
