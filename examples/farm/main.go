//go:build cgo && !nompi

// Farm counts the primes below a limit with no coordinator. Every rank, rank 0
// included, takes its next task from a counter in a window on rank 0, so the
// work splits evenly though later tasks take longer.
//
//	mpirun -n 4 farm -below 20000000 -tasks 400
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"

	"github.com/tutti-hpc/tutti/mpi"
)

func main() {
	below := flag.Int("below", 10_000_000, "count the primes below this")
	tasks := flag.Int("tasks", 200, "pieces to cut the range into")
	flag.Parse()
	mpi.Main(func(comm *mpi.Comm) error { return farm(comm, *below, *tasks) })
}

// A tally is what one rank has done.
type tally struct{ tasks, primes int }

func farm(comm *mpi.Comm, below, tasks int) error {
	if below < 0 || tasks < 1 {
		return errors.New("-below must be at least 0, and -tasks at least 1")
	}
	counter, err := mpi.AllocateWindow[int](comm, 1, nil)
	if err != nil {
		return err
	}
	var mine tally
	step := below/tasks + 1
	err = counter.WithLock(0, mpi.LockShared, func() error {
		for {
			task, err := mpi.FetchAndOp(counter, 1, 0, 0, mpi.Sum)
			if err != nil || task >= tasks {
				return err
			}
			mine.tasks++
			mine.primes += countPrimes(task*step, min((task+1)*step, below))
		}
	})
	if err != nil {
		return err
	}

	all := make([]tally, comm.Size())
	if err := cmp.Or(counter.Free(), mpi.Gather(comm, all, []tally{mine}, 0)); err != nil || comm.Rank() != 0 {
		return err
	}
	primes := 0
	for rank, t := range all {
		fmt.Printf("rank %d did %d tasks\n", rank, t.tasks)
		primes += t.primes
	}
	fmt.Printf("%d primes below %d\n", primes, below)
	return nil
}

// countPrimes uses trial division, for the sake of having work to share.
func countPrimes(from, to int) (primes int) {
	for n := max(from, 2); n < to; n++ {
		divisor := 2
		for divisor*divisor <= n && n%divisor != 0 {
			divisor++
		}
		if divisor*divisor > n {
			primes++
		}
	}
	return primes
}
