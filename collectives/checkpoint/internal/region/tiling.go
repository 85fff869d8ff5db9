package region

import (
	"iter"
	"slices"
)

// A Tiling cuts a box that is not empty into tiles, which are numbered in C order.
// The last in each dimension may be short.
type Tiling struct {
	Box
	Tile []int // the extents of a tile
}

func divideUp(a, b int) int { return (a-1)/b + 1 }

// Cut returns tiles of at most the given volume. It makes about as many along each
// dimension, so that whichever way the box is cut later, the tiles at the cut are
// a small share. While it can, it keeps rows of shortestRow, which copy faster.
func Cut(b Box, volume, shortestRow int) Tiling {
	t := Tiling{b, slices.Clone(b.Extent)}
	last := len(t.Tile) - 1
	for (Box{Extent: t.Tile}).Volume() > max(volume, 1) {
		axis := -1
		for d, extent := range t.Tile {
			if extent > 1 && (axis < 0 || t.along(d) < t.along(axis) && (d < last || extent >= 2*shortestRow)) {
				axis = d
			}
		}
		t.Tile[axis] = divideUp(t.Tile[axis], 2)
	}
	return t
}

// Slabs cuts an array into tiles of at most the given volume, each of which goes on in
// C order where the one before has ended.
func Slabs(shape []int, volume int) Tiling {
	t := Tiling{Whole(shape), make([]int, len(shape))}
	for d, n := range slices.Backward(shape) {
		t.Tile[d] = max(1, min(n, volume))
		volume /= n
	}
	return t
}

func (t Tiling) along(d int) int { return divideUp(t.Extent[d], t.Tile[d]) }

// Count returns the number of tiles.
func (t Tiling) Count() int {
	n := 1
	for d := range t.Tile {
		n *= t.along(d)
	}
	return n
}

// Locate overwrites tile with tile number n, and returns how many elements the
// tiles before it hold.
func (t Tiling) Locate(tile Box, n int) (before int) {
	inner := 1 // the elements of the box in the dimensions after d
	for d := len(t.Tile) - 1; d >= 0; d-- {
		along := t.along(d)
		start := n % along * t.Tile[d]
		tile.Offset[d], tile.Extent[d] = t.Offset[d]+start, min(t.Tile[d], t.Extent[d]-start)
		before = before*tile.Extent[d] + start*inner
		n, inner = n/along, inner*t.Extent[d]
	}
	return before
}

// Meeting yields, in order, the numbers of the tiles that meet b.
func (t Tiling) Meeting(b Box) iter.Seq[int] {
	return func(yield func(int) bool) {
		if t.Meets(b) {
			t.visit(b, 0, 0, yield)
		}
	}
}

func (t Tiling) visit(b Box, d, outer int, yield func(int) bool) bool {
	if d == len(t.Tile) {
		return yield(outer)
	}
	lo, hi := max(b.Offset[d], t.Offset[d])-t.Offset[d], min(b.end(d), t.end(d))-t.Offset[d]
	for i, end, along := lo/t.Tile[d], divideUp(hi, t.Tile[d]), t.along(d); i < end; i++ {
		if !t.visit(b, d+1, outer*along+i, yield) {
			return false
		}
	}
	return true
}
