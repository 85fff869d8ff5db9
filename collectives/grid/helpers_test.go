package grid_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grid"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
)

// onEachTransport also runs on goroutines, which the race detector sees.
func onEachTransport(t *testing.T, ranks int, body func(t *testing.T, g *collectives.Group)) {
	t.Run("in-process", func(t *testing.T) { grouptest.Run(t, ranks, body) })
	t.Run("MPI", func(t *testing.T) { grouptest.RunMPI(t, ranks, body) })
	t.Run("TCP", func(t *testing.T) { grouptest.RunTCP(t, ranks, body) })
}

func newGrid(t *testing.T, g *collectives.Group, dims []int, periodic []bool) *grid.Grid {
	t.Helper()
	ranks, err := grid.New(t.Context(), g, dims, periodic)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, ranks.Close()) })
	return ranks
}

// untouched is what halos start with.
const untouched = -1

// numbered returns an array whose cells count from 0 in C order.
func numbered[T int32 | float64](t *testing.T, ranks *grid.Grid, shape []int, halo int) *grid.Array[T] {
	t.Helper()
	a := blank[T](t, ranks, shape, halo)
	for i, at := range a.Cells() {
		a.Data[i] = T(number(at, shape))
	}
	return a
}

func blank[T int32 | float64](t *testing.T, ranks *grid.Grid, shape []int, halo int) *grid.Array[T] {
	t.Helper()
	a, err := grid.NewArray[T](t.Context(), ranks, shape, halo)
	require.NoError(t, err)
	a.Data = slices.Repeat([]T{untouched}, len(a.Data))
	return a
}

func number(at, shape []int) (n int) {
	for d := range shape {
		n = n*shape[d] + at[d]
	}
	return n
}

func errorOf[T any](_ T, err error) error { return err }
