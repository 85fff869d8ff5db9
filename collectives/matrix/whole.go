package matrix

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tutti-hpc/tutti/collectives"
)

// Broadcast copies the root's m to m on every other rank, where it is empty or
// has the same shape. It is collective.
func Broadcast[M Dense](ctx context.Context, g *collectives.Group, m M, root collectives.Rank) error {
	own := blockOf(m).shape
	shapes := []shape{own}
	if err := collectives.Broadcast(ctx, g, shapes, root); err != nil {
		return failed("Broadcast", err)
	}
	if err := g.Agree(ctx, fmt.Sprintf("Broadcast of a %v %T", cmp.Or(own, shapes[0]), m), notNil(m)); err != nil {
		return failed("Broadcast", err)
	}
	b := sized(m, shapes[0])
	if g.Rank() == root {
		return failed("Broadcast", collectives.Broadcast(ctx, g, b.elements(), root))
	}
	return failed("Broadcast", b.update(func(flat []float64) error { return collectives.Broadcast(ctx, g, flat, root) }))
}

// AllReduce combines the ranks' matrices element by element, and leaves the
// result in m on all of them. It is collective, and all have the same shape.
func AllReduce[M Dense](ctx context.Context, g *collectives.Group, m M, op collectives.Op) error {
	return reduce(ctx, g, "AllReduce", m, func(flat []float64) error { return collectives.AllReduce(ctx, g, flat, op) })
}

// Reduce is [AllReduce] that changes m on the root only. It is collective.
func Reduce[M Dense](ctx context.Context, g *collectives.Group, m M, op collectives.Op, root collectives.Rank) error {
	return reduce(ctx, g, "Reduce", m, func(flat []float64) error { return collectives.Reduce(ctx, g, flat, op, root) })
}

func reduce[M Dense](ctx context.Context, g *collectives.Group, name string, m M, collective func([]float64) error) error {
	b := blockOf(m)
	if err := g.Agree(ctx, fmt.Sprintf("%s of a %v %T", name, b.shape, m), notNil(m)); err != nil {
		return failed(name, err)
	}
	return failed(name, b.update(collective))
}

// failed names the call in an error, and leaves nil as it is.
func failed(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("matrix: %s: %w", name, err)
}
