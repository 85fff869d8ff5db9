package collectives_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/internal/testjob"
	"github.com/tutti-hpc/tutti/world"
)

// messageLengths, of int64, lie on both sides of the limit for eager messages.
var messageLengths = []int{0, 1, match.MaxEager / 8, match.MaxEager/8 + 1, 40_000}

func checkMessages(t *testing.T, g *collectives.Group) {
	inOrder(t, g, checkOrderAroundARing, checkMisfits, checkRecvAny, checkCancelledReceive,
		checkCancelledSends, checkUnclaimedMessages, checkValueMessages)
}

func neighbours(g *collectives.Group) (previous, next Rank) {
	return g.Rank().Shift(-1, g.Size()), g.Rank().Shift(1, g.Size())
}

func payload(n int, from Rank, serial int) []int64 {
	return integers[int64]().input(trial{Length: n}, from, Rank(serial))
}

func checkOrderAroundARing(t *testing.T, g *collectives.Group) {
	previous, next := neighbours(g)
	lengths := slices.Repeat(messageLengths, 3)
	sent := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < len(lengths) && err == nil; i++ {
			err = collectives.Send(t.Context(), g, payload(lengths[i], g.Rank(), i), next)
		}
		sent <- err
	}()
	var bufs [][]int64
	var requests []*collectives.Request
	for i, n := range lengths {
		bufs = append(bufs, make([]int64, n))
		requests = append(requests, collectives.IRecv(t.Context(), g, bufs[i], previous))
	}
	for i, r := range requests {
		require.NoError(t, r.Wait())
		requireSame(t, payload(lengths[i], previous, i), bufs[i], "a message in its turn")
	}
	require.NoError(t, <-sent)
}

func checkMisfits(t *testing.T, g *collectives.Group) {
	ctx := t.Context()
	previous, next := neighbours(g)
	for _, n := range messageLengths[1:] {
		var sends []*collectives.Request
		for i := range 4 {
			sends = append(sends, collectives.ISend(ctx, g, payload(n, g.Rank(), i), next))
		}
		buf := make([]int64, n+1)
		require.ErrorIs(t, collectives.Recv(ctx, g, buf[:n/2], previous), collectives.ErrMismatch)
		require.ErrorIs(t, collectives.Recv(ctx, g, buf, previous), collectives.ErrMismatch)
		err := collectives.Recv(ctx, g, make([]float64, n), previous)
		require.ErrorIs(t, err, collectives.ErrMismatch)
		require.Regexp(t, `rank \d sent \d+ int64, but rank \d expects \d+ float64`, err)
		requireSame(t, make([]int64, n+1), buf, "the buffer of a refused message")

		require.NoError(t, collectives.Recv(ctx, g, buf[:n], previous))
		requireSame(t, append(payload(n, previous, 3), 0), buf, "the next message")
		for _, r := range sends {
			require.NoError(t, r.Wait(), "only the receiver sees a mismatch")
		}
	}
}

func checkRecvAny(t *testing.T, g *collectives.Group) {
	const each = 4
	for _, n := range []int{1, 10_000} {
		var sends []*collectives.Request
		for i := range each {
			sends = append(sends, collectives.ISend(t.Context(), g, payload(n, g.Rank(), i), 0))
		}
		received := make([]int, g.Size())
		for i := 0; g.Rank() == 0 && i < each*len(received); i++ {
			buf := make([]int64, n)
			from, err := collectives.RecvAny(t.Context(), g, buf)
			require.NoError(t, err)
			requireSame(t, payload(n, from, received[from]), buf, "one sender's message")
			received[from]++
		}
		for _, r := range sends {
			require.NoError(t, r.Wait())
		}
		require.NoError(t, g.Barrier(t.Context()))
	}
}

func checkCancelledReceive(t *testing.T, g *collectives.Group) {
	previous, next := neighbours(g)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	abandoned := []int{0}
	pending := collectives.IRecv(ctx, g, abandoned, previous)
	from, err := collectives.RecvAny(ctx, g, abandoned)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.Equal(t, world.NoRank, from)
	require.ErrorIs(t, pending.Wait(), context.DeadlineExceeded)
	require.NoError(t, g.Barrier(t.Context()))

	send, got := collectives.ISend(t.Context(), g, []int{7}, next), []int{0}
	require.NoError(t, collectives.Recv(t.Context(), g, got, previous))
	require.NoError(t, send.Wait())
	require.Equal(t, []int{7, 0}, []int{got[0], abandoned[0]})
}

// checkCancelledSends races cancellation against the receiver's acceptance.
// Exactly the sends that succeed must arrive.
func checkCancelledSends(t *testing.T, g *collectives.Group) {
	if g.Size() < 2 || g.Rank() > 1 {
		return
	}
	buf := make([]int, match.MaxEager)
	var serials []int
	if g.Rank() == 0 {
		for buf[0] = 1; buf[0] < 40; buf[0]++ {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(buf[0]*buf[0])*time.Microsecond/4)
			if err := collectives.Send(ctx, g, buf, 1); err == nil {
				serials = append(serials, buf[0])
			} else {
				require.ErrorIs(t, err, context.DeadlineExceeded)
			}
			cancel()
		}
		require.NoError(t, collectives.Send(t.Context(), g, make([]int, len(buf)), 1))
		require.NoError(t, collectives.SendValue(t.Context(), g, serials, 1))
		return
	}
	for {
		require.NoError(t, collectives.Recv(t.Context(), g, buf, 0))
		if buf[0] == 0 {
			break
		}
		serials = append(serials, buf[0])
	}
	var succeeded []int
	require.NoError(t, collectives.RecvValue(t.Context(), g, &succeeded, 0))
	require.Equal(t, succeeded, serials)
}

func checkUnclaimedMessages(t *testing.T, g *collectives.Group) {
	ctx := t.Context()
	previous, next := neighbours(g)
	other := subgroup(t, g, everyone(g))
	const count, length = 40, 1000 // more than a receiver keeps
	var sends []*collectives.Request
	for i := range count {
		sends = append(sends, collectives.ISend(ctx, g, payload(length, g.Rank(), i), next))
	}
	integers[int]().try(t, g, trial{Operation: "AllReduce", Length: 20_000, Op: collectives.Sum})
	checkOrderAroundARing(t, other)
	if g.Size() > 1 {
		select {
		case <-sends[count-1].Done():
			t.Error("the receiver holds unclaimed messages without limit")
		default:
		}
	}
	require.NoError(t, g.Barrier(ctx))
	for i := range count {
		buf := make([]int64, length)
		require.NoError(t, collectives.Recv(ctx, g, buf, previous))
		requireSame(t, payload(length, previous, i), buf, "a message that had to wait")
	}
	for _, r := range sends {
		require.NoError(t, r.Wait())
	}
}

func checkValueMessages(t *testing.T, g *collectives.Group) {
	ctx := t.Context()
	previous, next := neighbours(g)
	large := settings{Name: "large", Weights: make([]float32, 30_000)}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		assert.NoError(t, collectives.SendValue(ctx, g, large, next))
		assert.NoError(t, collectives.SendValue(ctx, g, 3.5, next))
		assert.NoError(t, collectives.SendValue(ctx, g, 4, next))
	}()
	defer func() { <-sent }()

	var got settings
	require.NoError(t, collectives.RecvValue(ctx, g, &got, previous))
	require.Equal(t, large, got)
	n := 1
	require.ErrorIs(t, collectives.RecvValue(ctx, g, &n, previous), collectives.ErrMismatch)
	require.Equal(t, 1, n)
	from, err := collectives.RecvAnyValue(ctx, g, &n)
	require.NoError(t, err)
	require.Equal(t, previous, from)
	require.Equal(t, 4, n)
}

func TestRecvAnyTakesTheOldestOnAHost(t *testing.T) {
	harness.Processes(t, testjob.TCP{Ranks: 3}, func(t *testing.T, g *collectives.Group) {
		for range 200 {
			for _, sender := range []Rank{2, 1} {
				if g.Rank() == sender {
					require.NoError(t, collectives.Send(t.Context(), g, []int{}, 0))
				}
				require.NoError(t, g.Barrier(t.Context()))
			}
			for want := Rank(2); g.Rank() == 0 && want > 0; want-- {
				from, err := collectives.RecvAny(t.Context(), g, []int{})
				require.NoError(t, err)
				require.Equal(t, want, from)
			}
		}
	})
}
