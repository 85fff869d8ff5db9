//go:build cgo && !nompi

package mpi_test

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/mpitest"
)

func checkRequests(t *testing.T, c *mpi.Comm) {
	me, got := c.Rank(), make([]int, 3)
	requests := tabulate(3, func(tag int) *mpi.Request { return must(mpi.Irecv(c, got[tag:tag+1], me, tag)) })
	_, done, err := requests[0].Test()
	require.NoError(t, err)
	require.False(t, done)

	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err = requests[0].WaitContext(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	requests = append(requests, nil)
	for _, tag := range []int{2, 0, 1} {
		require.NoError(t, mpi.Send(c, []int{10 + tag}, me, tag))
		index, status, err := mpi.WaitAny(requests...)
		require.NoError(t, err)
		require.Equal(t, tag, index)
		require.Equal(t, mpi.Status{Source: me, Tag: tag, Count: 1, Bytes: 8}, status)
	}
	require.Equal(t, []int{10, 11, 12}, got)
	index, _, err := mpi.WaitAny(requests...)
	require.NoError(t, err)
	require.Equal(t, -1, index)
	require.Equal(t, 2, must(requests[2].WaitContext(ctx)).Tag, "a result outlasts the context")

	_, err = new(mpi.Request).Wait()
	require.ErrorIs(t, err, mpi.ErrRequest)
}

// A collective takes several rounds, and needs its communicator for each.
func checkCollectiveOutlivesFree(t *testing.T, c *mpi.Comm) {
	for _, n := range []int{1, 1 << 14} {
		dup, sum := must(c.Dup()), slices.Repeat([]int{1}, n)
		handle := must(dup.Handle())
		reduce, barrier := must(mpi.Iallreduce(dup, sum, sum, mpi.Sum)), must(dup.Ibarrier())
		require.NoError(t, dup.Free())
		require.ErrorIs(t, dup.Barrier(), mpi.ErrFreed)
		require.NoError(t, mpi.WaitAll(reduce, barrier))
		same(t, slices.Repeat([]int{int(c.Size())}, n), sum)

		if c.Size() == 1 { // with no message in flight, MPI reuses a handle at once
			next := must(c.Dup())
			require.Equal(t, handle, must(next.Handle()), "the last request freed the handle")
			require.NoError(t, next.Free())
		}
	}
}

func checkCancel(t *testing.T, c *mpi.Comm) {
	me, buf := c.Rank(), []int{0}
	r := must(mpi.Irecv(c, buf, me, 0))
	waited := make(chan error)
	go func() { waited <- mpi.WaitAll(r) }()
	require.True(t, must(r.Cancel()))
	require.ErrorIs(t, <-waited, mpi.ErrCancelled)

	send := must(mpi.Isend(c, []int{5}, me, 0))
	_, err := send.Cancel()
	require.ErrorIs(t, err, mpi.ErrRequest)
	must(mpi.Probe[int](c, me, 0))
	require.Equal(t, []int{0}, buf, "the cancelled receive took nothing")

	r = must(mpi.Irecv(c, buf, me, 0))
	require.False(t, must(r.Cancel()))
	require.NoError(t, mpi.WaitAll(r, send))
	require.Equal(t, []int{5}, buf)
}

func TestRequestLifetimes(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		t.Run("a dropped request keeps its buffer until MPI is done", func(t *testing.T) {
			const n = 1 << 16
			var collected atomic.Bool
			func() {
				buf := stamps(n, 1, 2)
				runtime.AddCleanup(&buf[0], func(flag *atomic.Bool) { flag.Store(true) }, &collected)
				must(mpi.Isend(c, buf, 0, 0))
			}()
			for range 3 {
				runtime.GC()
				stamps(n, 3, 4) // would reuse the memory
			}
			require.False(t, collected.Load())
			got := make([]int64, n)
			must(mpi.Recv(c, got, 0, 0))
			same(t, stamps(n, 1, 2), got)

			for range 3000 { // more dropped requests prompt a sweep
				must(mpi.Irecv(c, []byte{0}, 0, 1))
				require.NoError(t, mpi.Send(c, []byte{1}, 0, 1))
			}
			require.Eventually(t, func() bool { runtime.GC(); return collected.Load() }, time.Minute, time.Millisecond)
		})

		t.Run("long buffers of dropped requests do not pile up", func(t *testing.T) {
			const messages, bytes = 16, 16 << 20
			got := make([]byte, bytes)
			for range messages {
				must(mpi.Isend(c, make([]byte, bytes), 0, 3))
				must(mpi.Recv(c, got, 0, 3))
			}
			runtime.GC()
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			require.Less(t, memory.HeapAlloc, uint64(messages*bytes/2))
		})

		t.Run("WaitContext does not burn a core", func(t *testing.T) {
			const patience = 300 * time.Millisecond
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			r, before := must(mpi.Irecv(c, []byte{0}, 0, 2)), cpuTime(t)
			_, err := r.WaitContext(ctx)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.Less(t, cpuTime(t)-before, patience/2)
			require.True(t, must(r.Cancel()))
		})

		t.Run("a request outlives its communicator", func(t *testing.T) {
			dup, got := must(c.Dup()), []int{0}
			recv, send := must(mpi.Irecv(dup, got, 0, 0)), must(mpi.Isend(dup, []int{3}, 0, 0))
			require.NoError(t, dup.Free())
			require.NoError(t, mpi.WaitAll(recv, send))
			require.Equal(t, []int{3}, got)
		})
	})
}

func cpuTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
