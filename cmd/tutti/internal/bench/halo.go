package bench

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grid"
)

// haloContenders is contenders for a halo update with faces of so many bytes.
func haloContenders(ctx context.Context, g *collectives.Group, c Case, bytes int, besideC bool) (all []Contender, err error) {
	axis, side := slices.Index(halos, c.Call), int(math.Sqrt(float64(bytes/8)))
	dims, periodic, shape := []int{1, 1, 1}, make([]bool, 3), []int{side, side, side}
	dims[axis], periodic[axis], shape[axis] = int(g.Size()), true, side*int(g.Size())
	ring, err := grid.New(ctx, g, dims, periodic)
	if err != nil {
		return nil, err
	}
	u, err := grid.NewArray[float64](ctx, ring, shape, 1)
	if err != nil {
		return nil, err
	}
	loops := []Loop{Repeat(func() error { return u.UpdateHalo(ctx, grid.Faces) })}
	if besideC {
		loops = append(loops, halosInC(axis, side, u.Data)...)
	}
	for i, loop := range loops {
		name := []string{"tutti", "C"}[min(i, 1)]
		if err := g.Agree(ctx, "on the result of "+name, verifyHalo(u, axis, loop)); err != nil {
			return nil, err
		}
		all = append(all, Contender{Name: name, Time: func(times int) (float64, error) { return loop.Time(ctx, g, nil, times) }})
	}
	return all, nil
}

// verifyHalo makes one update of cells that hold their place along the axis, from 1.
func verifyHalo(u *grid.Array[float64], axis int, loop Loop) error {
	clear(u.Data)
	for i, at := range u.Cells() {
		u.Data[i] = float64(1 + at[axis])
	}
	if err := loop(1); err != nil {
		return err
	}
	length, stride := u.Shape()[axis], u.Strides()[axis]
	for i, at := range u.Cells() {
		for _, step := range [...]int{-1, +1} {
			if got, want := u.Data[i+step*stride], float64(1+(at[axis]+step+length)%length); got != want {
				return fmt.Errorf("the cell beside %v is %v, not %v", at, got, want)
			}
		}
	}
	return nil
}
