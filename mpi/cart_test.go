//go:build cgo && !nompi

package mpi_test

import (
	"math"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/internal/plainc"
)

func checkGrids(t *testing.T, c *mpi.Comm) {
	dims := []int{0, 0, 1}
	require.NoError(t, mpi.DimsCreate(c.Size(), dims))
	require.Equal(t, map[mpi.Rank][]int{
		1: {1, 1, 1}, 2: {2, 1, 1}, 3: {3, 1, 1}, 5: {5, 1, 1}, 6: {3, 2, 1}, 8: {4, 2, 1},
	}[c.Size()], dims)

	grid := must(c.CreateCart(dims, []bool{true, false, true}))
	row, column := int(c.Rank())/dims[1], int(c.Rank())%dims[1]
	require.Equal(t, dims, grid.Dims())
	require.Equal(t, []int{row, column, 0}, grid.Coords())
	require.Equal(t, []int{dims[0] - 1, dims[1] - 1, 0}, must(grid.CoordsOf(c.Size()-1)))
	require.Equal(t, c.Rank(), must(grid.RankAt(row-dims[0], column, 7)))
	require.Equal(t, mpi.ProcNull, must(grid.RankAt(row, -1, 0)))
	checkShifts(t, grid)

	columns := must(grid.Sub([]bool{true, false, false}))
	require.Equal(t, dims[:1], columns.Dims())
	require.Equal(t, []bool{true}, columns.Periodic())
	require.Equal(t, tabulate(dims[0], func(i int) mpi.Rank { return mpi.Rank(i*dims[1] + column) }),
		membersOf(columns.Comm, c))
	checkShifts(t, columns)
	require.NoError(t, columns.Free())

	from, to, err := grid.Shift(1, math.MinInt)
	require.NoError(t, err)
	require.Equal(t, []mpi.Rank{mpi.ProcNull, mpi.ProcNull}, []mpi.Rank{from, to})
	require.NoError(t, grid.Free())

	single := must(c.CreateCart([]int{1}, nil))
	require.Equal(t, c.Rank() == 0, single != nil)
	require.NoError(t, single.Free())
}

// checkShifts compares Shift with MPI's own answer.
func checkShifts(t *testing.T, grid *mpi.Cart) {
	toRank := func(r int) mpi.Rank {
		if r < 0 {
			return mpi.ProcNull
		}
		return mpi.Rank(r)
	}
	for dim := range grid.Dims() {
		for steps := -5; steps <= 5; steps++ {
			from, to, err := grid.Shift(dim, steps)
			require.NoError(t, err)
			wantFrom, wantTo := plainc.CartShift(must(grid.Handle()), dim, steps)
			require.Equal(t, []mpi.Rank{toRank(wantFrom), toRank(wantTo)}, []mpi.Rank{from, to}, "%d along %d", steps, dim)
		}
	}
}

func checkPointGrids(t *testing.T, c *mpi.Comm) {
	require.NoError(t, mpi.DimsCreate(1, nil))
	require.Nil(t, must(c.CreateGroup(nil)))

	point := must(c.CreateCart(nil, nil))
	require.Equal(t, c.Rank() == 0, point != nil)
	line := must(c.CreateCart([]int{int(c.Size())}, nil))
	own := must(line.Sub([]bool{false}))
	for _, grid := range []*mpi.Cart{point, own, must(own.Sub(nil))} {
		if grid == point && c.Rank() != 0 {
			continue
		}
		require.Equal(t, mpi.Rank(1), grid.Size())
		require.Empty(t, grid.Dims())
		require.Empty(t, grid.Coords())
		require.Equal(t, mpi.Rank(0), must(grid.RankAt()))
		require.NoError(t, mpi.NeighborAlltoall[int](grid.Comm, nil, nil))
		require.NoError(t, grid.Free())
	}
	require.NoError(t, line.Free())
}

// By reflection, so that a method added to Comm is tried too.
func TestNoMethodOfANilCartPanics(t *testing.T) {
	for method, call := range reflect.ValueOf((*mpi.Cart)(nil)).Methods() {
		var args []reflect.Value
		for in := range call.Type().Ins() {
			if !call.Type().IsVariadic() {
				args = append(args, reflect.Zero(in))
			}
		}
		var results []reflect.Value
		require.NotPanics(t, func() { results = call.Call(args) }, method.Name)
		if last := results[len(results)-1]; last.Type() == reflect.TypeFor[error]() && method.Name != "Free" {
			err, _ := last.Interface().(error)
			refused(t, err, mpi.ErrComm, "nil")
		}
	}
}
