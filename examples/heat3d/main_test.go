package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives/checkpoint"
	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/internal/npy"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// serial solves the same problem with no grid and no halo.
func serial(n, steps int) []float64 {
	now, next := make([]float64, n*n*n), make([]float64, n*n*n)
	for i := range now {
		now[i] = initial(i/n/n, i/n%n, i%n, n)
	}
	for range steps {
		for i := range now {
			at := func(dx, dy, dz int) float64 { return now[((i/n/n+dx+n)%n*n+(i/n+dy+n)%n)*n+(i+dz+n)%n] }
			next[i] = now[i] + courant*(at(-1, 0, 0)+at(1, 0, 0)+at(0, -1, 0)+at(0, 1, 0)+at(0, 0, -1)+at(0, 0, 1)-6*now[i])
		}
		now, next = next, now
	}
	return now
}

func TestAnyNumberOfRanksWritesTheSerialField(t *testing.T) {
	const n, steps = 23, 30
	program, want := testjob.Build(t, "."), serial(n, steps)
	var first []byte
	for _, ranks := range []int{1, 2, 8, 12} {
		path := filepath.Join(t.TempDir(), "heat.npy")
		job := testjob.Run(t, testjob.Any(ranks), testjob.Program{Path: program, Args: []string{"-n", fmt.Sprint(n), "-steps", fmt.Sprint(steps), "-o", path}})
		require.Zero(t, job.Status, job.Stderr)
		file, err := os.ReadFile(path)
		require.NoError(t, err)
		if first == nil {
			first = file
			h, start, err := npy.Decode(bytes.NewReader(file))
			require.NoError(t, err)
			require.Equal(t, []int{n, n, n}, h.Shape)
			require.InEpsilonSlice(t, want, elem.As[float64](file[start:]), 1e-13)
		}
		require.True(t, bytes.Equal(first, file), "%d ranks write other bytes than one", ranks)
	}
}

func TestResumingOnOtherRanksWritesTheSameBytes(t *testing.T) {
	dir := t.TempDir()
	run := func(ranks, steps int, args ...string) []byte {
		path := filepath.Join(dir, "heat.npy")
		args = append(args, "-n", "23", "-steps", fmt.Sprint(steps), "-o", path)
		job := testjob.Run(t, testjob.Any(ranks), testjob.Program{Path: testjob.Build(t, "."), Args: args})
		require.Zero(t, job.Status, job.Stderr)
		file, err := os.ReadFile(path)
		require.NoError(t, err)
		return file
	}
	saved := filepath.Join(dir, "saved")
	run(8, 17, "-checkpoint", saved)
	resumed := run(3, 30, "-checkpoint", saved)
	require.True(t, bytes.Equal(run(1, 30), resumed))

	// With no step left to take, the field can only have come from the checkpoint.
	require.True(t, bytes.Equal(resumed, run(2, 30, "-checkpoint", saved)))
	versions, err := checkpoint.Inspect(saved)
	require.NoError(t, err)
	var exported bytes.Buffer
	last := versions[len(versions)-1]
	require.EqualValues(t, 2, last.Number)
	require.NoError(t, last.WriteNPY(t.Context(), &exported, "temperature"))
	require.True(t, bytes.Equal(resumed, exported.Bytes()))
}
