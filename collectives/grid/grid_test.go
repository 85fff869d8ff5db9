package grid_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grid"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
)

func TestChosenSizesAreAlike(t *testing.T) {
	for _, c := range []struct {
		ranks      int
		dims, want []int
	}{
		{1, []int{0, 0}, []int{1, 1}}, {7, []int{0, 0}, []int{7, 1}}, {12, []int{0, 0, 0}, []int{3, 2, 2}},
		{72, []int{0, 0}, []int{9, 8}}, {12, []int{0, 3, 0}, []int{2, 3, 2}}, {10_000, []int{0, 0, 0}, []int{25, 20, 20}},
		{6, []int{0, 4}, nil}, {6, []int{2, 2}, nil}, {6, []int{3, 1}, nil}, {6, []int{-2, -3}, nil}, {1, nil, nil},
	} {
		got, err := grid.ChooseDims(c.dims, c.ranks)
		if c.want == nil {
			require.Error(t, err, "%+v", c)
		} else {
			require.Equal(t, []any{c.want, nil}, []any{got, err})
		}
	}
}

func TestNeighborsRowsAndColumns(t *testing.T) {
	onEachTransport(t, 6, func(t *testing.T, g *collectives.Group) {
		ranks, me := newGrid(t, g, []int{2, 0}, []bool{false, true}), g.Rank()
		require.Equal(t, [][]int{{2, 3}, {int(me) / 3, int(me) % 3}}, [][]int{ranks.Dims(), ranks.Coords()})
		left, ok := ranks.Neighbor(0, -4)
		require.Equal(t, []any{me/3*3 + (me+2)%3, true}, []any{left, ok})
		below, ok := ranks.Neighbor(1, 0)
		require.Equal(t, me < 3, ok)
		require.Equal(t, ok, below == me+3)
		require.PanicsWithValue(t, "grid: Neighbor: 1 coordinates for 2 dimensions", func() { ranks.Neighbor(1) })

		for dim, want := range [][]collectives.Rank{{me % 3, me%3 + 3}, {me / 3 * 3, me/3*3 + 1, me/3*3 + 2}} {
			line, err := ranks.Along(t.Context(), dim)
			require.NoError(t, err)
			got := make([]collectives.Rank, line.Size())
			require.NoError(t, collectives.AllGather(t.Context(), line, got, []collectives.Rank{me}))
			require.Equal(t, want, got)
		}
		require.ErrorContains(t, errorOf(ranks.Along(t.Context(), 2)), "has no dimension 2")
		require.ErrorIs(t, errorOf(ranks.Along(t.Context(), int(me)/5)), collectives.ErrMismatch)
	})
}

func TestRanksThatDifferAreTold(t *testing.T) {
	grouptest.Run(t, 4, func(t *testing.T, g *collectives.Group) {
		ctx, odd := t.Context(), int(g.Rank())/3
		ranks := newGrid(t, g, []int{0, 0}, []bool{false, true})
		ofAnotherType := func() error {
			if odd == 1 {
				return errorOf(grid.NewArray[int64](ctx, ranks, []int{8, 8}, 1))
			}
			return errorOf(grid.NewArray[float64](ctx, ranks, []int{8, 8}, 1))
		}
		for says, err := range map[string]error{
			"a grid of [4 1] ranks":  errorOf(grid.New(ctx, g, []int{0, odd}, nil)),
			"periodic [true]":        errorOf(grid.New(ctx, g, []int{0}, []bool{odd == 1})),
			"an array of [8 9]":      errorOf(grid.NewArray[float64](ctx, ranks, []int{8, 8 + odd}, 1)),
			"with a halo of 2":       errorOf(grid.NewArray[float64](ctx, ranks, []int{8, 8}, 1+odd)),
			"[8 8] int64 with a hal": ofAnotherType(),
		} {
			require.ErrorIs(t, err, collectives.ErrMismatch)
			require.Regexp(t, "rank 3 called", err)
			require.ErrorContains(t, err, says)
		}
		for says, err := range map[string]error{
			"4 ranks do not make a grid of [3 0]": errorOf(grid.New(ctx, g, []int{3, 0}, nil)),
			"periodic has 1":                      errorOf(grid.New(ctx, g, []int{0, 0}, []bool{true})),
			"thinner than the halo of 2: along dimension 1, 3 cells on 2": errorOf(grid.NewArray[int](ctx, ranks, []int{4, 3}, 2)),
			"does not have the grid's 2 dimensions":                       errorOf(grid.NewArray[int](ctx, ranks, nil, 0)),
			"is negative":                                                 errorOf(grid.NewArray[int](ctx, ranks, []int{4, 4}, -1)),
			"is too large":                                                errorOf(grid.NewArray[int](ctx, ranks, []int{math.MaxInt, 4}, 1)),
			"holds a pointer":                                             errorOf(grid.NewArray[string](ctx, ranks, []int{4, 4}, 1)),
		} {
			require.ErrorContains(t, err, says)
		}
		require.NoError(t, numbered[int32](t, ranks, []int{4, 4}, 2).UpdateHalo(ctx, grid.Corners))
	})
}

func TestUnevenBlocksAndTheirViews(t *testing.T) {
	grouptest.Run(t, 3, func(t *testing.T, g *collectives.Group) {
		ranks, me := newGrid(t, g, []int{0, 1}, nil), g.Rank()
		a := numbered[float64](t, ranks, []int{7, 2}, 2)
		start, rows := []int{0, 3, 5}[me], []int{3, 2, 2}[me]
		require.Equal(t, [][]int{{7, 2}, {start, 0}, {rows, 2}, {6, 1}}, [][]int{a.Shape(), a.Start(), a.Size(), a.Strides()})
		require.Equal(t, []int{0, len(a.Data) - 1}, []int{a.Index(-2, -2), a.Index(rows+1, 3)})
		require.Panics(t, func() { a.Index(0, 4) })

		m, err := grid.Dense(a)
		require.NoError(t, err)
		want := mat.NewDense(rows, 2, nil)
		want.Apply(func(i, j int, _ float64) float64 { return float64(2*(start+i) + j) }, want)
		require.True(t, mat.Equal(want, m))
		m.Set(1, 1, 99)
		require.EqualValues(t, 99, a.Data[a.Index(1, 1)])

		m, err = grid.Dense(numbered[float64](t, ranks, []int{2, 2}, 0))
		require.NoError(t, err)
		require.Equal(t, me == 2, m.IsEmpty())
	})
}

func TestRedistribute(t *testing.T) {
	onEachTransport(t, 6, func(t *testing.T, g *collectives.Group) {
		ctx := t.Context()
		dup, err := g.Dup(ctx)
		require.NoError(t, err)
		for _, shape := range [][]int{{13, 14, 95}, {2, 1, 5}, {0, 3, 3}} {
			halo := shape[0] / 13
			src := numbered[int32](t, newGrid(t, g, []int{0, 0, 0}, nil), shape, halo)
			for _, dims := range [][]int{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}, {6, 1, 1}, {1, 1, 6}} {
				ranks := newGrid(t, dup, dims, nil)
				dst := blank[int32](t, ranks, shape, 2*halo)
				require.NoError(t, grid.Redistribute(ctx, dst, src))
				require.Equal(t, numbered[int32](t, ranks, shape, 2*halo).Data, dst.Data, "%v on %v", shape, dims)
				src = dst
			}
		}

		ranks := newGrid(t, g, []int{0}, nil)
		a, b := blank[int32](t, ranks, []int{6}, 0), blank[int32](t, ranks, []int{6}, 0)
		require.ErrorContains(t, grid.Redistribute(ctx, a, blank[int32](t, ranks, []int{7}, 0)), "dst has the shape [6], but src [7]")
		reversed, err := g.Split(ctx, 0, -int(g.Rank()))
		require.NoError(t, err)
		require.ErrorContains(t, grid.Redistribute(ctx, blank[int32](t, newGrid(t, reversed, []int{0}, nil), []int{6}, 0), a), "not of the same ranks")
		if g.Rank() == 1 {
			a, b = b, a
		}
		require.ErrorIs(t, grid.Redistribute(ctx, a, b), collectives.ErrMismatch)
	})
}
