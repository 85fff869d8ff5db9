// Heat3d solves the heat equation in a periodic cube by explicit finite differences,
// and writes the field for NumPy. Only simulate knows that there are several ranks, and
// only repeat that there are checkpoints.
//
//	mpirun -n 8 heat3d -n 128 -steps 1000 -o heat.npy
//	python3 -c 'import numpy; print(numpy.load("heat.npy").max())'
package main

import (
	"context"
	"flag"
	"math"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grid"
)

// courant is the time step over the squared spacing. Above 1/6 is unstable.
const courant = 0.125

func main() {
	n := flag.Int("n", 64, "cells along a side")
	steps := flag.Int("steps", 100, "time steps")
	path := flag.String("o", "heat.npy", "the `file` to write")
	flag.Parse()
	collectives.Main(func(ctx context.Context, g *collectives.Group) error { return simulate(ctx, g, *n, *steps, *path) })
}

func simulate(ctx context.Context, g *collectives.Group, n, steps int, path string) error {
	ranks, err := grid.New(ctx, g, []int{0, 0, 0}, []bool{true, true, true})
	if err != nil {
		return err
	}
	u, err := grid.NewArray[float64](ctx, ranks, []int{n, n, n}, 1)
	if err != nil {
		return err
	}
	next := warm(u)
	step := func(ctx context.Context) error {
		if err := u.UpdateHalo(ctx, grid.Faces); err != nil {
			return err
		}
		u.Data, next = diffuse(next, u), u.Data
		return nil
	}
	if err := repeat(ctx, g, u, steps, step); err != nil {
		return err
	}
	return u.WriteNPY(ctx, path)
}

// warm puts a hot spot off the centre, and returns room for the next step.
func warm(u *grid.Array[float64]) (next []float64) {
	n := u.Shape()[0]
	for i, at := range u.Cells() {
		u.Data[i] = initial(at[0], at[1], at[2], n)
	}
	return make([]float64, len(u.Data))
}

func initial(x, y, z, n int) float64 {
	wave := func(at int, centre float64) float64 { return math.Cos(2 * math.Pi * (float64(at)/float64(n) - centre)) }
	return math.Exp(wave(x, 0.1) + 2*wave(y, 0.3) + 3*wave(z, 0.8) - 6)
}

// diffuse writes the next step to next, and returns that.
func diffuse(next []float64, u *grid.Array[float64]) []float64 {
	now, size, s := u.Data, u.Size(), u.Strides()
	for x := range size[0] {
		for y := range size[1] {
			row := u.Index(x, y, 0)
			for i := row; i < row+size[2]; i++ {
				next[i] = now[i] + courant*(now[i-s[0]]+now[i+s[0]]+now[i-s[1]]+now[i+s[1]]+now[i-1]+now[i+1]-6*now[i])
			}
		}
	}
	return next
}
