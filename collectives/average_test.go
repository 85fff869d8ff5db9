package collectives_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
)

func checkAverages(t *testing.T, g *collectives.Group) {
	for _, n := range []int{3, team.MinNative / 4} {
		checkAverage(t, g, n, func(sum float32, ranks Rank) float32 { return sum / float32(ranks) })
		checkAverage(t, g, n, func(sum float64, ranks Rank) float64 { return sum / float64(ranks) })
		checkAverage(t, g, n, func(sum complex64, ranks Rank) complex64 { return complex(real(sum)/float32(ranks), 0) })
	}
	require.ErrorContains(t, collectives.AllReduce(t.Context(), g, []int{1}, collectives.Avg), "Avg is not defined on int")
}

// Rank i has 2 to the power of i, so that sums are exact and quotients are not.
func checkAverage[T collectives.Number](t *testing.T, g *collectives.Group, n int, divide func(sum T, ranks Rank) T) {
	ctx, me, size := t.Context(), g.Rank(), g.Size()
	power := func(exponent Rank) T {
		v := T(1)
		for range exponent {
			v *= 2
		}
		return v
	}
	repeat := func(v T) []T { return slices.Repeat([]T{v}, n) }
	check := func(name string, want T, call func(buf []T) error) {
		buf := repeat(power(me))
		require.NoError(t, call(buf))
		require.True(t, slices.Equal(repeat(want), buf), "%s: %v, not %v", name, buf[0], want)
	}
	mean := divide(power(size)-1, size)
	check("AllReduce", mean, func(buf []T) error { return collectives.IAllReduce(ctx, g, buf, collectives.Avg).Wait() })
	check("Scan", divide(power(me+1)-1, me+1), func(buf []T) error { return collectives.Scan(ctx, g, buf, collectives.Avg) })
	check("ReduceScatter", mean, func(buf []T) error {
		return collectives.ReduceScatter(ctx, g, buf, slices.Repeat(buf, int(size)), collectives.Avg)
	})
	if me != size-1 {
		mean = power(me)
	}
	check("Reduce", mean, func(buf []T) error { return collectives.Reduce(ctx, g, buf, collectives.Avg, size-1) })
}
