package collectives_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

type Rank = collectives.Rank

// suite is what must hold on every transport and layout. Each check leaves the
// group usable, so that one launch serves them all.
var suite = []struct {
	name  string
	check harness.Body
}{
	{"types and ops", checkTypesAndOps},
	{"thresholds", checkThresholds},
	{"random calls", checkRandomCalls},
	{"overlapping buffers", checkOverlappingBuffers},
	{"float corners", checkFloatCorners},
	{"same bits", checkSameBits},
	{"reduction by a function", checkAllReduceFunc},
	{"uneven", checkUneven},
	{"uneven into", checkUnevenInto},
	{"averages", checkAverages},
	{"values", checkValues},
	{"mismatches", checkMismatches},
	{"bad arguments", checkBadArguments},
	{"started for later", checkStartedForLater},
	{"messages", checkMessages},
	{"tags", checkTags},
	{"SendRecv and probes", checkSendRecv},
	{"requests", checkRequests},
	{"pending buffers", checkPendingBuffers},
	{"sparse exchange", checkSparse},
	{"Dup and Split", checkDupAndSplit},
	{"groups", checkGroups},
	{"random programs", checkRandomPrograms},
	{"stalls", checkStalls},
}

func conform(t *testing.T, g *collectives.Group) {
	for _, c := range suite {
		if !t.Run(c.name, func(t *testing.T) { c.check(t, g) }) {
			return
		}
		require.NoError(t, g.Barrier(t.Context()), "after %s", c.name)
	}
}

// inOrder keeps the messages of one check from the next.
func inOrder(t *testing.T, g *collectives.Group, checks ...harness.Body) {
	for _, check := range checks {
		check(t, g)
		require.NoError(t, g.Barrier(t.Context()))
	}
}

func withoutSharedMemory(s *setup.Settings) { s.Memory = nil }

// withoutNaps has every wait sleep at once, so that a lost wake-up is a hang.
func withoutNaps(s *setup.Settings) { s.Policy, s.NoSearch = new(progress.Policy), true }

// some returns all of a list, or in a short run, as under the race detector,
// one that stands for the rest.
func some[T any](short T, all ...T) []T {
	if testing.Short() {
		return []T{short}
	}
	return all
}

func TestConformanceInProcess(t *testing.T) {
	for _, size := range some(3, 1, 2, 3, 4, 5, 6, 7, 8) {
		t.Run(fmt.Sprint(size, " ranks"), func(t *testing.T) {
			t.Parallel()
			harness.Goroutines(t, make([]int, size), sharing(size > 1, conform))
		})
		t.Run(fmt.Sprint(size, " ranks unshared"), func(t *testing.T) {
			t.Parallel()
			harness.Goroutines(t, make([]int, size), sharing(false, conform), withoutSharedMemory)
		})
	}
	for _, hosts := range some([]int{0, 1, 0, 2}, []int{0, 0, 1, 2, 2, 2}, []int{0, 1, 2, 0, 1, 0, 0}) {
		t.Run(fmt.Sprint("hosts ", hosts), func(t *testing.T) {
			t.Parallel()
			harness.Goroutines(t, hosts, sharing(true, conform))
		})
	}
}

func TestConformanceWithoutNaps(t *testing.T) {
	for _, hosts := range some([]int{0, 0, 1}, []int{0, 0}, []int{0, 0, 0, 0, 0}, []int{0, 0, 1}, []int{0, 1, 2}) {
		t.Run(fmt.Sprint("hosts ", hosts), func(t *testing.T) {
			t.Parallel()
			harness.Goroutines(t, hosts, conform, withoutNaps)
		})
	}
	t.Run("processes", func(t *testing.T) {
		t.Parallel()
		harness.Opening(t, testjob.TCP{Ranks: 2}, sharing(true, conform), []collectives.Option{withoutNaps})
	})
}

// A rank that mpirun binds to a core has one thread, which nothing may block.
func TestConformanceOnOneThread(t *testing.T) {
	if testing.Short() {
		t.Skip("one more launch is too many for a short run")
	}
	harness.Processes(t, testjob.Any(3), sharing(true, conform), "GOMAXPROCS=1")
}

func TestConformanceOnMPI(t *testing.T) {
	testjob.NeedMPI(t)
	for _, size := range some(2, 1, 2, 3, 4, 5, 6, 7, 8) {
		conformInProcesses(t, testjob.MPI{Ranks: size}, "mpi")
	}
	t.Run("uneven hosts", func(t *testing.T) {
		if testing.Short() {
			t.Skip("too many ranks for a short run")
		}
		harness.Processes(t, testjob.Hosts{Ranks: []int{2, 1, 3}}, sharing(true, conform))
	})
}

func TestConformanceOnTCP(t *testing.T) {
	for _, size := range some(2, 2, 5) {
		conformInProcesses(t, testjob.TCP{Ranks: size}, "tcp")
	}
}

func conformInProcesses(t *testing.T, l testjob.Launcher, transport string) {
	for _, shm := range []string{"on", "off"} {
		t.Run(fmt.Sprint(l.Size(), " ranks shm ", shm), func(t *testing.T) {
			harness.Processes(t, l, sharing(shm == "on" && l.Size() > 1, func(t *testing.T, g *collectives.Group) {
				require.Equal(t, transport, g.Transport())
				conform(t, g)
			}), "TUTTI_SHM="+shm)
		})
	}
}

// sharing makes sure that a test runs on the path that it means to.
func sharing(shared bool, body harness.Body) harness.Body {
	return func(t *testing.T, g *collectives.Group) {
		require.Equal(t, shared, g.SharedMemory())
		body(t, g)
	}
}

func everyone(g *collectives.Group) []Rank {
	ranks := make([]Rank, g.Size())
	for i := range ranks {
		ranks[i] = Rank(i)
	}
	return ranks
}

// subgroup returns a group for a check to break or to close.
func subgroup(t *testing.T, g *collectives.Group, ranks []Rank) *collectives.Group {
	t.Helper()
	sub, err := g.NewGroup(context.Background(), ranks)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, sub.Close()) })
	return sub
}
