package grid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/collectives"
)

// Redistribute copies src to dst, an array of the same shape on another grid of the same
// ranks: from slabs to pencils, say, between the steps of a parallel FFT. It is
// collective. It leaves dst's halo alone, and after an error its block too.
func Redistribute[T any](ctx context.Context, dst, src *Array[T]) error {
	g, invalid := src.grid.group, cmp.Or(dst.checkData(), src.checkData())
	switch {
	case !slices.Equal(dst.shape, src.shape):
		invalid = fmt.Errorf("dst has the shape %v, but src %v", dst.shape, src.shape)
	case !sameRanks(dst.grid.group, g):
		invalid = errors.New("the grids of dst and src are not of the same ranks in the same order")
	}
	err := g.Agree(ctx, fmt.Sprintf("to redistribute %v to %v", src.describe(), dst.describe()), invalid)
	if err == nil {
		err = move(ctx, g, dst.cut(), src.cut())
	}
	return report("Redistribute", err)
}

func sameRanks(a, b *collectives.Group) bool {
	for rank := collectives.Rank(0); a != b && rank < max(a.Size(), b.Size()); rank++ {
		inA, _ := a.JobRank(rank) // NoRank past its end
		inB, _ := b.JobRank(rank)
		if inA != inB {
			return false
		}
	}
	return true
}

func (a *Array[T]) describe() string {
	return fmt.Sprintf("array %d of %v cells on %v ranks", a.number, a.shape, a.grid.dims)
}

// A cut says which cells each rank holds, and where this rank has its own.
type cut[T any] struct {
	boxesOf func(collectives.Rank) []box
	layout  layout
	data    []T
}

func (a *Array[T]) cut() cut[T] {
	return cut[T]{func(rank collectives.Rank) []box { return []box{a.blockOf(rank)} }, a.layout, a.Data}
}

// move copies the cells that are in both cuts.
func move[T any](ctx context.Context, g *collectives.Group, dst, src cut[T]) error {
	me, out := g.Rank(), map[collectives.Rank][]T{}
	held, wanted := src.boxesOf(me), dst.boxesOf(me)
	for rank := range g.Size() {
		if sections, cells := src.layout.sections(overlaps(held, dst.boxesOf(rank))); cells > 0 {
			out[rank] = make([]T, cells)
			pack(out[rank], src.data, sections)
		}
	}
	own := out[me]
	delete(out, me)
	in, err := collectives.ExchangeSparse(ctx, g, out)
	if err != nil {
		return err
	}
	in[me] = own
	for rank, cells := range in {
		sections, _ := dst.layout.sections(overlaps(src.boxesOf(rank), wanted))
		unpack(cells, dst.data, sections)
	}
	return nil
}
