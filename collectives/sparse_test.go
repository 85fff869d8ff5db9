package collectives_test

import (
	"context"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/world"
)

func checkSparse(t *testing.T, g *collectives.Group) {
	inOrder(t, g, checkSparseRounds, checkSparseMistakes)
}

// Nothing keeps the rounds apart but the call itself.
func checkSparseRounds(t *testing.T, g *collectives.Group) {
	for round := range 30 {
		out, want := map[Rank][]int64{}, map[Rank][]int64{}
		random := rand.New(rand.NewPCG(uint64(round), 0))
		for range random.IntN(2 * int(g.Size())) {
			from, to, n := Rank(random.Uint32())%g.Size(), Rank(random.Uint32())%g.Size(), messageLengths[random.IntN(len(messageLengths))]
			if from == g.Rank() {
				out[to] = payload(n, from, round)
			}
			if to == g.Rank() {
				want[from] = payload(n, from, round)
			}
		}
		in, err := collectives.ExchangeSparse(t.Context(), g, out)
		require.NoError(t, err)
		require.Len(t, in, len(want))
		for from, part := range want {
			require.Contains(t, in, from)
			requireSame(t, part, in[from], "a part")
		}
	}
}

func checkSparseMistakes(t *testing.T, g *collectives.Group) {
	ctx := t.Context()
	require.ErrorContains(t, errorOf(collectives.ExchangeSparse(ctx, g, map[Rank][]string{})), "holds a pointer")
	out := map[Rank][]int{0: {1}}
	if g.Rank() == 0 {
		out[world.NoRank] = nil
	}
	require.ErrorContains(t, errorOf(collectives.ExchangeSparse(ctx, g, out)), "receiver is NoRank")
	if g.Size() > 1 {
		err := errorOf(collectives.ExchangeSparse[int](ctx, g, nil))
		require.NoError(t, err)
		if g.Rank() == 0 {
			err = errorOf(collectives.ExchangeSparse[float64](ctx, g, nil))
		} else {
			err = errorOf(collectives.ExchangeSparse(ctx, g, out))
		}
		require.ErrorIs(t, err, collectives.ErrMismatch)
		require.ErrorContains(t, err, "rank 0 called ExchangeSparse of float64")
	}
	in, err := collectives.ExchangeSparse[int](ctx, g, nil)
	require.NoError(t, err)
	require.Empty(t, in, "a refused call leaves nothing behind")
}

// Ranks 0 and 3 never talk in a barrier, so it can overtake their part.
func TestSparsePartOnASlowLinkIsNotMissed(t *testing.T) {
	harness.Goroutines(t, []int{0, 1, 2, 3}, func(t *testing.T, g *collectives.Group) {
		in, err := collectives.ExchangeSparse(t.Context(), g, map[Rank][]Rank{3 - g.Rank(): {g.Rank()}})
		require.NoError(t, err)
		require.Equal(t, map[Rank][]Rank{3 - g.Rank(): {3 - g.Rank()}}, in)
	}, lagging(map[Rank]map[Rank]time.Duration{0: {3: 100 * time.Millisecond}}))
}

func TestSparseCostFollowsThePartsAndLogP(t *testing.T) {
	const ranks = 256
	sent := make([]atomic.Int64, ranks)
	harness.Goroutines(t, hostsOf(ranks, 1), func(t *testing.T, g *collectives.Group) {
		me, before := g.Rank(), sent[g.Rank()].Load()
		in, err := collectives.ExchangeSparse(t.Context(), g, map[Rank][]int{me.Shift(7, ranks): {1}, me.Shift(100, ranks): {2}})
		require.NoError(t, err)
		require.Equal(t, map[Rank][]int{me.Shift(-7, ranks): {1}, me.Shift(-100, ranks): {2}}, in)
		require.EqualValues(t, 2+2*bits.Len(ranks-1), sent[me].Load()-before)
	}, counting(sent))
}

func TestSparseNamesALateRank(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		harness.InBubble(t, make([]int, 3), func(t *testing.T, g *collectives.Group) {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			if sub := subgroup(t, g, everyone(g)); g.Rank() != 2 {
				require.ErrorContains(t, errorOf(collectives.ExchangeSparse(ctx, sub, map[Rank][]int{2: {1}})), "rank 2 did not arrive")
			}
			require.NoError(t, g.Barrier(t.Context()))
		})
	})
}
