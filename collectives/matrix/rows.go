package matrix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/world/partition"
)

// ScatterRows distributes the root's src by rows. It is collective, and src is
// nil on the other ranks.
//
// If the rows of the ranks' dst add up to those of src, each keeps its shape.
// Otherwise the rows are cut as by [partition.Range], and each dst must be empty
// or fit its cut. An uneven cut passes through a copy of each rank's rows.
func ScatterRows[M Dense](ctx context.Context, g *collectives.Group, dst, src M, root collectives.Rank) error {
	return failed("ScatterRows", scatterRows(ctx, g, dst, src, root))
}

func scatterRows[M Dense](ctx context.Context, g *collectives.Group, dst, src M, root collectives.Rank) error {
	call := fmt.Sprintf("ScatterRows of a %T from rank %d", dst, root)
	l, err := survey(ctx, g, call, src, dst, cmp.Or(onRootAlone(g, "src", src, root), notNil(dst)))
	if err != nil {
		return err
	}
	if err := l.cut(l.wholes[root]); err != nil {
		return err
	}
	flat, mine := blockOf(src).elements(), l.parts[g.Rank()]
	if l.even() {
		return sized(dst, mine).update(func(part []float64) error { return collectives.Scatter(ctx, g, part, flat, root) })
	}
	var parts [][]float64
	if g.Rank() == root {
		for _, s := range l.parts {
			parts, flat = append(parts, flat[:s.Rows*s.Cols]), flat[s.Rows*s.Cols:]
		}
	}
	part, err := collectives.ScatterV(ctx, g, parts, root)
	if err == nil {
		sized(dst, mine).fill(part)
	}
	return err
}

// GatherRows stacks the ranks' src, in rank order, in dst on the root. It is
// collective, and dst is nil on the other ranks. The blocks have the same number
// of columns and any number of rows; if those differ, the root holds a second
// copy during the call. src may be a view of dst.
func GatherRows[M Dense](ctx context.Context, g *collectives.Group, dst, src M, root collectives.Rank) error {
	call := fmt.Sprintf("GatherRows of a %T to rank %d", dst, root)
	l, err := survey(ctx, g, call, dst, src, cmp.Or(onRootAlone(g, "dst", dst, root), notNil(src)))
	if err == nil {
		err = stack(l, dst, src,
			func(dst, src []float64) error { return collectives.Gather(ctx, g, dst, src, root) },
			func(src []float64) ([][]float64, error) { return collectives.GatherV(ctx, g, src, root) })
	}
	return failed("GatherRows", err)
}

// AllGatherRows is [GatherRows] to every rank. It is collective.
func AllGatherRows[M Dense](ctx context.Context, g *collectives.Group, dst, src M) error {
	l, err := survey(ctx, g, fmt.Sprintf("AllGatherRows of a %T", dst), dst, src, cmp.Or(notNil(dst), notNil(src)))
	if err == nil {
		err = stack(l, dst, src,
			func(dst, src []float64) error { return collectives.AllGather(ctx, g, dst, src) },
			func(src []float64) ([][]float64, error) { return collectives.AllGatherV(ctx, g, src) })
	}
	return failed("AllGatherRows", err)
}

// stack gathers by whichever collective suits the layout. dst may be nil.
func stack[M Dense](l layout, dst, src M, even func(dst, src []float64) error, uneven func(src []float64) ([][]float64, error)) error {
	whole, err := l.stacked()
	if err != nil {
		return err
	}
	if dst == nil {
		whole = shape{}
	}
	mine := blockOf(src).elements()
	if l.even() {
		return sized(dst, whole).update(func(flat []float64) error { return even(flat, mine) })
	}
	parts, err := uneven(mine)
	if err == nil {
		sized(dst, whole).fill(parts...)
	}
	return err
}

func onRootAlone[M Dense](g *collectives.Group, name string, m M, root collectives.Rank) error {
	switch {
	case root >= g.Size():
		return fmt.Errorf("root %d is out of range for a group of %d", root, g.Size())
	case g.Rank() == root && m == nil:
		return errors.New(name + " is nil on the root")
	case g.Rank() != root && m != nil:
		return errors.New(name + " must be nil on a rank that is not the root")
	}
	return nil
}

// A layout holds every rank's shapes. All ranks have the same one, so they reach
// the same verdict on it with no further message.
type layout struct{ wholes, parts []shape }

func survey[M Dense](ctx context.Context, g *collectives.Group, call string, whole, part M, failure error) (l layout, err error) {
	if err := g.Agree(ctx, call, failure); err != nil {
		return l, err
	}
	all := make([][2]shape, g.Size())
	if err := collectives.AllGather(ctx, g, all, [][2]shape{{blockOf(whole).shape, blockOf(part).shape}}); err != nil {
		return l, err
	}
	for _, shapes := range all {
		l.wholes, l.parts = append(l.wholes, shapes[0]), append(l.parts, shapes[1])
	}
	return l, nil
}

func mismatch(format string, args ...any) error {
	return fmt.Errorf("%w: %s", collectives.ErrMismatch, fmt.Sprintf(format, args...))
}

func (l layout) even() bool {
	return !slices.ContainsFunc(l.parts, func(s shape) bool { return s != l.parts[0] })
}

func (l layout) rows() (total int) {
	for _, s := range l.parts {
		total += s.Rows
	}
	return total
}

// cut works out the shape of each part of whole.
func (l layout) cut(whole shape) error {
	given := l.rows()
	for rank, have := range l.parts {
		want := shape{have.Rows, whole.Cols}
		if given != whole.Rows {
			lo, hi, err := partition.Range(whole.Rows, collectives.Rank(rank), collectives.Rank(len(l.parts)))
			if err != nil {
				return err
			}
			want.Rows = hi - lo
		}
		if !have.empty() && have != want {
			return mismatch("src is %v and the ranks' dst have %d rows in all, so that of rank %d must be %v, but it is %v",
				whole, given, rank, want, have)
		}
		if !want.empty() {
			l.parts[rank] = want
		}
	}
	return nil
}

// stacked returns the shape of the parts together, which the wholes must have.
func (l layout) stacked() (whole shape, err error) {
	if first := slices.IndexFunc(l.parts, func(s shape) bool { return !s.empty() }); first >= 0 {
		whole = shape{l.rows(), l.parts[first].Cols}
		for rank, s := range l.parts {
			if !s.empty() && s.Cols != whole.Cols {
				return whole, mismatch("src is %v on rank %d but %v on rank %d", l.parts[first], first, s, rank)
			}
		}
	}
	for rank, s := range l.wholes {
		if !s.empty() && s != whole {
			return whole, mismatch("the ranks' rows make a %v matrix, but dst is %v on rank %d", whole, s, rank)
		}
	}
	return whole, nil
}
