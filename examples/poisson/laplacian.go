package main

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/world/partition"
)

// A laplacian is this rank's part of the five-point stencil for -Δ on an n by n grid.
type laplacian struct {
	g            *collectives.Group
	n, rows      int
	above, below []float64 // the neighbours' nearest rows; zeros at the edge
}

func newLaplacian(g *collectives.Group, n int) (*laplacian, error) {
	if n < int(g.Size()) {
		return nil, fmt.Errorf("-n is %d, but each of the %d ranks needs a row", n, g.Size())
	}
	lo, hi, err := partition.Range(n, g.Rank(), g.Size())
	return &laplacian{g, n, hi - lo, make([]float64, n), make([]float64, n)}, err
}

// apply sets dst to the stencil of src. It is collective.
func (a *laplacian) apply(ctx context.Context, dst, src *mat.VecDense) error {
	in, out := mat.NewDense(a.rows, a.n, src.RawVector().Data), mat.NewDense(a.rows, a.n, dst.RawVector().Data)
	if err := a.exchange(ctx, in.RawRowView(0), in.RawRowView(a.rows-1)); err != nil {
		return err
	}
	scale := float64((a.n + 1) * (a.n + 1)) // 1/h²
	for i := range a.rows {
		up, row, down, result := a.above, in.RawRowView(i), a.below, out.RawRowView(i)
		if i > 0 {
			up = in.RawRowView(i - 1)
		}
		if i < a.rows-1 {
			down = in.RawRowView(i + 1)
		}
		for j := range row {
			sum := 4*row[j] - up[j] - down[j]
			if j > 0 {
				sum -= row[j-1]
			}
			if j < a.n-1 {
				sum -= row[j+1]
			}
			result[j] = scale * sum
		}
	}
	return nil
}

// exchange swaps the first and last rows for the neighbours'.
func (a *laplacian) exchange(ctx context.Context, first, last []float64) (err error) {
	var requests []*collectives.Request
	swap := func(halo, edge []float64, peer collectives.Rank) {
		requests = append(requests, collectives.IRecv(ctx, a.g, halo, peer), collectives.ISend(ctx, a.g, edge, peer))
	}
	if me := a.g.Rank(); me > 0 {
		swap(a.above, first, me-1)
	}
	if next := a.g.Rank() + 1; next < a.g.Size() {
		swap(a.below, last, next)
	}
	for _, request := range requests {
		err = errors.Join(err, request.Wait())
	}
	return err
}
