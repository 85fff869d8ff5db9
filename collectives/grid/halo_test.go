package grid_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grid"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
)

// updated returns what Data of a numbered array must be after an update.
func updated[T int32 | float64](a *grid.Array[T], periodic []bool, halo int, s grid.Stencil) []T {
	want, shape, start, size, strides := make([]T, len(a.Data)), a.Shape(), a.Start(), a.Size(), a.Strides()
	at := make([]int, len(shape))
	for i := range want {
		outside, exists := 0, true
		for d := range at {
			local := i/strides[d]%(size[d]+2*halo) - halo
			if local < 0 || local >= size[d] {
				outside++
			}
			if at[d] = start[d] + local; periodic[d] {
				at[d] = (at[d] + shape[d]) % shape[d]
			}
			exists = exists && 0 <= at[d] && at[d] < shape[d]
		}
		if want[i] = untouched; exists && (outside < 2 || s == grid.Corners) {
			want[i] = T(number(at, shape))
		}
	}
	return want
}

func checkRandomHalos(t *testing.T, g *collectives.Group) {
	random := rand.New(rand.NewPCG(uint64(g.Size()), 0))
	for range 40 {
		dims, halo := slices.Repeat([]int{1}, 1+random.IntN(4)), random.IntN(4)
		for rest, factor := int(g.Size()), 2; rest > 1; {
			if rest%factor != 0 {
				factor++
				continue
			}
			dims[random.IntN(len(dims))] *= factor
			rest /= factor
		}
		var shape []int
		var periodic []bool
		for _, size := range dims {
			shape, periodic = append(shape, max(size*halo+random.IntN(6), 1)), append(periodic, random.IntN(3) > 0)
		}
		ranks := newGrid(t, g, dims, periodic)
		for _, s := range []grid.Stencil{grid.Faces, grid.Corners} {
			a := numbered[int32](t, ranks, shape, halo)
			require.NoError(t, a.UpdateHalo(t.Context(), s))
			require.Equal(t, updated(a, periodic, halo, s), a.Data, "%v of %d: %v on %v, periodic %v", s, halo, shape, dims, periodic)
		}
	}
}

// The faces are too large to be eager.
func checkOverlap(t *testing.T, g *collectives.Group) {
	periodic, shape := []bool{true, true, true}, []int{9, 120, 130}
	ranks := newGrid(t, g, []int{0, 0, 0}, periodic)
	u, v := numbered[float64](t, ranks, shape, 1), numbered[int32](t, ranks, shape, 2)
	want := updated(u, periodic, 1, grid.Corners)
	require.NoError(t, u.StartHalo(t.Context(), grid.Corners))
	require.NoError(t, v.StartHalo(t.Context(), grid.Faces))
	require.ErrorContains(t, u.StartHalo(t.Context(), grid.Faces), "has not been waited for")
	for i := range u.Cells() {
		u.Data[i], want[i] = 0, 0
	}
	require.NoError(t, g.Barrier(t.Context()))
	require.EqualValues(t, untouched, u.Data[u.Index(-1, 0, 0)])
	require.NoError(t, v.WaitHalo())
	require.NoError(t, u.WaitHalo())
	require.ErrorContains(t, u.WaitHalo(), "no update")
	require.True(t, slices.Equal(want, u.Data), "the halo has the cells as they were at the start")
	require.True(t, slices.Equal(updated(v, periodic, 2, grid.Faces), v.Data))
}

func TestHalos(t *testing.T) {
	both := func(t *testing.T, g *collectives.Group) {
		checkRandomHalos(t, g)
		checkOverlap(t, g)
	}
	for _, ranks := range []int{1, 3, 8, 12} {
		t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) { grouptest.Run(t, ranks, both) })
	}
	onEachTransport(t, 2, both)
	onEachTransport(t, 4, both)
}

func TestNeighborsOfAMistakenRankAreTold(t *testing.T) {
	onEachTransport(t, 9, func(t *testing.T, g *collectives.Group) {
		ctx, periodic, shape := t.Context(), []bool{false, false}, []int{9, 9}
		ranks := newGrid(t, g, []int{3, 3}, periodic)
		u, twin, wider := numbered[int32](t, ranks, shape, 1), numbered[int32](t, ranks, shape, 1), numbered[float64](t, ranks, shape, 3)
		for _, c := range []struct {
			mistake func() error
			says    string
		}{
			{func() error { return twin.UpdateHalo(ctx, grid.Corners) }, "rank 0, updates array 2 with Corners"},
			{func() error { return u.UpdateHalo(ctx, grid.Faces) }, "rank 0, updates array 1 with Faces"},
			{func() error { return wider.UpdateHalo(ctx, grid.Corners) }, "rank 0, updates another array"},
			{func() error { return u.StartHalo(ctx, 0) }, "rank 0, has failed"},
			{func() error {
				defer func(data []int32) { u.Data = data }(u.Data)
				u.Data = nil
				return u.UpdateHalo(ctx, grid.Corners)
			}, "rank 0, has failed"},
		} {
			if g.Rank() == 0 {
				require.Error(t, c.mistake())
			} else {
				switch err := u.UpdateHalo(ctx, grid.Corners); g.Rank() {
				case 1, 3:
					require.ErrorContains(t, err, c.says)
					fallthrough
				case 2, 4: // whose corners would have come through those
					require.ErrorIs(t, err, collectives.ErrMismatch)
				default:
					require.NoError(t, err)
				}
			}
			require.NoError(t, u.UpdateHalo(ctx, grid.Corners))
			require.Equal(t, updated(u, periodic, 1, grid.Corners), u.Data)
		}
	})
}

func TestRankThatGivesUpLeavesNobodyWaiting(t *testing.T) {
	onEachTransport(t, 5, func(t *testing.T, g *collectives.Group) {
		u := numbered[int32](t, newGrid(t, g, []int{0}, nil), []int{10}, 1)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		var err error
		if g.Rank() == 0 {
			err = u.UpdateHalo(ctx, grid.Faces)
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		require.NoError(t, g.Barrier(t.Context()))
		for err == nil {
			err = u.UpdateHalo(t.Context(), grid.Faces)
		}
		require.ErrorIs(t, err, collectives.ErrBroken)
		require.ErrorIs(t, u.UpdateHalo(t.Context(), grid.Faces), collectives.ErrBroken)
		require.NoError(t, g.Barrier(t.Context()))
	})
}

func TestHaloUpdateAllocatesNothing(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes pools drop things")
	}
	grouptest.RunTCP(t, 2, func(t *testing.T, g *collectives.Group) {
		ranks := newGrid(t, g, []int{1, 0, 1}, []bool{true, true, true})
		for _, n := range []int{8, 64} {
			u := numbered[float64](t, ranks, []int{n, 2 * n, n}, 1)
			runtime.GC() // now, or it would empty the pools
			// Ten updates in a run, since the average is rounded down.
			require.Zero(t, testing.AllocsPerRun(30, func() {
				for range 10 {
					if err := u.UpdateHalo(t.Context(), grid.Corners); err != nil {
						t.Error(err)
					}
				}
			}))
			require.NoError(t, g.Barrier(t.Context()), "or what one rank does next would count in the other's last run")
		}
	})
}

// Under -race, the runtime checks that a pointer to a cell stays within its allocation.
func TestCellsOfSeveralValues(t *testing.T) {
	grouptest.Run(t, 2, func(t *testing.T, g *collectives.Group) {
		u, err := grid.NewArray[[19]float64](t.Context(), newGrid(t, g, []int{0}, []bool{true}), []int{2}, 1)
		require.NoError(t, err)
		u.Data[u.Index(0)][18] = float64(1 + g.Rank())
		require.NoError(t, u.UpdateHalo(t.Context(), grid.Corners))
		require.EqualValues(t, 2-g.Rank(), u.Data[u.Index(-1)][18])
	})
}
