//go:build cgo && !nompi

package mpi_test

import (
	"cmp"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tutti-hpc/tutti/internal/testjob"
	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/mpitest"
)

// untouched returns n bytes that cost no memory until they are used.
func untouched(n int) []byte {
	return must(unix.Mmap(-1, 0, n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE))
}

func evenly(c *mpi.Comm, n int) mpi.Layout {
	return mpi.Layout{Counts: slices.Repeat([]int{n}, int(c.Size()))}
}

// Each call is sound when bad is 0. When it is 1, this rank refuses it.
var oneSidedMistakes = []struct {
	name  string
	class mpi.Class
	cause string
	call  func(c *mpi.Comm, bad int) error
}{
	{"Scatterv past the limit", mpi.ErrCount, "the limit is 2147483647", func(c *mpi.Comm, bad int) error {
		layout := evenly(c, 1)
		layout.Offsets = slices.Repeat([]int{bad << 31}, int(c.Size()))
		return mpi.Scatterv(c, []byte{0}, untouched(1<<31+1), layout, 0)
	}},
	{"a block for Gatherv past the limit", mpi.ErrCount, "the limit is", func(c *mpi.Comm, bad int) error {
		return mpi.Gatherv(c, untouched(1<<31+1), evenly(c, 1<<31*bad), untouched(1 << 31)[:bad<<31], c.Size()-1)
	}},
	{"Alltoallv past the limit", mpi.ErrCount, "the limit is", func(c *mpi.Comm, bad int) error {
		layout := evenly(c, 1)
		layout.Offsets = slices.Repeat([]int{bad << 31}, int(c.Size()))
		return mpi.Alltoallv(c, make([]byte, c.Size()), evenly(c, 1), untouched(1<<31+1), layout)
	}},
	{"the root's dst in Gather", mpi.ErrCount, "dst has", func(c *mpi.Comm, bad int) error {
		return mpi.Gather(c, make([]int, int(c.Size())+bad), []int{1}, 0)
	}},
	{"the root's src in Iscatter", mpi.ErrCount, "src has", func(c *mpi.Comm, bad int) error {
		r, err := mpi.Iscatter(c, []int{0}, make([]int, int(c.Size())-bad), 0)
		return cmp.Or(err, mpi.WaitAll(r))
	}},
	{"the root's dst in Reduce", mpi.ErrBuffer, "overlap", func(c *mpi.Comm, bad int) error {
		buf := make([]int, 3)
		return mpi.Reduce(c, buf[bad:][:2], buf[:2], mpi.Sum, 0)
	}},
	{"the root's layout in Igatherv", mpi.ErrCount, "is not within", func(c *mpi.Comm, bad int) error {
		r, err := mpi.Igatherv(c, make([]int, c.Size()), evenly(c, 1+bad), []int{1}, 0)
		return cmp.Or(err, mpi.WaitAll(r))
	}},
	{"a rank's block in Allgatherv", mpi.ErrCount, "this rank's block", func(c *mpi.Comm, bad int) error {
		return mpi.Allgatherv(c, make([]int, c.Size()), evenly(c, 1), make([]int, 1+bad))
	}},
	{"a rank's share in ReduceScatter", mpi.ErrCount, "dst has 2", func(c *mpi.Comm, bad int) error {
		return mpi.ReduceScatter(c, make([]int, 1+bad), make([]int, c.Size()), evenly(c, 1).Counts, mpi.Sum)
	}},
	{"a rank's own block in Alltoallv", mpi.ErrCount, "sends itself 2", func(c *mpi.Comm, bad int) error {
		return mpi.Alltoallv(c, make([]int, 4), evenly(c, 1), make([]int, 4), evenly(c, 1+bad))
	}},
	{"a color", mpi.ErrArg, "color -2", func(c *mpi.Comm, bad int) error { return errOf(c.Split(-2*bad, 0)) }},
	{"a key", mpi.ErrArg, "key", func(c *mpi.Comm, bad int) error { return errOf(c.Split(0, bad<<40)) }},
	{"an edge", mpi.ErrRank, "rank 7", func(c *mpi.Comm, bad int) error {
		return errOf(c.CreateGraph(nil, []mpi.Rank{7}[:bad]))
	}},
	{"half a loop", mpi.ErrTopology, "1 edges to itself, but 0", func(c *mpi.Comm, bad int) error {
		return errOf(c.CreateGraph(nil, []mpi.Rank{c.Rank()}[:bad]))
	}},
	{"a buffer in a graph", mpi.ErrCount, "dst has 2", func(c *mpi.Comm, bad int) error {
		left, right := neighbours(c)
		return mpi.NeighborAllgather(must(c.CreateGraph([]mpi.Rank{left}, []mpi.Rank{right})), make([]int, 1+bad), []int{1})
	}},
	{"Fence under a lock", mpi.ErrRMASync, "holds a lock", func(c *mpi.Comm, bad int) error {
		w := must(mpi.AllocateWindow[int](c, 1, nil))
		if bad == 1 {
			return w.WithLock(0, mpi.LockShared, w.Fence)
		}
		return w.Fence()
	}},
	{"Free before Fence", mpi.ErrRMASync, "call Fence again", func(c *mpi.Comm, bad int) error {
		w := must(mpi.AllocateWindow[int](c, 1, nil))
		defer w.Fence() //nolint:errcheck // for the lone rank, whose window is still open
		return cmp.Or(w.Fence(), mpi.Put(w, make([]int, bad), 0, 0), w.Free())
	}},
}

// Rank 0 makes the mistake and ignores the error, as a program that only logs it would.
func TestARefusalThatOthersCannotSeeEndsTheJob(t *testing.T) {
	for _, tc := range oneSidedMistakes {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			job := runMain(t, testjob.MPI{Ranks: 2}, func(c *mpi.Comm) error {
				*mpi.RefusalGrace = 100 * time.Millisecond
				if _ = tc.call(c, 1-int(c.Rank())); c.Rank() == 0 {
					return errors.New("the call returned")
				}
				return c.Barrier()
			})
			require.Equal(t, 1, job.Status, job.Stderr)
			require.Regexp(t, "on rank 0: "+string(tc.class)+": .*"+tc.cause+".*the other ranks cannot see this", job.Stderr)
		})
	}
}

func TestALoneRankGetsEveryRefusal(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		for _, tc := range oneSidedMistakes {
			require.NoError(t, tc.call(c, 0), tc.name)
			refused(t, tc.call(c, 1), tc.class, tc.cause)
		}
	})
}

func TestAMistakeOfEveryRankIsReturned(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		*mpi.RefusalGrace = time.Minute
		one, three := []int{1}, make([]int, 3)
		refused(t, errOf(c.Split(-2, 0)), mpi.ErrArg, "color -2")
		refused(t, errOf(c.Split(0, 1<<40)), mpi.ErrArg, "key")
		refused(t, errOf(c.CreateGraph(nil, []mpi.Rank{7})), mpi.ErrRank, "rank 7")
		refused(t, mpi.Allgatherv(c, three, evenly(c, 1), nil), mpi.ErrCount, "this rank's block")
		refused(t, errOf(mpi.Iallgatherv(c, three, evenly(c, 1), nil)), mpi.ErrCount, "this rank's block")
		refused(t, mpi.Alltoallv(c, three, evenly(c, 1), one, evenly(c, 1)), mpi.ErrCount, "is not within")
		refused(t, mpi.ReduceScatter(c, nil, three, evenly(c, 1).Counts, mpi.Sum), mpi.ErrCount, "dst has 0")
		refused(t, mpi.Gatherv(c, untouched(3<<31), evenly(c, 1<<31), untouched(1<<31), 1), mpi.ErrCount, "the limit is")
		require.NoError(t, mpi.Allreduce(c, one, one, mpi.Sum))
		require.Equal(t, []int{3}, one)
	})
}
