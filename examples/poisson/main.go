// Poisson solves -Δu = 1 on the unit square, with u = 0 on its edge, by conjugate
// gradients on a grid whose rows are shared among the ranks.
//
//	go build ./examples/poisson
//	mpirun -n 4 ./poisson -n 255
//
// Rank 0 prints one JSON object. As the grid is refined, the peak of u tends to
// 0.0736713533.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"

	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/matrix"
)

type report struct {
	Iterations int     `json:"iterations"`
	Residual   float64 `json:"residual"` // relative to the right-hand side
	Peak       float64 `json:"peak"`
}

func main() {
	n := flag.Int("n", 127, "interior grid points along each side")
	tolerance := flag.Float64("tolerance", 1e-10, "relative residual to stop at")
	flag.Parse()
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		if flag.NArg() > 0 {
			return fmt.Errorf("unexpected argument %q: give the size with -n", flag.Arg(0))
		}
		_, r, err := solve(ctx, g, *n, *tolerance)
		if err != nil || g.Rank() != 0 {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(r)
	})
}

// solve returns this rank's rows of u, end to end.
func solve(ctx context.Context, g *collectives.Group, n int, tolerance float64) (u *mat.VecDense, r report, err error) {
	if !(tolerance > 0) {
		return nil, r, fmt.Errorf("-tolerance is %v, and must be above 0", tolerance)
	}
	a, err := newLaplacian(g, n)
	if err != nil {
		return nil, r, err
	}
	f := mat.NewVecDense(a.rows*n, nil)
	for i := range f.Len() {
		f.SetVec(i, 1)
	}
	if u, r, err = conjugateGradients(ctx, g, a, f, tolerance); err != nil {
		return nil, r, err
	}
	r.Peak, err = matrix.Norm(ctx, g, u, math.Inf(1))
	return u, r, err
}
