package main

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/matrix"
)

// conjugateGradients solves a x = b. It is the serial method, with a distributed
// dot product. All ranks get the same products, so they stop together.
func conjugateGradients(ctx context.Context, g *collectives.Group, a *laplacian, b *mat.VecDense, tolerance float64) (*mat.VecDense, report, error) {
	x, ap := mat.NewVecDense(b.Len(), nil), mat.NewVecDense(b.Len(), nil)
	r, p := mat.VecDenseCopyOf(b), mat.VecDenseCopyOf(b)
	bb, err := matrix.Dot(ctx, g, b, b)
	if err != nil {
		return nil, report{}, err
	}
	limit := 100 + 20*a.n // the method needs a few times n
	for i, rr := 0, bb; ; i++ {
		progress := report{Iterations: i, Residual: math.Sqrt(rr / bb)}
		if progress.Residual <= tolerance {
			return x, progress, nil
		}
		if i == limit {
			return nil, progress, fmt.Errorf("the residual is still %g after %d iterations", progress.Residual, i)
		}
		if err := a.apply(ctx, ap, p); err != nil {
			return nil, progress, err
		}
		pap, err := matrix.Dot(ctx, g, p, ap)
		if err != nil {
			return nil, progress, err
		}
		x.AddScaledVec(x, rr/pap, p)
		r.AddScaledVec(r, -rr/pap, ap)
		next, err := matrix.Dot(ctx, g, r, r)
		if err != nil {
			return nil, progress, err
		}
		p.AddScaledVec(r, next/rr, p)
		rr = next
	}
}
