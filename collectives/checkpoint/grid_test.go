package checkpoint

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives/grid"
)

func TestGridArraysGoInDirectly(t *testing.T) {
	dir, shape := t.TempDir(), []int{4, 90}
	filled := func(r rank, dims []int, halo int) (a *grid.Array[int], blank []int) {
		ranks, err := grid.New(r.ctx, r.g, dims, []bool{false, false})
		require.NoError(r, err)
		a, err = grid.NewArray[int](r.ctx, ranks, shape, halo)
		require.NoError(r, err)
		a.Data, blank = slices.Repeat([]int{-1}, len(a.Data)), slices.Repeat([]int{-1}, len(a.Data))
		for i, at := range a.Cells() {
			a.Data[i] = 1000*at[0] + at[1]
		}
		return a, blank
	}
	inStore(t, dir, 4, func(r rank) {
		a, _ := filled(r, []int{2, 2}, 2)
		require.NoError(r, r.SaveSharded(r.ctx, 0, nil, FromGrid("u", a)))
		a.Data = a.Data[:1]
		assert.ErrorContains(r, r.SaveSharded(r.ctx, 0, nil, FromGrid("u", a)), "needs Data of")
		assert.ErrorContains(r, r.SaveSharded(r.ctx, 0, nil, FromGrid[int]("u", nil)), `array "u": the grid's array is nil`)
	})
	for halo, dims := range [][]int{{5, 1}, {1, 5}} { // in the first, a block is empty
		inStore(t, dir, 5, func(r rank) {
			a, blank := filled(r, dims, halo)
			shard, want := FromGrid("u", a), a.Data
			a.Data = blank
			_, err := r.LoadSharded(r.ctx, new(int), nil, shard)
			require.NoError(r, err)
			assert.Equal(r, want, a.Data)
		})
	}
}
