//go:build cgo && !nompi

// Heat solves the heat equation on the unit square, with cold edges, by explicit
// finite differences. The ranks form a grid and each owns a tile; it updates
// the inside of its tile while the edges travel to its neighbours.
//
//	mpirun -n 4 heat -n 500 -steps 2000
package main

import (
	"cmp"
	"flag"
	"fmt"
	"math"

	"github.com/tutti-hpc/tutti/mpi"
)

// courant is the time step over the squared spacing. Above 1/4 is unstable.
const courant = 0.2

func main() {
	n := flag.Int("n", 200, "points along a side")
	steps := flag.Int("steps", 1000, "time steps")
	flag.Parse()
	mpi.Main(func(comm *mpi.Comm) error { return solve(comm, *n, *steps) })
}

// exact is the solution that the run starts from, and is measured against.
func exact(x, y, time float64) float64 {
	return math.Sin(math.Pi*x) * math.Sin(2*math.Pi*y) * math.Exp(-5*math.Pi*math.Pi*time)
}

func solve(comm *mpi.Comm, n, steps int) error {
	dims := make([]int, 2)
	if err := mpi.DimsCreate(comm.Size(), dims); err != nil {
		return err
	}
	if n < dims[0] || steps < 0 {
		return fmt.Errorf("%d ranks need -n of at least %d, and -steps of at least 0", comm.Size(), dims[0])
	}
	grid, err := comm.CreateCart(dims, nil)
	if err != nil {
		return err
	}
	t, err := newTile(grid, n)
	if err != nil {
		return err
	}

	t.visit(func(u *float64, x, y float64) { *u = exact(x, y, 0) })
	for range steps {
		if err := t.step(); err != nil {
			return err
		}
	}

	time := float64(steps) * courant * t.spacing * t.spacing
	squares, worst := []float64{0}, []float64{0}
	t.visit(func(u *float64, x, y float64) {
		squares[0] += *u * *u
		worst[0] = max(worst[0], math.Abs(*u-exact(x, y, time)))
	})
	if err := cmp.Or(mpi.Reduce(comm, squares, squares, mpi.Sum, 0), mpi.Reduce(comm, worst, worst, mpi.Max, 0)); err != nil {
		return err
	}
	if comm.Rank() == 0 {
		fmt.Printf("%d x %d tiles, time %.6g: norm %.15g, largest error %.3g\n",
			dims[0], dims[1], time, t.spacing*math.Sqrt(squares[0]), worst[0])
	}
	return grid.Free()
}
