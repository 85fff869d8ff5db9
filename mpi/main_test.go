//go:build cgo && !nompi

package mpi_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
	"github.com/tutti-hpc/tutti/mpi"
)

// runMain runs a job whose ranks are this test, as a program that calls mpi.Main.
func runMain(t *testing.T, l testjob.Launcher, run func(c *mpi.Comm) error, env ...string) testjob.Result {
	t.Helper()
	if os.Getenv("RUN_MAIN") != "" {
		mpi.Main(run)
		os.Exit(0)
	}
	p := testjob.Self(t)
	p.Env = append(append(p.Env, "RUN_MAIN=1"), env...)
	return testjob.Run(t, l, p)
}

func printSize(c *mpi.Comm) error {
	fmt.Printf("rank %d of %d\n", c.Rank(), c.Size())
	return nil
}

func TestMainFinalizesAndReturns(t *testing.T) {
	job := runMain(t, testjob.MPI{Ranks: 2}, printSize)
	require.Zero(t, job.Status, job.Stderr)
	require.Contains(t, job.Stdout, "rank 0 of 2\n")
	require.Contains(t, job.Stdout, "rank 1 of 2\n")
}

// In each case rank 1 fails while rank 0 waits for it.
func TestOneRankEndsTheJob(t *testing.T) {
	const overrun = "MPI_ERR_TRUNCATE.*may have written past it"
	for _, tc := range []struct {
		name   string
		first  func(c *mpi.Comm) error // on rank 0
		fail   func(c *mpi.Comm) error
		status int
		stderr string
	}{
		{name: "error", status: 1, stderr: "rank 1: no such input\n",
			fail: func(*mpi.Comm) error { return errors.New("no such input") }},
		{name: "panic", status: 2, stderr: `rank 1: panic: out of cheese\n(?s:.*)main_test.go`,
			fail: func(*mpi.Comm) error { panic("out of cheese") }},
		{name: "Goexit", status: 1, stderr: "rank 1: runtime.Goexit",
			fail: func(*mpi.Comm) error { runtime.Goexit(); return nil }},
		{name: "Abort", status: 42, fail: func(*mpi.Comm) error { mpi.Abort(42); return nil }},
		{name: "Abort with a status that wraps to 0", status: 1, fail: func(*mpi.Comm) error { mpi.Abort(256); return nil }},
		{name: "short Irecv", status: 1, stderr: "rank 1: mpi: Irecv on rank 1: " + overrun,
			first: func(c *mpi.Comm) error { return mpi.Send(c, make([]int, 9), 1, 0) },
			fail:  func(c *mpi.Comm) error { _ = mpi.WaitAll(must(mpi.Irecv(c, []int{0}, 0, 0))); return nil }},
		{name: "short Bcast", status: 1, stderr: "rank 1: mpi: Bcast on rank 1: " + overrun,
			first: func(c *mpi.Comm) error { return mpi.Bcast(c, make([]int, 9), 0) },
			fail:  func(c *mpi.Comm) error { _ = mpi.Bcast(c, []int{0}, 0); return nil }},
		{name: "short Alltoall", status: 1, stderr: "rank 1: mpi: Alltoall on rank 1: .*" + overrun,
			first: func(c *mpi.Comm) error { return mpi.Alltoall(c, make([]int, 20000), make([]int, 20000)) },
			fail: func(c *mpi.Comm) error {
				_ = mpi.Alltoall(c, make([]int, 10000, 20000), make([]int, 10000)) // with room for the overrun
				return nil
			}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			job := runMain(t, testjob.MPI{Ranks: 2}, func(c *mpi.Comm) error {
				if c.Rank() == 1 {
					fmt.Fprintf(os.Stderr, "failing at %d\n", time.Now().UnixMilli())
					return tc.fail(c)
				}
				if tc.first != nil {
					_ = tc.first(c)
				}
				return errOf(mpi.Probe[byte](c, 1, 0))
			})
			require.Equal(t, tc.status, job.Status, job.Stderr)
			require.Regexp(t, tc.stderr, job.Stderr)
			failedAt := regexp.MustCompile(`failing at (\d+)`).FindStringSubmatch(job.Stderr)
			require.Len(t, failedAt, 2, job.Stderr)
			require.Less(t, time.Since(time.UnixMilli(must(strconv.ParseInt(failedAt[1], 10, 64)))), 5*time.Second)
		})
	}
}

func TestAnyTagCannotSilentlyTakeAGroupsMessage(t *testing.T) {
	t.Parallel()
	if linkedMPICH() {
		t.Skip("MPICH keeps those messages apart by itself")
	}
	job := runMain(t, testjob.MPI{Ranks: 2}, func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			return errOf(mpi.Recv(c, make([]byte, 256), mpi.AnySource, mpi.AnyTag))
		}
		return errOf(c.CreateGroup([]mpi.Rank{0, 1}))
	})
	require.Equal(t, 1, job.Status)
	require.Contains(t, job.Stderr, "rank 1 is in CreateGroup")
}
