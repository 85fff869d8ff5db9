package main

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

func TestRunsJoinToTheSerialSort(t *testing.T) {
	check := func(t *testing.T, g *collectives.Group) {
		for _, c := range []struct{ keys, distinct int }{{0, 1}, {1, 9}, {5000, 3}, {20_000, 1 << 30}} {
			keysOf := func(rank collectives.Rank) []uint32 {
				random := rand.New(rand.NewPCG(7, uint64(rank)))
				keys := make([]uint32, c.keys*int(rank%3))
				for i := range keys {
					keys[i] = uint32(random.IntN(c.distinct))
				}
				return keys
			}
			var want []uint32
			for rank := range g.Size() {
				want = append(want, keysOf(rank)...)
			}
			slices.Sort(want)

			run, err := sampleSort(t.Context(), g, keysOf(g.Rank()))
			require.NoError(t, err)
			runs, err := collectives.AllGatherV(t.Context(), g, run)
			require.NoError(t, err)
			require.True(t, slices.Equal(want, slices.Concat(runs...)), "%+v", c)
			if c.distinct > c.keys*int(g.Size()) && c.keys > samples {
				require.InEpsilon(t, len(want)/int(g.Size()), len(run), 0.25, "runs are about even")
			}
		}
	}
	grouptest.Run(t, 5, check)
	grouptest.RunMPI(t, 3, check)
}

func TestProgram(t *testing.T) {
	result := testjob.Run(t, testjob.Any(2), testjob.Program{Path: testjob.Build(t, "."), Args: []string{"-n", "1000"}})
	require.Zero(t, result.Status, result.Stderr)
	require.Regexp(t, `^rank 0: \d+ keys from \d+ to \d+\nrank 1: \d+ keys`, result.Stdout)
}
