package collectives

import (
	"context"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
)

// AllGatherV returns every member's src, in rank order. It is collective.
// Lengths may differ; the result is new memory, and nil after an error.
func AllGatherV[T any](ctx context.Context, g *Group, src []T) ([][]T, error) {
	parts := make([][]T, g.Size())
	return unlessFailed(parts, AllGatherVInto(ctx, g, parts, src))
}

// AllGatherVInto is [AllGatherV] that reuses memory. It is collective. dst has Size
// entries, and dst[i] becomes part i: in its own memory if its capacity is enough and
// neither src nor another part needs that, and otherwise in new memory. src may be
// this rank's entry of dst.
func AllGatherVInto[T any](ctx context.Context, g *Group, dst [][]T, src []T) error {
	return g.inTurn(ctx, call.NameAllGatherV, func() error {
		return moveParts(ctx, g, ofSlices[T](g, call.NameAllGatherV), call.AllGather, dst, [][]T{src})
	})
}

// GatherV is [AllGatherV] to the root alone; the other members get nil. It is
// collective.
func GatherV[T any](ctx context.Context, g *Group, src []T, root Rank) ([][]T, error) {
	var parts [][]T
	if g.Rank() == root {
		parts = make([][]T, g.Size())
	}
	return unlessFailed(parts, GatherVInto(ctx, g, parts, src, root))
}

// GatherVInto is [AllGatherVInto] to the root alone; dst is nil on the other
// members. It is collective.
func GatherVInto[T any](ctx context.Context, g *Group, dst [][]T, src []T, root Rank) error {
	return g.inTurn(ctx, call.NameGatherV, func() error {
		return moveParts(ctx, g, ofSlices[T](g, call.NameGatherV).at(g, root), call.Gather, dst, [][]T{src})
	})
}

// ScatterV returns the root's src[i] on rank i. It is collective. src has Size
// parts of any lengths on the root, and is nil on the other members. The result
// is new memory, and nil after an error.
func ScatterV[T any](ctx context.Context, g *Group, src [][]T, root Rank) ([]T, error) {
	return unlessFailed(ScatterVInto(ctx, g, nil, src, root))
}

// ScatterVInto is [ScatterV] that returns the part in dst's memory, if its capacity
// is enough and src does not need it. It is collective. After an error it returns dst.
func ScatterVInto[T any](ctx context.Context, g *Group, dst []T, src [][]T, root Rank) ([]T, error) {
	parts := [][]T{dst}
	err := g.inTurn(ctx, call.NameScatterV, func() error {
		return moveParts(ctx, g, ofSlices[T](g, call.NameScatterV).at(g, root), call.Scatter, parts, src)
	})
	if err != nil {
		return dst, err
	}
	return parts[0], nil
}

// AllToAllV sends src[i] to rank i, and returns what each rank sent to this
// one. It is collective. src has Size parts of any lengths. The result is new
// memory, and nil after an error.
func AllToAllV[T any](ctx context.Context, g *Group, src [][]T) ([][]T, error) {
	parts := make([][]T, g.Size())
	return unlessFailed(parts, AllToAllVInto(ctx, g, parts, src))
}

// AllToAllVInto is [AllToAllV] into dst, whose memory it reuses as [AllGatherVInto]
// does. It is collective. dst may be src, at the price of new memory.
func AllToAllVInto[T any](ctx context.Context, g *Group, dst, src [][]T) error {
	return g.inTurn(ctx, call.NameAllToAllV, func() error {
		return moveParts(ctx, g, ofSlices[T](g, call.NameAllToAllV), call.AllToAll, dst, src)
	})
}

func unlessFailed[T any](result []T, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	return result, nil
}
