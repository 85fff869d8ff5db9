package main

import (
	"context"
	"math"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint"
)

const (
	rate    = 0.01
	beta1   = 0.9
	beta2   = 0.999
	epsilon = 1e-8
)

// An adam is one rank's part of the optimizer, sharded as in ZeRO's first stage: each
// rank keeps the moments of weights lo to hi, and updates only those.
type adam struct {
	group             *collectives.Group
	weights, gradient []float64 // all of them, padded to a whole block for each rank
	block, lo, hi     int
	mean, square      []float64
}

func newAdam(g *collectives.Group, weights []float64) *adam {
	ranks := int(g.Size())
	a := &adam{group: g, block: (parameters + ranks - 1) / ranks}
	a.lo = min(int(g.Rank())*a.block, parameters)
	a.hi = min(a.lo+a.block, parameters)
	a.weights, a.gradient = make([]float64, ranks*a.block), make([]float64, ranks*a.block)
	a.mean, a.square = make([]float64, a.hi-a.lo), make([]float64, a.hi-a.lo)
	copy(a.weights, weights)
	return a
}

// shards returns this rank's moments, and the weights from lo to hi.
func (a *adam) shards(lo, hi int) []checkpoint.Shard {
	box := func(array string, offset int, data []float64) checkpoint.Box[float64] {
		return checkpoint.Box[float64]{
			Array: array, Shape: []int{parameters},
			Offset: []int{offset}, Extent: []int{len(data)}, Data: data,
		}
	}
	return []checkpoint.Shard{box("weights", lo, a.weights[lo:hi]), box("adam/mean", a.lo, a.mean), box("adam/square", a.lo, a.square)}
}

// step applies the gradients that the ranks have summed over so many samples in all,
// and clears them. It is collective.
func (a *adam) step(ctx context.Context, number int, samples int64) error {
	sums := make([]float64, a.block)
	if err := collectives.ReduceScatter(ctx, a.group, sums, a.gradient, collectives.Sum); err != nil {
		return err
	}
	clear(a.gradient)
	own := a.weights[int(a.group.Rank())*a.block:][:a.block]
	bias1, bias2 := 1-math.Pow(beta1, float64(number)), 1-math.Pow(beta2, float64(number))
	for i := range a.mean {
		gradient := sums[i] / float64(samples)
		a.mean[i] = beta1*a.mean[i] + (1-beta1)*gradient
		a.square[i] = beta2*a.square[i] + (1-beta2)*gradient*gradient
		own[i] -= rate * a.mean[i] / bias1 / (math.Sqrt(a.square[i]/bias2) + epsilon)
	}
	return collectives.AllGather(ctx, a.group, a.weights, own)
}
