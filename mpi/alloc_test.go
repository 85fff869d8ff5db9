//go:build cgo && !nompi

package mpi_test

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/mpitest"
)

// The buffers are made within each call, so this also shows that they may stay
// on the stack.
func TestBlockingCallsAllocateNothing(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		one := mpi.Layout{Counts: []int{1}}
		open := must(mpi.Irecv(c, []byte{0}, 0, 1))
		ring := must(c.CreateCart([]int{1}, []bool{true})).Comm
		counter := must(mpi.AllocateWindow[int](c, 1, nil))
		require.NoError(t, counter.Lock(0, mpi.LockShared))
		for name, call := range map[string]func() error{
			"Barrier":          c.Barrier,
			"Bcast":            func() error { return mpi.Bcast(c, []float64{1}, 0) },
			"Bcast structs":    func() error { return mpi.Bcast(c, []particle{{}}, 0) },
			"Allreduce":        func() error { return mpi.Allreduce(c, []int{0}, []int{1}, mpi.Sum) },
			"Allreduce Loc":    func() error { return mpi.Allreduce(c, []mpi.Loc[int]{{}}, []mpi.Loc[int]{{}}, mpi.MinLoc) },
			"Reduce":           func() error { return mpi.Reduce(c, []int{0}, []int{1}, mpi.Sum, 0) },
			"Exscan":           func() error { return mpi.Exscan(c, []int{0}, []int{1}, mpi.Sum) },
			"Gather":           func() error { return mpi.Gather(c, []int{0}, []int{1}, 0) },
			"Scatter":          func() error { return mpi.Scatter(c, []int{0}, []int{1}, 0) },
			"Allgather":        func() error { return mpi.Allgather(c, []int{0}, []int{1}) },
			"Alltoall":         func() error { return mpi.Alltoall(c, []int{0}, []int{1}) },
			"Gatherv":          func() error { return mpi.Gatherv(c, []int{0}, one, []int{1}, 0) },
			"ReduceScatter":    func() error { return mpi.ReduceScatter(c, []int{0}, []int{1}, nil, mpi.Sum) },
			"NeighborAlltoall": func() error { return mpi.NeighborAlltoall(ring, []int{0, 0}, []int{1, 2}) },
			"FetchAndOp":       func() error { return errOf(mpi.FetchAndOp(counter, 1, 0, 0, mpi.Sum)) },
			"CompareAndSwap":   func() error { return errOf(mpi.CompareAndSwap(counter, 0, 1, 0, 0)) },
			"Sendrecv":         func() error { return errOf(mpi.Sendrecv(c, []int{0}, 0, 0, []int{1}, 0, 0)) },
			"Send and Recv": func() error {
				return cmp.Or(mpi.Send(c, []int{1}, mpi.ProcNull, 0), errOf(mpi.Recv(c, []int{0}, mpi.ProcNull, 0)))
			},
			"Iprobe": func() error { _, _, err := mpi.Iprobe[byte](c, mpi.AnySource, mpi.AnyTag); return err },
			"Test":   func() error { _, _, err := open.Test(); return err },
		} {
			require.NoError(t, call(), name)
			assert.Zero(t, testing.AllocsPerRun(100, func() { _ = call() }), name)
		}
		require.True(t, must(open.Cancel()))
	})
}

func TestPutAndPersistentRequestsAllocateNothing(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		putAndFlush, exchangeHalo := twoCalls(c)
		for _, round := range []func() error{putAndFlush, exchangeHalo} {
			require.NoError(t, round())
			require.Zero(t, testing.AllocsPerRun(50, func() { _ = round() }))
		}
	})
}

func TestPingPongAllocatesNothing(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		peer := 1 - c.Rank()
		require.Zero(t, testing.AllocsPerRun(20, func() {
			for turn := range c.Size() {
				if turn != c.Rank() {
					must(mpi.Recv(c, []float64{0}, peer, 0))
				} else if err := mpi.Send(c, []float64{1}, peer, 0); err != nil {
					panic(err)
				}
			}
		}))
	})
}
