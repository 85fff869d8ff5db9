//go:build cgo && !nompi

package mpi_test

import (
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/mpitest"
)

func TestMoreRequests(t *testing.T) {
	onSeveralLayouts(t, namedChecks{
		"persistent ring": checkPersistentRing, "persistent states": checkPersistentStates,
		"persistent null peer": checkPersistentProcNull, "Issend": checkIssend, "TestAll and WaitSome": checkTestAllAndWaitSome,
	})
}

// More requests than one call into C takes, all with one tag, so their order matters.
func checkPersistentRing(t *testing.T, world *mpi.Comm) {
	c := must(world.Dup())
	left, right := neighbours(c)
	var (
		in, out  [][]int64
		requests []*mpi.Request
	)
	for i := range 11 {
		n := []int{1, 0, 300, 40000}[i%4]
		in, out = append(in, make([]int64, n)), append(out, make([]int64, n))
		requests = append(requests, must(mpi.RecvInit(c, in[i], left, 3)), nil, must(mpi.SendInit(c, out[i], right, 3)))
	}
	for round := range mpi.Rank(4) {
		for i := range out {
			copy(out[i], stamps(len(out[i]), c.Rank(), 20*round+mpi.Rank(i)))
		}
		require.NoError(t, mpi.StartAll(requests...))
		require.NoError(t, mpi.WaitAll(requests...))
		for i := range in {
			same(t, stamps(len(in[i]), left, 20*round+mpi.Rank(i)), in[i])
			require.Equal(t, mpi.Status{Source: left, Tag: 3, Count: len(in[i]), Bytes: 8 * len(in[i])}, must(requests[3*i].Wait()))
		}
		if round == 1 {
			require.NoError(t, c.Free(), "the requests outlive it")
		}
	}
	for _, r := range requests {
		require.NoError(t, r.Free())
	}
}

func checkPersistentStates(t *testing.T, c *mpi.Comm) {
	me, buf := c.Rank(), []int{0}
	r := must(mpi.RecvInit(c, buf, me, 0))
	require.Zero(t, must(r.Wait()), "it is complete until started")
	require.Empty(t, must(mpi.WaitSome(r)))

	refused(t, mpi.StartAll(r, r), mpi.ErrRequest, "in progress")
	refused(t, r.Start(), mpi.ErrRequest, "in progress")
	refused(t, r.Free(), mpi.ErrRequest, "in progress")
	require.True(t, must(r.Cancel()))
	require.ErrorIs(t, mpi.WaitAll(r), mpi.ErrCancelled)

	require.NoError(t, r.Start())
	send := must(mpi.Isend(c, []int{5}, me, 0))
	require.NoError(t, mpi.WaitAll(r, send, r))
	require.Equal(t, []int{5}, buf)
	refused(t, send.Start(), mpi.ErrRequest, "not from SendInit")
	refused(t, send.Free(), mpi.ErrRequest, "not from SendInit")

	require.NoError(t, r.Free())
	refused(t, r.Start(), mpi.ErrRequest, "freed")
	refused(t, r.Free(), mpi.ErrRequest, "freed")
}

// MPICH reports the source as MPI_ANY_SOURCE.
func checkPersistentProcNull(t *testing.T, c *mpi.Comm) {
	recv, send := must(mpi.RecvInit(c, []int{0}, mpi.ProcNull, 0)), must(mpi.SendInit(c, []int{0}, mpi.ProcNull, 0))
	for range 2 {
		require.NoError(t, mpi.StartAll(recv, send))
		require.Equal(t, []int{0, 1}, must(mpi.WaitSome(recv, send)))
		require.Equal(t, mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}, must(recv.Wait()))
	}
	require.NoError(t, recv.Free())
	require.NoError(t, send.Free())
}

func checkIssend(t *testing.T, c *mpi.Comm) {
	left, right := neighbours(c)
	send, got := must(mpi.Issend(c, []mpi.Rank{c.Rank()}, right, 0)), []mpi.Rank{99}
	require.NoError(t, c.Barrier())
	require.False(t, must(mpi.TestAll(send)), "nobody has received yet")
	require.NoError(t, c.Barrier())
	require.NoError(t, mpi.WaitAll(must(mpi.Irecv(c, got, left, 0)), send))
	require.Equal(t, left, got[0])
}

func checkTestAllAndWaitSome(t *testing.T, c *mpi.Comm) {
	me := c.Rank()
	requests := append(tabulate(4, func(tag int) *mpi.Request { return must(mpi.Irecv(c, []int{0}, me, tag)) }), nil)
	for _, tag := range []int{3, 1} {
		require.NoError(t, mpi.Ssend(c, []int{1}, me, tag))
	}
	require.False(t, must(mpi.TestAll(requests...)))
	require.Equal(t, []int{1, 3}, must(mpi.WaitSome(requests...)), "a TestAll that fails reports none")

	require.True(t, must(requests[2].Cancel()))
	indices, err := mpi.WaitSome(requests...)
	require.Equal(t, []int{2}, indices)
	require.ErrorIs(t, err, mpi.ErrCancelled)

	require.NoError(t, mpi.Ssend(c, []int{1}, me, 0))
	done, err := mpi.TestAll(requests...)
	require.True(t, done)
	require.ErrorIs(t, err, mpi.ErrCancelled)
	require.Empty(t, must(mpi.WaitSome(requests...)))
}

// watched returns a new slice, and whether the collector has taken it by now.
func watched() (buf []int64, collected func() bool) {
	buf, flag := slices.Repeat([]int64{7}, 1000), new(atomic.Bool)
	runtime.AddCleanup(&buf[0], func(flag *atomic.Bool) { flag.Store(true) }, flag)
	return buf, func() bool {
		for range 3 {
			runtime.GC()
		}
		return flag.Load()
	}
}

func TestAPersistentRequestKeepsItsBufferUntilFree(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		buf, collected := watched()
		r := must(mpi.RecvInit(c, buf, 0, 0))
		for range 2 {
			require.NoError(t, r.Start())
			require.NoError(t, mpi.Send(c, []int64{1}, 0, 0))
			must(r.Wait())
			require.False(t, collected())
		}
		require.NoError(t, r.Free())
		require.Eventually(t, collected, time.Minute, time.Millisecond)
		runtime.KeepAlive(r)

		r = must(mpi.RecvInit(c, []int{0}, 0, 0))
		require.NoError(t, mpi.Finalize())
		require.ErrorIs(t, r.Start(), mpi.ErrFinalized)
	})
}
