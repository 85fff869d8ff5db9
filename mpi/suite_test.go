//go:build cgo && !nompi

package mpi_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/mpitest"
)

// checks hold on any number of ranks. They share a launch, since those are slow.
var checks = []struct {
	name string
	run  func(t *testing.T, c *mpi.Comm)
}{
	{"every op on every type", checkOps},
	{"reductions", checkReductions},
	{"locations", checkLocations},
	{"even collectives", checkEvenCollectives},
	{"uneven collectives", checkUnevenCollectives},
	{"the offset in Allgatherv", checkAllgathervOffset},
	{"nonblocking scans", checkNonblockingScans},
	{"barrier", checkBarrier},
	{"messages", checkMessages},
	{"wrong sizes", checkWrongSizes},
	{"probes", checkProbes},
	{"null peer", checkProcNull},
	{"synchronous send", checkSsend},
	{"receivers that compete", checkCompetingReceivers},
	{"requests", checkRequests},
	{"a collective outlives Free", checkCollectiveOutlivesFree},
	{"cancel", checkCancel},
	{"split", checkSplit},
	{"groups", checkGroups},
	{"groups beside messages", checkGroupsBesideMessages},
	{"groups at once", checkGroupsAtOnce},
	{"goroutines", checkGoroutines},
	{"grids", checkGrids},
	{"grids of no dimensions", checkPointGrids},
	{"C in the process", checkHandles},
}

func runChecks(t *testing.T, world *mpi.Comm) {
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) {
			c := must(world.Dup())
			check.run(t, c)
			require.NoError(t, c.Free())
		})
	}
}

func TestOneHost(t *testing.T) {
	for _, ranks := range []int{1, 2, 3, 5, 8} {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) {
			mpitest.Run(t, ranks, runChecks)
		})
	}
}

func TestUnevenHosts(t *testing.T) {
	hosts := []string{"host1", "host1", "host2", "host3", "host3", "host3"}
	testjob.InRanks(t, testjob.Hosts{Ranks: []int{2, 1, 3}}, func(t *testing.T) {
		require.NoError(t, mpi.Init())
		c := must(mpi.World())
		require.Equal(t, hosts[c.Rank()], must(mpi.ProcessorName()))
		host := must(c.SplitByHost())
		require.Equal(t, []mpi.Rank{2, 2, 1, 3, 3, 3}[c.Rank()], host.Size())
		require.Equal(t, []mpi.Rank{0, 1, 0, 0, 1, 2}[c.Rank()], host.Rank())
		runChecks(t, c)
		require.NoError(t, mpi.Finalize())
	})
}

// onSeveralLayouts runs each check on a few ranks of one host, and across hosts.
func onSeveralLayouts(t *testing.T, checks namedChecks) {
	for _, l := range []testjob.Launcher{
		testjob.Direct{}, testjob.MPI{Ranks: 2}, testjob.MPI{Ranks: 4}, testjob.Hosts{Ranks: []int{2, 1}},
	} {
		t.Run(fmt.Sprintf("%T of %d", l, l.Size()), func(t *testing.T) {
			inJob(t, l, checks.run)
		})
	}
}

type namedChecks map[string]func(t *testing.T, c *mpi.Comm)

func (n namedChecks) run(t *testing.T, c *mpi.Comm) {
	for _, name := range slices.Sorted(maps.Keys(n)) {
		if !t.Run(name, func(t *testing.T) { n[name](t, c) }) {
			t.FailNow() // the ranks are out of step
		}
	}
}

// inJob is mpitest.Run for any launcher. It lets Open MPI 4 make windows across hosts.
func inJob(t *testing.T, l testjob.Launcher, body func(t *testing.T, c *mpi.Comm), env ...string) {
	testjob.InRanks(t, l, func(t *testing.T) {
		if _, hosts := l.(testjob.Hosts); hosts && linkedOpenMPI4() {
			t.Setenv("OMPI_MCA_osc", "sm,ucx")
			t.Setenv("UCX_TLS", "self,sm,tcp")
		}
		require.NoError(t, mpi.Init())
		if body(t, must(mpi.World())); !t.Failed() {
			require.NoError(t, mpi.Finalize())
		}
	}, env...)
}

func linkedOpenMPI4() bool { return strings.HasPrefix(mpi.LibraryVersion(), "Open MPI v4") }

// must panics on an error, which fails the rank with a stack.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wait(t *testing.T) func(*mpi.Request, error) {
	return func(r *mpi.Request, err error) {
		t.Helper()
		require.NoError(t, err)
		require.NoError(t, mpi.WaitAll(r))
	}
}

func neighbours(c *mpi.Comm) (left, right mpi.Rank) {
	return c.Rank().Shift(-1, c.Size()), c.Rank().Shift(1, c.Size())
}

func tabulate[T any](n int, at func(i int) T) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = at(i)
	}
	return s
}

// same is require.Equal for long slices: quick, and brief when it fails.
func same[T comparable](t *testing.T, want, got []T, what ...any) {
	t.Helper()
	require.Len(t, got, len(want), what...)
	for i := range want {
		if want[i] != got[i] {
			t.Fatalf("%v: element %d of %d is %v, not %v", what, i, len(want), got[i], want[i])
		}
	}
}

// particle has padding, an array and an unexported field, and no pointer.
type particle struct {
	Alive    bool
	Position [3]float64
	id       int32
}

// particles returns n values that differ with the sender and the receiver.
func particles(n int, from, to mpi.Rank) []particle {
	return tabulate(n, func(i int) particle {
		return particle{i%2 == 0, [3]float64{float64(from), float64(to), 0.5}, int32(i)}
	})
}

func stamps(n int, from, to mpi.Rank) []int64 {
	return tabulate(n, func(i int) int64 { return int64(from)<<48 | int64(to)<<32 | int64(i) })
}
