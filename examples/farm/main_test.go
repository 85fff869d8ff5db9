//go:build cgo && !nompi

package main

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
)

// How the tasks split depends on the machine's load. Package mpi tests what it
// rests on: that rank 0 serves the counter while it computes.
func TestEveryTaskIsDoneOnce(t *testing.T) {
	for _, l := range []testjob.Launcher{testjob.Direct{}, testjob.MPI{Ranks: 3}} {
		t.Run(fmt.Sprintf("%T", l), func(t *testing.T) {
			job := testjob.Run(t, l, testjob.Program{Path: testjob.Build(t, "."), Args: []string{"-below", "1000000", "-tasks", "70"}})
			require.Zero(t, job.Status, job.Stderr)
			require.Contains(t, job.Stdout, "78498 primes below 1000000\n")

			shares, total := regexp.MustCompile(`did (\d+) tasks`).FindAllStringSubmatch(job.Stdout, -1), 0
			require.Len(t, shares, l.Size())
			for _, share := range shares {
				n, err := strconv.Atoi(share[1])
				require.NoError(t, err)
				total += n
			}
			require.Equal(t, 70, total)
		})
	}
}

func TestRefusesNoTasks(t *testing.T) {
	job := testjob.Run(t, testjob.Direct{}, testjob.Program{Path: testjob.Build(t, "."), Args: []string{"-tasks", "0"}})
	require.Equal(t, 1, job.Status)
	require.Contains(t, job.Stderr, "-tasks at least 1")
}
