//go:build cgo && !nompi

package mpitest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/mpitest"
)

func TestSum(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, comm *mpi.Comm) {
		sum := []int{int(comm.Rank())}
		require.NoError(t, mpi.Allreduce(comm, sum, sum, mpi.Sum))
		require.Equal(t, 0+1+2, sum[0])
	})
}

func ExampleRun() {
	_ = func(t *testing.T) { // func TestBarrier(t *testing.T) {
		mpitest.Run(t, 4, func(t *testing.T, comm *mpi.Comm) {
			if err := comm.Barrier(); err != nil {
				t.Fatal(err)
			}
		})
	}
}
