//go:build cgo && !nompi

package mpi_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/mpitest"
)

func errOf[T any](_ T, err error) error { return err }

// Only rank 0 makes the mistakes: none of them may reach, or wait for, rank 1.
func TestMistakesAreRefused(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		grid := must(c.CreateCart([]int{2}, nil))
		if c.Rank() == 0 {
			refuseMessages(t, c)
			refuseCollectives(t, c)
			refuseCommunicators(t, c, grid)
		}
		sum := []int{1}
		require.NoError(t, mpi.Allreduce(c, sum, sum, mpi.Sum))
		require.Equal(t, []int{2}, sum)
	})
}

func refused(t *testing.T, err error, class mpi.Class, message string) {
	t.Helper()
	assert.ErrorIs(t, err, class)
	assert.ErrorContains(t, err, message)
}

func refuseMessages(t *testing.T, c *mpi.Comm) {
	one := []int{1}
	err := mpi.Send(c, one, 2, 0)
	require.EqualError(t, err,
		"mpi: Send on rank 0: MPI_ERR_RANK: rank 2 is out of range: the communicator has ranks 0 to 1")
	var details *mpi.Error
	require.ErrorAs(t, err, &details)
	require.Equal(t, "Send", details.Call)

	refused(t, mpi.Send(c, one, c.Rank()-1, 0), mpi.ErrRank, "Rank(0)-1")
	refused(t, errOf(mpi.Recv(c, one, c.Rank()-1, 0)), mpi.ErrRank, "Rank(0)-1")
	refused(t, errOf(mpi.Irecv(c, one, c.Rank()-2, 0)), mpi.ErrRank, "rank 4294967294")
	refused(t, mpi.Send(c, one, mpi.AnySource, 0), mpi.ErrRank, "only for receiving")
	refused(t, errOf(mpi.Sendrecv(c, one, 1, 0, one, 5, 0)), mpi.ErrRank, "rank 5")
	refused(t, mpi.Send(c, one, 1, mpi.AnyTag), mpi.ErrTag, "tag -1")
	refused(t, mpi.Send(c, one, 1, mpi.MaxTag()+1), mpi.ErrTag, "out of range")
	refused(t, errOf(mpi.Probe[int](c, 1, 1<<32)), mpi.ErrTag, "tag 4294967296")
	refused(t, mpi.Send(c, []string{"a"}, 1, 0), mpi.ErrType, "string holds a pointer")
	refused(t, errOf(mpi.Irecv(c, []struct{ Next *int }{{}}, 1, 0)), mpi.ErrType, ".Next")
	refused(t, mpi.Send(nil, one, 0, 0), mpi.ErrComm, "nil")
}

func refuseCollectives(t *testing.T, c *mpi.Comm) {
	buf := make([]int, 4)
	refused(t, mpi.Bcast(c, buf, 2), mpi.ErrRoot, "rank 2")
	refused(t, mpi.Bcast(c, buf, mpi.ProcNull), mpi.ErrRoot, "ProcNull")
	refused(t, mpi.Bcast(c, [][]int{buf}, 0), mpi.ErrType, "pointer")
	refused(t, mpi.Reduce(c, nil, buf, mpi.Sum, c.Rank()-1), mpi.ErrRoot, "Rank(0)-1")
	refused(t, mpi.Allreduce(c, []float64{0}, []float64{0}, mpi.BitAnd), mpi.ErrOp, "BitAnd does not apply to float64")
	refused(t, mpi.Allreduce(c, buf[:1], buf[1:], mpi.Sum), mpi.ErrCount, "dst has 1 elements, but needs 3")
	refused(t, mpi.Allreduce(c, buf[:3], buf[1:], mpi.Sum), mpi.ErrBuffer, "overlap")
	refused(t, mpi.Allreduce(c, buf, buf, mpi.Replace), mpi.ErrOp, "Replace does not apply")
	refused(t, mpi.NeighborAllgather(c, buf, buf), mpi.ErrTopology, "CreateCart or CreateGraph")
	refused(t, mpi.NeighborAlltoallv(nil, buf, mpi.Layout{}, buf, mpi.Layout{}), mpi.ErrComm, "nil")
	refused(t, mpi.Allgather(c, buf, buf[2:]), mpi.ErrBuffer, "overlap")
	refused(t, mpi.Alltoall(c, buf[:3], buf[:3]), mpi.ErrCount, "do not divide")
	refused(t, errOf(mpi.Ialltoall(c, buf[:2], buf)), mpi.ErrCount, "needs 4")

	layout := func(offsets []int, counts ...int) mpi.Layout { return mpi.Layout{Counts: counts, Offsets: offsets} }
	refused(t, mpi.Allgatherv(c, buf, layout(nil, 0), nil), mpi.ErrCount, "1 counts for 2 ranks")
	refused(t, mpi.Alltoallv(c, buf, layout([]int{0}, 0, 0), buf, layout(nil, 0, 0)), mpi.ErrCount, "1 offsets")
	refused(t, mpi.Allgatherv(c, buf, layout(nil, 0, 5), nil), mpi.ErrCount, "block of rank 1")
	refused(t, mpi.Allgatherv(c, buf, layout(nil, 0, -1), nil), mpi.ErrCount, "block of rank 1")
	refused(t, mpi.Allgatherv(c, buf, layout([]int{0, math.MaxInt}, 0, 2), nil), mpi.ErrCount, "block of rank 1")
	refused(t, mpi.ReduceScatter(c, buf[:1], buf, nil, mpi.Sum), mpi.ErrCount, "src has 4")
	refused(t, mpi.Alltoallv(nil, buf, mpi.Layout{}, buf, mpi.Layout{}), mpi.ErrComm, "nil")
	refused(t, mpi.ReduceScatter(nil, buf, buf, []int{}, mpi.Sum), mpi.ErrComm, "nil")
	require.Equal(t, make([]int, 4), buf)
}

func refuseCommunicators(t *testing.T, c *mpi.Comm, grid *mpi.Cart) {
	refused(t, c.Free(), mpi.ErrComm, "cannot be freed")
	refused(t, new(mpi.Comm).Barrier(), mpi.ErrComm, "nil")
	refused(t, errOf(c.CreateGroup([]mpi.Rank{0, 0})), mpi.ErrRank, "rank 0 is listed twice")
	refused(t, errOf(c.CreateGroup([]mpi.Rank{0, 2})), mpi.ErrRank, "rank 2")
	refused(t, errOf(mpi.Adopt(123456)), mpi.ErrComm, "Adopt")

	refused(t, mpi.DimsCreate(7, []int{2, 0}), mpi.ErrDims, "7 ranks do not fill")
	refused(t, mpi.DimsCreate(0, []int{0}), mpi.ErrArg, "0 ranks")
	refused(t, errOf(c.CreateCart([]int{2, 2}, nil)), mpi.ErrDims, "more than 2 ranks")
	refused(t, errOf(c.CreateCart([]int{0}, nil)), mpi.ErrDims, "a side of 0")
	refused(t, errOf(c.CreateCart([]int{2}, []bool{true, true})), mpi.ErrDims, "periodic has 2")
	refused(t, mpi.DimsCreate(2, nil), mpi.ErrDims, "2 ranks do not fill")
	refused(t, mpi.NeighborAlltoall(grid.Comm, []int{0, 0}, []int{0}), mpi.ErrCount, "do not divide among 2 neighbors")
	refused(t, mpi.NeighborAllgather(grid.Comm, []int{0}, []int{0}), mpi.ErrCount, "dst has 1 elements, but needs 2")
	refused(t, mpi.NeighborAllgatherv[int](grid.Comm, nil, mpi.Layout{}, nil), mpi.ErrCount, "0 counts for 2 neighbors")
	refused(t, errOf(grid.RankAt(0, 0)), mpi.ErrDims, "coords has 2")
	refused(t, errOf(grid.CoordsOf(2)), mpi.ErrRank, "rank 2")
	_, _, err := grid.Shift(1, 1)
	refused(t, err, mpi.ErrDims, "dimension 1")
}
