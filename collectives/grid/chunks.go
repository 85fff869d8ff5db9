package grid

import (
	"unsafe"

	"github.com/tutti-hpc/tutti/collectives"
)

// A file is read and written in two phases. Each rank has one range of its bytes, which
// it goes through in chunks, and the ranks exchange those for their blocks.
const (
	// maxPage is the largest page of any host. Two hosts that write within one page can
	// undo each other's writes on NFS, so ranges and chunks end on multiples of it.
	maxPage  = 64 << 10
	maxChunk = 4 << 20
)

func elementSize[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// eachChunk calls use with this rank's chunk of each round, which may be empty: as a cut
// of the array, and with the number of its first cell. lead is how many cells would fit
// before the array in the file.
func (a *Array[T]) eachChunk(lead int, use func(chunk cut[T], first int) error) error {
	g, whole := a.grid.group, a.whole()
	page, cells := maxPage/elementSize[T](), whole.cells()
	pages := (lead + cells + page - 1) / page
	each := (pages + int(g.Size()) - 1) / int(g.Size()) * page
	step := min(each, maxChunk/elementSize[T]())
	buf := make([]T, step)
	for offset := 0; offset < each; offset += step {
		span := func(rank collectives.Rank) (first, end int) {
			start := int(rank)*each - lead
			return min(max(start+offset, 0), cells), min(max(start+min(offset+step, each), 0), cells)
		}
		first, end := span(g.Rank())
		boxesOf := func(rank collectives.Rank) []box {
			first, end := span(rank)
			return whole.between(first, end, 0)
		}
		if err := use(cut[T]{boxesOf, layout{-first, stridesOf(a.shape)}, buf[:end-first]}, first); err != nil {
			return err
		}
	}
	return nil
}
