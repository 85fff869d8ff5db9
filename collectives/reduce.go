package collectives

import (
	"context"
	"errors"
	"fmt"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/world"
)

// Number covers Go's numeric types and the types defined on them.
type Number interface {
	world.Integer | ~float32 | ~float64 | ~complex64 | ~complex128
}

// Op says how a reduction combines elements. The arithmetic is Go's: integers
// wrap, and Min and Max are the builtins, so NaN wins and -0 is less than +0.
//
// The order of operands depends only on the call and on where the ranks run,
// so results have the same bits on every rank and in every run. A large float
// sum that goes to MPI is as repeatable as the MPI library makes it.
type Op uint8

// The ops, and the elements that each applies to.
const (
	Sum    = Op(kernel.Sum)    // numbers
	Prod   = Op(kernel.Prod)   // numbers
	Min    = Op(kernel.Min)    // integers and floats
	Max    = Op(kernel.Max)    // integers and floats
	BitOr  = Op(kernel.BitOr)  // integers
	BitAnd = Op(kernel.BitAnd) // integers
	BitXor = Op(kernel.BitXor) // integers
	Avg    = Op(kernel.Avg)    // floats and complex numbers: the Sum, divided by the number of ranks in it
)

func (op Op) String() string { return kernel.Op(op).String() }

// AllReduce combines every member's buf by op, element by element, and leaves
// the result in buf on all of them. It is collective.
func AllReduce[T Number](ctx context.Context, g *Group, buf []T, op Op) error {
	return g.run(ctx, allReduce(new(call.Call), g, buf, op))
}

// IAllReduce starts an [AllReduce].
func IAllReduce[T Number](ctx context.Context, g *Group, buf []T, op Op) *Request {
	return g.start(ctx, allReduce(new(call.Call), g, buf, op))
}

func allReduce[T Number](c *call.Call, g *Group, buf []T, op Op) *call.Call {
	describe(c, g, call.NameAllReduce, call.AllReduce, len(buf), buf, buf)
	setOp(c, op)
	return c
}

// AllReduceFunc is [AllReduce] by a function, on any pointer-free type. It is
// collective. The function must be associative and the same on every rank. It
// need not commute: a always stands for lower ranks than b. If it panics, the
// group is broken.
func AllReduceFunc[T any](ctx context.Context, g *Group, buf []T, combine func(a, b T) T) error {
	var c call.Call
	describe(&c, g, call.NameAllReduceFunc, call.AllReduce, len(buf), buf, buf)
	if c.Kernel = kernel.Of(combine); combine == nil {
		refuse(&c.Invalid, errors.New("the function is nil"))
	}
	returned := false
	defer func() {
		if !returned && g.Member() {
			g.team.Context.BreakEverywhere(fmt.Errorf("the function of AllReduceFunc panicked on rank %d", g.Rank()))
		}
	}()
	err := g.inTurn(ctx, c.Name, func() error { return g.team.Run(ctx, &c) })
	returned = true
	return err
}

// Reduce is [AllReduce] that changes buf on the root only. It is collective.
func Reduce[T Number](ctx context.Context, g *Group, buf []T, op Op, root Rank) error {
	return g.run(ctx, reduce(new(call.Call), g, buf, op, root))
}

// IReduce starts a [Reduce].
func IReduce[T Number](ctx context.Context, g *Group, buf []T, op Op, root Rank) *Request {
	return g.start(ctx, reduce(new(call.Call), g, buf, op, root))
}

func reduce[T Number](c *call.Call, g *Group, buf []T, op Op, root Rank) *call.Call {
	describe(c, g, call.NameReduce, call.Reduce, len(buf), buf, buf)
	setOp(c, op)
	g.setRoot(c, root)
	return c
}

// ReduceScatter combines every member's src by op, and leaves block i of the
// result in dst on rank i. It is collective. src is Size times as long as dst.
func ReduceScatter[T Number](ctx context.Context, g *Group, dst, src []T, op Op) error {
	return g.run(ctx, reduceScatter(new(call.Call), g, dst, src, op))
}

// IReduceScatter starts a [ReduceScatter].
func IReduceScatter[T Number](ctx context.Context, g *Group, dst, src []T, op Op) *Request {
	return g.start(ctx, reduceScatter(new(call.Call), g, dst, src, op))
}

func reduceScatter[T Number](c *call.Call, g *Group, dst, src []T, op Op) *call.Call {
	describe(c, g, call.NameReduceScatter, call.ReduceScatter, len(dst), dst, src)
	setOp(c, op)
	g.wantBlocks(c, "src", len(src))
	g.detach(c)
	return c
}

// Scan replaces buf on rank i with the combination by op of ranks 0 to i, both
// included. It is collective.
func Scan[T Number](ctx context.Context, g *Group, buf []T, op Op) error {
	return g.run(ctx, scan(new(call.Call), g, buf, op))
}

// IScan starts a [Scan].
func IScan[T Number](ctx context.Context, g *Group, buf []T, op Op) *Request {
	return g.start(ctx, scan(new(call.Call), g, buf, op))
}

func scan[T Number](c *call.Call, g *Group, buf []T, op Op) *call.Call {
	describe(c, g, call.NameScan, call.Scan, len(buf), buf, buf)
	setOp(c, op)
	return c
}
