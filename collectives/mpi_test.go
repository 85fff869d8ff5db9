//go:build cgo && !nompi && linux

package collectives_test

import (
	"context"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/internal/testjob"
	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/mpitest"
)

func TestGroupOnACommunicator(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		half, err := world.Split(int(world.Rank()%2), -int(world.Rank()))
		require.NoError(t, err)
		for range 2 { // closing leaves MPI and the communicator as they were
			g, err := collectives.Open(t.Context(), collectives.WithComm(half))
			require.NoError(t, err)
			ranks := make([]Rank, 2)
			require.NoError(t, collectives.AllGather(t.Context(), g, ranks, []Rank{world.Rank()}))
			require.Equal(t, []Rank{2 + world.Rank()%2, world.Rank() % 2}, ranks)

			require.NoError(t, collectives.Send(t.Context(), g, []int{1}, 1-g.Rank()), "never received")
			require.NoError(t, g.Barrier(t.Context()))
			require.NoError(t, g.Close())
			require.NoError(t, half.Barrier())
		}
	})
}

// noSingleCopy has Open MPI need the sender to finish a large message.
var noSingleCopy = []string{"OMPI_MCA_btl_vader_single_copy_mechanism=none", "OMPI_MCA_smsc=^cma"}

// The wait sleeps at once, or its own polling could finish the message.
func TestUsersMPIMovesDuringAWaitInSharedMemory(t *testing.T) {
	harness.Opening(t, testjob.MPI{Ranks: 2}, sharing(true, func(t *testing.T, g *collectives.Group) {
		world, err := mpi.World()
		require.NoError(t, err)
		large := make([]byte, 2<<20)
		var sending *mpi.Request
		if g.Rank() == 0 {
			sending, err = mpi.Isend(world, large, 1, 0)
		} else {
			_, err = mpi.Recv(world, large, 0, 0)
		}
		require.NoError(t, err)
		require.NoError(t, g.Barrier(t.Context()))
		require.NoError(t, errorOf(sending.Wait()))
	}), []collectives.Option{withoutNaps}, noSingleCopy...)
}

func TestCommunicatorOfAGroup(t *testing.T) {
	grouptest.RunMPI(t, 3, func(t *testing.T, g *collectives.Group) {
		sub := subgroup(t, g, []Rank{2, 0})
		if !sub.Member() {
			return
		}
		comm, err := sub.NewComm(t.Context())
		require.NoError(t, err)
		ranks := make([]Rank, 2)
		require.NoError(t, mpi.Allgather(comm, ranks, []Rank{g.Rank()}))
		require.Equal(t, []Rank{2, 0}, ranks)
		require.NoError(t, comm.Free())
	})
	grouptest.Run(t, 2, func(t *testing.T, g *collectives.Group) {
		require.ErrorContains(t, errorOf(g.NewComm(t.Context())), "not MPI")
	})
}

// A stopped rank is named whatever the others wait in. If that is MPI's own
// collective, the job has to end.
func TestStoppedRankIsNamed(t *testing.T) {
	for _, shm := range []string{"on", "off"} {
		t.Run("shm "+shm, func(t *testing.T) {
			t.Parallel()
			result := runMain(t, testjob.MPI{Ranks: 3}, func(ctx context.Context, g *collectives.Group) error {
				buf := slices.Repeat([]float64{1}, 4<<20)
				if err := collectives.AllReduce(ctx, g, buf, collectives.Prod); err != nil {
					return err
				}
				pids, err := collectives.AllGatherValues(ctx, g, os.Getpid())
				if err != nil {
					return err
				}
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				if g.Rank() == 0 {
					time.AfterFunc(100*time.Millisecond, func() {
						_ = syscall.Kill(pids[2], syscall.SIGSTOP) // or the job passes its deadline
						awaitStop(pids[2])
						cancel()
					})
				}
				for err == nil {
					err = collectives.AllReduce(ctx, g, buf, collectives.Prod)
				}
				return err
			}, "TUTTI_SHM="+shm)
			assert.NotZero(t, result.Status)
			assert.Contains(t, result.Stderr, "rank 2 did not arrive")
		})
	}
}

func TestSenderStoppedMidFrameHoldsUpNobodyElse(t *testing.T) {
	harness.Processes(t, testjob.MPI{Ranks: 3}, func(t *testing.T, g *collectives.Group) {
		ctx, pair := t.Context(), subgroup(t, g, []Rank{0, 1})
		pids, err := collectives.AllGatherValues(ctx, g, os.Getpid())
		require.NoError(t, err)
		if g.Rank() == 2 {
			for i := range 2 {
				require.NoError(t, collectives.Send(ctx, g, payload(2000-1999*i, 2, i), 0))
			}
			require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGSTOP))
			return
		}
		if g.Rank() == 0 {
			awaitStop(pids[2])
		}
		for range 10 {
			require.NoError(t, pair.Barrier(ctx))
		}
		if g.Rank() == 0 {
			require.NoError(t, syscall.Kill(pids[2], syscall.SIGCONT))
			for i := range 2 {
				buf := make([]int64, 2000-1999*i)
				require.NoError(t, collectives.Recv(ctx, g, buf, 2))
				requireSame(t, payload(len(buf), 2, i), buf, "a message in its turn")
			}
		}
	}, append(noSingleCopy, "TUTTI_SHM=off")...)
}
