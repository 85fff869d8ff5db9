//go:build cgo && !nompi

package mpi_test

import (
	"errors"
	"fmt"
	"os"

	"github.com/tutti-hpc/tutti/mpi"
)

// Under mpirun -n 4 the sum is 10. With no launcher the job has one rank.
func Example() {
	mpi.Main(func(comm *mpi.Comm) error {
		sum := []int{int(comm.Rank()) + 1}
		if err := mpi.Allreduce(comm, sum, sum, mpi.Sum); err != nil {
			return err
		}
		if comm.Rank() == 0 {
			fmt.Println("sum:", sum[0])
		}
		return nil
	})
	// Output: sum: 1
}

// Each rank passes a struct to the next on a ring.
func ExampleSendrecv() {
	type body struct {
		Mass     float64
		Position [3]float64
	}
	mpi.Main(func(comm *mpi.Comm) error {
		left, right := comm.Rank().Shift(-1, comm.Size()), comm.Rank().Shift(1, comm.Size())
		mine, theirs := []body{{Mass: float64(comm.Rank())}}, make([]body, 1)
		status, err := mpi.Sendrecv(comm, theirs, left, 0, mine, right, 0)
		if err != nil {
			return err
		}
		fmt.Println("rank", status.Source, "sent", theirs[:status.Count])
		return nil
	})
}

// Ranks first share their lengths, and then their elements.
func ExampleAllgatherv() {
	mpi.Main(func(comm *mpi.Comm) error {
		mine := make([]float64, comm.Rank()+1)
		counts := make([]int, comm.Size())
		if err := mpi.Allgather(comm, counts, []int{len(mine)}); err != nil {
			return err
		}
		total := 0
		for _, n := range counts {
			total += n
		}
		all := make([]float64, total)
		return mpi.Allgatherv(comm, all, mpi.Layout{Counts: counts}, mine)
	})
}

// MinLoc finds the rank with the least load.
func ExampleLoc() {
	mpi.Main(func(comm *mpi.Comm) error {
		least := []mpi.Loc[float64]{{Value: 1 / float64(comm.Rank()+1), Index: int32(comm.Rank())}}
		if err := mpi.Allreduce(comm, least, least, mpi.MinLoc); err != nil {
			return err
		}
		fmt.Println("rank", least[0].Index, "has load", least[0].Value)
		return nil
	})
}

// Each step, every rank sends the last column of its tile into the first column
// of the next rank's.
func ExampleView() {
	const rows, columns, steps = 4, 6, 100
	mpi.Main(func(comm *mpi.Comm) error {
		tile := make([]float64, rows*columns)
		left, right := comm.Rank().Shift(-1, comm.Size()), comm.Rank().Shift(1, comm.Size())
		column := func(j int) mpi.View { return mpi.ViewOf(tile, mpi.Strided(j, rows, 1, columns)) }
		recv, err := column(0).RecvInit(comm, left, 0)
		if err != nil {
			return err
		}
		send, err := column(columns-1).SendInit(comm, right, 0)
		if err != nil {
			return err
		}
		for range steps {
			if err := mpi.StartAll(recv, send); err != nil {
				return err
			}
			if err := mpi.WaitAll(recv, send); err != nil {
				return err
			}
		}
		return errors.Join(recv.Free(), send.Free())
	})
}

// Each rank writes its own columns of one matrix.
func ExampleSetView() {
	const rows, columns = 100, 8
	mpi.Main(func(comm *mpi.Comm) error {
		mine := make([]float64, rows*columns)
		f, err := mpi.OpenFile(comm, "matrix.bin", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, nil)
		if err != nil {
			return err
		}
		shape, starts := []int{rows, columns * int(comm.Size())}, []int{0, columns * int(comm.Rank())}
		if err := mpi.SetView[float64](f, 0, mpi.Subarray(shape, starts, []int{rows, columns})); err != nil {
			return err
		}
		if err := mpi.WriteAtAll(f, mine, 0); err != nil {
			return err
		}
		return f.Close()
	})
}
