package matrix_test

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/matrix"
)

// Each rank multiplies its rows of a matrix by a vector that all have.
func Example() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		var a *mat.Dense
		x := new(mat.VecDense)
		if g.Rank() == 0 {
			a = mat.NewDense(3, 2, []float64{1, 0, 1, 1, 0, 3})
			x = mat.NewVecDense(2, []float64{3, 1})
		}
		var rows mat.Dense
		if err := matrix.ScatterRows(ctx, g, &rows, a, 0); err != nil {
			return err
		}
		if err := matrix.Broadcast(ctx, g, x, 0); err != nil {
			return err
		}
		var part, y mat.VecDense
		if !rows.IsEmpty() {
			part.MulVec(&rows, x)
		}
		if err := matrix.AllGatherRows(ctx, g, &y, &part); err != nil {
			return err
		}
		if g.Rank() == 0 {
			fmt.Println(y.RawVector().Data)
		}
		return nil
	})
	// Output: [3 4 3]
}

func ExampleNorm() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		part := mat.NewVecDense(2, []float64{3e300, 4e300})
		length, err := matrix.Norm(ctx, g, part, 2)
		fmt.Printf("%.3g\n", length)
		return err
	})
	// Output: 5e+300
}
