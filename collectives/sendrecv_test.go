package collectives_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/world"
)

func checkSendRecv(t *testing.T, g *collectives.Group) {
	inOrder(t, g, checkShiftAroundARing, checkAnyLength, checkSendRecvMistakes, checkProbes, checkPeerThatCloses)
}

func checkShiftAroundARing(t *testing.T, g *collectives.Group) {
	ctx, me := t.Context(), g.Rank()
	previous, next := neighbours(g)
	for _, n := range messageLengths {
		for _, offset := range []int{0, 1, n} { // in place, overlapping and apart
			buf := append(payload(n, me, 0), make([]int64, offset)...)
			require.NoError(t, collectives.SendRecv(ctx, g, buf[offset:], previous, buf[:n], next))
			requireSame(t, payload(n, previous, 0), buf[offset:], "the shifted slice")
		}
	}
}

func checkAnyLength(t *testing.T, g *collectives.Group) {
	ctx, me := t.Context(), g.Rank()
	previous, next := neighbours(g)
	of := func(rank Rank, i int) []int64 {
		return payload(messageLengths[(int(rank)+i)%len(messageLengths)], rank, i)
	}
	for i := range messageLengths {
		buf := slices.Grow(of(me, i), 40_000)
		got, err := collectives.SendRecvAppend(ctx, g, buf[:0], previous, buf, next)
		require.NoError(t, err)
		requireSame(t, of(previous, i), got, "a slice replaced in place")
		require.Same(t, &buf[:1][0], &got[:1][0], "its memory was enough")

		sends := []*collectives.Request{collectives.ISend(ctx, g, of(me, i), next), collectives.ISend(ctx, g, of(me, i+1), next)}
		got, err = collectives.RecvAppend(ctx, g, []int64{-1}, previous)
		require.NoError(t, err)
		got, from, err := collectives.RecvAnyAppend(ctx, g, got)
		require.NoError(t, err)
		require.Equal(t, previous, from)
		requireSame(t, slices.Concat([]int64{-1}, of(previous, i), of(previous, i+1)), got, "appended messages")
		require.NoError(t, collectives.WaitAll(sends...))
	}

	odd, err := collectives.SendRecvAppend(ctx, g, [][3]byte{{1}}, previous, [][3]byte{{2}, {3}}, next)
	require.NoError(t, err)
	require.Equal(t, [][3]byte{{1}, {2}, {3}}, odd)
	empty, err := collectives.SendRecvAppend(ctx, g, make([]struct{}, 1), previous, make([]struct{}, 4), next)
	require.NoError(t, err)
	require.Len(t, empty, 5)
}

func checkSendRecvMistakes(t *testing.T, g *collectives.Group) {
	ctx := t.Context()
	previous, next := neighbours(g)
	require.ErrorContains(t, collectives.SendRecv(ctx, g, []int{0}, world.NoRank, []int{1}, next), "NoRank")
	require.ErrorContains(t, collectives.SendRecv(ctx, g, []int{0}, previous, []int{1}, g.Size()), "out of range")
	for _, n := range []int{2, 40_000} {
		buf := payload(n, g.Rank(), 0)
		require.ErrorIs(t, collectives.SendRecv(ctx, g, buf[1:], previous, buf, next), collectives.ErrMismatch)
		requireSame(t, payload(n, g.Rank(), 0), buf, "the buffer of a refused message")

		sending := collectives.ISend(ctx, g, buf, next)
		got, err := collectives.RecvAppend(ctx, g, []float64{1}, previous)
		require.ErrorIs(t, err, collectives.ErrMismatch)
		require.Regexp(t, `sent \d+ int64, but rank \d expects float64`, err)
		require.Equal(t, []float64{1}, got)
		require.NoError(t, sending.Wait())
	}
}

// probeUntil spins as a user's loop would, which is all that may drive the traffic.
func probeUntil(probe func() (bool, error)) error {
	for {
		if waiting, err := probe(); waiting || err != nil {
			return err
		}
	}
}

func checkProbes(t *testing.T, g *collectives.Group) {
	ctx, g := t.Context(), g.Tag(2)
	previous, next := neighbours(g)
	for _, n := range []int{0, 40_000} {
		from, waiting, err := g.ProbeAny(ctx)
		require.Equal(t, []any{world.NoRank, false, nil}, []any{from, waiting, err})
		require.NoError(t, g.Barrier(ctx))

		sending := collectives.ISend(ctx, g, make([]int, n), next)
		require.NoError(t, probeUntil(func() (bool, error) { return g.Probe(ctx, previous) }))
		from, waiting, err = g.ProbeAny(ctx)
		require.Equal(t, []any{previous, true, nil}, []any{from, waiting, err})
		waiting, err = g.Tag(0).Probe(ctx, previous)
		require.Equal(t, []any{false, nil}, []any{waiting, err})
		require.NoError(t, collectives.Recv(ctx, g, make([]int, n), previous))
		require.NoError(t, sending.Wait())
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	require.ErrorIs(t, errorOf(g.Probe(ended, previous)), context.Canceled)
}

func checkPeerThatCloses(t *testing.T, g *collectives.Group) {
	ctx, sub := t.Context(), subgroup(t, g, everyone(g)).Tag(1)
	if g.Rank() != 0 {
		require.NoError(t, collectives.Send(ctx, sub, []Rank{g.Rank()}, 0))
		require.NoError(t, sub.Close())
		return
	}
	for _, peer := range everyone(g)[1:] {
		require.ErrorIs(t, probeUntil(func() (bool, error) { return sub.Tag(2).Probe(ctx, peer) }), collectives.ErrPeerClosed)
		require.NoError(t, collectives.Recv(ctx, sub, []Rank{0}, peer), "what it sent before")
		for _, err := range []error{collectives.Recv(ctx, sub, []Rank{0}, peer), collectives.Send(ctx, sub, []Rank{0}, peer)} {
			require.ErrorIs(t, err, collectives.ErrPeerClosed)
			require.NotErrorIs(t, err, collectives.ErrBroken)
		}
	}
	if g.Size() > 1 {
		require.ErrorIs(t, errorOf(collectives.RecvAny(ctx, sub, []Rank{0})), collectives.ErrPeerClosed)
	}
}

// The ranks have never exchanged a message, so rank 0 has to ask to be told.
func TestProbingLoopLearnsThatAllHaveClosed(t *testing.T) {
	harness.Goroutines(t, make([]int, 8), func(t *testing.T, g *collectives.Group) {
		sub := subgroup(t, g, everyone(g))
		if g.Rank() == 0 {
			require.ErrorIs(t, probeUntil(func() (bool, error) {
				_, waiting, err := sub.ProbeAny(t.Context())
				return waiting, err
			}), collectives.ErrPeerClosed)
		}
		require.NoError(t, sub.Close())
		require.NoError(t, g.Barrier(t.Context()))
	})
}
