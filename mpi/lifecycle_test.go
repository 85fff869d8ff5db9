//go:build cgo && !nompi

package mpi_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/internal/plainc"
	"github.com/tutti-hpc/tutti/mpi/mpitest"
)

// everyKindOfCall returns what each way into MPI says about c, a communicator of one.
func everyKindOfCall(c *mpi.Comm) []error {
	buf := []int{1}
	return []error{
		c.Barrier(), mpi.Bcast(c, buf, 0), mpi.Allreduce(c, buf, buf, mpi.Sum),
		mpi.Allgatherv(c, buf, mpi.Layout{Counts: []int{1}}, buf),
		mpi.Send(c, buf, 0, 0), errOf(mpi.Recv(c, buf, 0, 0)), errOf(mpi.Isend(c, buf, 0, 0)), errOf(c.Ibarrier()),
		errOf(c.Dup()), errOf(c.Handle()), c.Free(),
	}
}

func TestLifeOfMPI(t *testing.T) {
	testjob.InRanks(t, testjob.Direct{}, func(t *testing.T) {
		require.False(t, mpi.Initialized())
		require.ErrorIs(t, errOf(mpi.World()), mpi.ErrNotInitialized)
		require.ErrorIs(t, errOf(mpi.ProcessorName()), mpi.ErrNotInitialized)
		require.ErrorIs(t, mpi.Finalize(), mpi.ErrNotInitialized)
		require.Regexp(t, `^(Open MPI v|MPICH Version: )[0-9.]+$`, mpi.LibraryVersion())

		require.NoError(t, mpi.Init())
		require.True(t, mpi.Initialized())
		require.ErrorContains(t, mpi.Init(), "already initialized")
		c := must(mpi.World())
		require.Equal(t, mpi.Rank(1), c.Size())

		freed := must(c.Dup())
		require.NoError(t, freed.Free())
		for _, err := range everyKindOfCall(freed) {
			require.ErrorIs(t, err, mpi.ErrFreed)
		}

		require.NoError(t, mpi.Finalize())
		require.False(t, mpi.Initialized())
		for _, err := range append(everyKindOfCall(c), mpi.Init(), mpi.Finalize(), errOf(mpi.World()),
			errOf(mpi.ProcessorName()), errOf(mpi.Adopt(0))) {
			require.ErrorIs(t, err, mpi.ErrFinalized)
		}
	})
}

// hammer makes calls on c from several goroutines until each gets want.
func hammer(t *testing.T, c *mpi.Comm, want error) (join func()) {
	var running, stopped sync.WaitGroup
	for tag := range 3 {
		running.Add(1)
		stopped.Go(func() {
			for round := 0; ; round++ {
				_, err := mpi.Sendrecv(c, []int{0}, c.Rank(), tag, []int{1}, c.Rank(), tag)
				if round == 0 {
					running.Done()
				}
				if err != nil {
					assert.ErrorIs(t, err, want)
					return
				}
			}
		})
	}
	running.Wait()
	return stopped.Wait
}

func TestFreeAndFinalizeRaceWithCalls(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		for range 10 {
			dup := must(c.Dup())
			join := hammer(t, dup, mpi.ErrFreed)
			other := make(chan error)
			go func() { other <- dup.Free() }()
			mine, theirs := dup.Free(), <-other
			require.True(t, (mine == nil) != (theirs == nil), "exactly one Free succeeds")
			require.ErrorIs(t, errors.Join(mine, theirs), mpi.ErrFreed)
			join()
		}

		unanswered, waited := must(mpi.Irecv(c, []int{0}, 0, 9)), make(chan error)
		go func() { waited <- mpi.WaitAll(unanswered) }()
		join := hammer(t, c, mpi.ErrFinalized)
		require.NoError(t, mpi.Finalize())
		join()
		require.ErrorIs(t, <-waited, mpi.ErrFinalized)
	})
}

func TestFinalizeDoesNotHangOnABlockedCall(t *testing.T) {
	t.Parallel()
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		sent := make(chan error)
		go func() { sent <- mpi.Ssend(c, []int{1}, 0, 0) }()
		must(mpi.Probe[int](c, 0, 0))
		require.ErrorContains(t, mpi.Finalize(), "still blocked")
		must(mpi.Recv(c, []int{0}, 0, 0))
		require.NoError(t, <-sent)
	})
}

func TestMPIThatOtherCodeOwns(t *testing.T) {
	testjob.InRanks(t, testjob.MPI{Ranks: 2}, func(t *testing.T) {
		plainc.Init(true)
		require.True(t, mpi.Initialized())
		c, sum := must(mpi.World()), []int8{100}
		require.NoError(t, mpi.Init())
		require.NoError(t, mpi.Finalize())
		require.NoError(t, mpi.Allreduce(c, sum, sum, mpi.Sum), "Finalize left MPI to its owner")
		require.Equal(t, []int8{-56}, sum)

		plainc.Finalize()
		require.False(t, mpi.Initialized())
		require.ErrorIs(t, c.Barrier(), mpi.ErrFinalized)
	})
}

func TestMPIWithoutThreadsIsRefused(t *testing.T) {
	testjob.InRanks(t, testjob.MPI{Ranks: 1}, func(t *testing.T) {
		plainc.Init(false)
		require.ErrorContains(t, mpi.Init(), "MPI_THREAD_MULTIPLE, which goroutines need: the code that starts MPI must ask")
		plainc.Finalize()
	})
}
