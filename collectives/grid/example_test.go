package grid_test

import (
	"context"
	"fmt"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grid"
)

func ExampleArray_StartHalo() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		ring, err := grid.New(ctx, g, []int{0}, []bool{true})
		if err != nil {
			return err
		}
		u, err := grid.NewArray[int](ctx, ring, []int{4}, 1)
		if err != nil {
			return err
		}
		for i, at := range u.Cells() {
			u.Data[i] = 10 + at[0]
		}
		if err := u.StartHalo(ctx, grid.Faces); err != nil {
			return err
		}
		fmt.Println("work on the cells that need no halo")
		if err := u.WaitHalo(); err != nil {
			return err
		}
		fmt.Println(u.Data)
		return nil
	})
	// Output:
	// work on the cells that need no halo
	// [13 10 11 12 13 10]
}
