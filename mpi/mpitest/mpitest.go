//go:build cgo && !nompi

// Package mpitest runs tests on real MPI ranks from plain go test, with no
// TestMain and no mpirun on the command line.
//
// It finds mpirun in PATH, unless the variable MPIRUN names another. A job is
// stopped after two minutes, or after TUTTI_TEST_TIMEOUT, such as 10m.
package mpitest

import (
	"testing"

	"github.com/tutti-hpc/tutti/internal/testjob"
	"github.com/tutti-hpc/tutti/mpi"
)

// Run calls body in each of the given number of MPI processes, with the
// communicator of them all. If it fails in one, the job ends promptly and t
// fails with that rank's output.
//
// Each rank is the test binary, run again for t alone, so the code of the test
// that precedes Run also runs in every rank. A launch takes about half a
// second: put many checks, or subtests, in one body.
func Run(t *testing.T, ranks int, body func(t *testing.T, comm *mpi.Comm)) {
	t.Helper()
	testjob.InRanks(t, testjob.MPI{Ranks: ranks}, func(t *testing.T) {
		if err := mpi.Init(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if t.Failed() || !mpi.Initialized() {
				return // Finalize would wait for ranks that are waiting for this one
			}
			if err := mpi.Finalize(); err != nil {
				t.Error(err)
			}
		})
		comm, err := mpi.World()
		if err != nil {
			t.Fatal(err)
		}
		body(t, comm)
	})
}
