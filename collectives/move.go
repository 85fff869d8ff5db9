package collectives

import (
	"context"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
)

// Broadcast copies the root's buf to buf on every other member. It is
// collective.
func Broadcast[T any](ctx context.Context, g *Group, buf []T, root Rank) error {
	return g.run(ctx, broadcast(new(call.Call), g, buf, root))
}

// IBroadcast starts a [Broadcast].
func IBroadcast[T any](ctx context.Context, g *Group, buf []T, root Rank) *Request {
	return g.start(ctx, broadcast(new(call.Call), g, buf, root))
}

func broadcast[T any](c *call.Call, g *Group, buf []T, root Rank) *call.Call {
	describe(c, g, call.NameBroadcast, call.Broadcast, len(buf), buf, buf)
	g.setRoot(c, root)
	return c
}

// AllGather joins every member's src, in rank order, in dst on all of them. It
// is collective. dst is Size times as long as src.
func AllGather[T any](ctx context.Context, g *Group, dst, src []T) error {
	return g.run(ctx, allGather(new(call.Call), g, dst, src))
}

// IAllGather starts an [AllGather].
func IAllGather[T any](ctx context.Context, g *Group, dst, src []T) *Request {
	return g.start(ctx, allGather(new(call.Call), g, dst, src))
}

func allGather[T any](c *call.Call, g *Group, dst, src []T) *call.Call {
	describe(c, g, call.NameAllGather, call.AllGather, len(src), dst, src)
	g.wantBlocks(c, "dst", len(dst))
	g.detach(c)
	return c
}

// Gather is [AllGather] to the root alone; dst is nil on the other members. It
// is collective.
func Gather[T any](ctx context.Context, g *Group, dst, src []T, root Rank) error {
	return g.run(ctx, gather(new(call.Call), g, dst, src, root))
}

// IGather starts a [Gather].
func IGather[T any](ctx context.Context, g *Group, dst, src []T, root Rank) *Request {
	return g.start(ctx, gather(new(call.Call), g, dst, src, root))
}

func gather[T any](c *call.Call, g *Group, dst, src []T, root Rank) *call.Call {
	describe(c, g, call.NameGather, call.Gather, len(src), dst, src)
	g.setRoot(c, root)
	g.wantBlocksOnRoot(c, "dst", len(dst))
	g.detach(c)
	return c
}

// Scatter copies block i of the root's src to dst on rank i. It is collective.
// src is Size times as long as dst on the root, and nil on the other members.
func Scatter[T any](ctx context.Context, g *Group, dst, src []T, root Rank) error {
	return g.run(ctx, scatter(new(call.Call), g, dst, src, root))
}

// IScatter starts a [Scatter].
func IScatter[T any](ctx context.Context, g *Group, dst, src []T, root Rank) *Request {
	return g.start(ctx, scatter(new(call.Call), g, dst, src, root))
}

func scatter[T any](c *call.Call, g *Group, dst, src []T, root Rank) *call.Call {
	describe(c, g, call.NameScatter, call.Scatter, len(dst), dst, src)
	g.setRoot(c, root)
	g.wantBlocksOnRoot(c, "src", len(src))
	g.detach(c)
	return c
}

// AllToAll cuts src and dst into Size equal blocks, and copies block j of src
// on rank i to block i of dst on rank j. It is collective. If dst and src
// overlap, it works from a copy of src.
func AllToAll[T any](ctx context.Context, g *Group, dst, src []T) error {
	return g.run(ctx, allToAll(new(call.Call), g, dst, src))
}

// IAllToAll starts an [AllToAll].
func IAllToAll[T any](ctx context.Context, g *Group, dst, src []T) *Request {
	return g.start(ctx, allToAll(new(call.Call), g, dst, src))
}

func allToAll[T any](c *call.Call, g *Group, dst, src []T) *call.Call {
	describe(c, g, call.NameAllToAll, call.AllToAll, len(src)/max(len(g.ranks), 1), dst, src)
	g.wantBlocks(c, "src", len(src))
	g.wantBlocks(c, "dst", len(dst))
	g.detach(c)
	return c
}
