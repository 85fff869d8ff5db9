package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
)

// launchers gains MPI in a build that has it.
var launchers = []testjob.Launcher{testjob.TCP{Ranks: 2}, testjob.TCP{Ranks: 5}}

func TestCountsThePrimes(t *testing.T) {
	for _, launcher := range launchers {
		for below, want := range map[string]string{
			"1000000": "78498 primes below 1000000, the largest 999983\n",
			"101":     "25 primes below 101, the largest 97\n", // fewer tasks than workers
		} {
			job := testjob.Run(t, launcher, testjob.Program{Path: testjob.Build(t, "."), Args: []string{"-below", below}})
			require.Zero(t, job.Status, job.Stderr)
			require.Equal(t, want, job.Stdout)
		}
	}
}

func TestRefusesToRunAlone(t *testing.T) {
	job := testjob.Run(t, testjob.Direct{}, testjob.Program{Path: testjob.Build(t, ".")})
	require.Equal(t, 1, job.Status)
	require.Contains(t, job.Stderr, "start 2 ranks or more")
}
