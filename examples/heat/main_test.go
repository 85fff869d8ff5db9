//go:build cgo && !nompi

package main

import (
	"fmt"
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
)

func TestDecaysAsTheoryPredicts(t *testing.T) {
	const steps = 60
	for _, tc := range []struct {
		tiles    string
		launcher testjob.Launcher
		n        int
	}{
		{"1 x 1", testjob.Direct{}, 37},
		{"2 x 2", testjob.MPI{Ranks: 4}, 37},
		{"3 x 2", testjob.MPI{Ranks: 6}, 4}, // some tiles are a single row
		{"3 x 2", testjob.Hosts{Ranks: []int{2, 1, 3}}, 37},
	} {
		t.Run(fmt.Sprintf("%T %s", tc.launcher, tc.tiles), func(t *testing.T) {
			job := testjob.Run(t, tc.launcher, testjob.Program{
				Path: testjob.Build(t, "."), Args: []string{"-n", strconv.Itoa(tc.n), "-steps", strconv.Itoa(steps)}})
			require.Zero(t, job.Status, job.Stderr)
			var time, norm, worst float64
			_, err := fmt.Sscanf(job.Stdout, tc.tiles+" tiles, time %g: norm %g, largest error %g", &time, &norm, &worst)
			require.NoError(t, err, job.Stdout)

			// The start is an eigenvector of the stencil, with norm 1/2.
			h := 1 / float64(tc.n+1)
			decay := 1 - 4*courant*(math.Pow(math.Sin(math.Pi*h/2), 2)+math.Pow(math.Sin(math.Pi*h), 2))
			require.InEpsilon(t, math.Pow(decay, steps)/2, norm, 1e-9)
			require.Less(t, worst, 2*h*h, "the scheme is of second order")
		})
	}
}

func TestRefusesMoreTilesThanPoints(t *testing.T) {
	job := testjob.Run(t, testjob.MPI{Ranks: 2}, testjob.Program{Path: testjob.Build(t, "."), Args: []string{"-n", "1"}})
	require.Equal(t, 1, job.Status)
	require.Contains(t, job.Stderr, "2 ranks need -n of at least 2")
}
