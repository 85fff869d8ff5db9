// Hello sums one number from each rank.
package main

import (
	"context"

	"github.com/tutti-hpc/tutti/collectives"
)

func main() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		sum := []int{int(g.Rank()) + 1}
		if err := collectives.AllReduce(ctx, g, sum, collectives.Sum); err != nil {
			return err
		}
		g.Printf("hello from %s: 1 + ... + %d = %d", g.ProcessorName(), g.Size(), sum[0])
		return nil
	})
}
