package grid_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grid"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// manyUpdates changes every cell at each step, and now and then updates the wrong array.
func manyUpdates(sharedFaces int) harness.Body {
	return func(t *testing.T, g *collectives.Group) {
		ctx, ranks, shape := t.Context(), newGrid(t, g, []int{0, 1}, []bool{true, false}), []int{4, 3000}
		u, other := blank[float64](t, ranks, shape, 1), blank[float64](t, ranks, shape, 1)
		require.Equal(t, sharedFaces, grid.SharedFaces(u))
		row, stride := u.Start()[0], u.Strides()[0]
		for step := range 300 {
			for i := range u.Cells() {
				u.Data[i] = float64(4*step + row)
			}
			if step%7 == 3 {
				err := []*grid.Array[float64]{other, u, u, u}[row].UpdateHalo(ctx, grid.Faces)
				require.Equal(t, row == 2, err == nil, err)
			}
			require.NoError(t, u.UpdateHalo(ctx, grid.Faces))
			for i := range u.Cells() {
				if int(u.Data[i-stride]) != 4*step+(row+3)%4 || int(u.Data[i+stride]) != 4*step+(row+1)%4 {
					t.Fatalf("step %d: row %d lies between %v and %v", step, row, u.Data[i-stride], u.Data[i+stride])
				}
			}
		}
	}
}

func TestFacesInSharedMemoryAndWithout(t *testing.T) {
	harness.Goroutines(t, []int{0, 0, 1, 1}, manyUpdates(1))
	harness.Processes(t, testjob.Any(4), manyUpdates(2))
	harness.Processes(t, testjob.Any(4), manyUpdates(0), "TUTTI_SHM=off")
}

func TestSharedMemoryGoesWithItsArray(t *testing.T) {
	harness.Processes(t, testjob.TCP{Ranks: 2}, func(t *testing.T, g *collectives.Group) {
		ranks := newGrid(t, g, []int{0, 1}, nil)
		for range 20 {
			require.Equal(t, 1, grid.SharedFaces(blank[float64](t, ranks, []int{2, 1000}, 1)))
		}
		for grid.Regions() > 0 { // or the job passes its deadline
			runtime.GC()
		}
	})
}
