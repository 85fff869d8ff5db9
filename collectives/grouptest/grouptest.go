// Package grouptest runs a test on several ranks from plain go test, with no
// TestMain and no launcher on the command line.
//
//	func TestSum(t *testing.T) {
//		grouptest.Run(t, 3, func(t *testing.T, g *collectives.Group) {
//			sum := []int{int(g.Rank())}
//			require.NoError(t, collectives.AllReduce(t.Context(), g, sum, collectives.Sum))
//			require.Equal(t, 0+1+2, sum[0])
//		})
//	}
//
// The body runs once for each rank, as a subtest, with the group of all ranks.
// If it fails in one, the job ends promptly and the test fails with that rank's
// message. A job is stopped after two minutes, or after TUTTI_TEST_TIMEOUT,
// such as 10m.
package grouptest

import (
	"testing"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// Run runs the ranks as goroutines. It needs no MPI, starts in about a
// millisecond, and shows the race detector every buffer.
func Run(t *testing.T, ranks int, body func(t *testing.T, g *collectives.Group)) {
	t.Helper()
	harness.Goroutines(t, make([]int, max(ranks, 0)), marked(body))
}

// RunMPI runs the ranks as processes under the mpirun in PATH, or the one that
// the variable MPIRUN names. In a build without MPI it skips the test.
//
// Each rank is the test binary, run again for t alone, so the code of the test
// that precedes the call also runs in every rank. A launch takes about half a
// second: put many checks in one body.
func RunMPI(t *testing.T, ranks int, body func(t *testing.T, g *collectives.Group)) {
	t.Helper()
	testjob.NeedMPI(t)
	harness.Processes(t, testjob.MPI{Ranks: ranks}, marked(body), sharedDirs())
}

// RunTCP is [RunMPI] with processes that meet over loopback TCP, and no MPI.
func RunTCP(t *testing.T, ranks int, body func(t *testing.T, g *collectives.Group)) {
	t.Helper()
	harness.Processes(t, testjob.TCP{Ranks: ranks}, marked(body), sharedDirs())
}
