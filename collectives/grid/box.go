package grid

import "slices"

// A box is the cells from lo up to hi along each dimension, in global coordinates.
type box struct{ lo, hi []int }

func (b box) cells() int {
	n := 1
	for d := range b.lo {
		n *= max(b.hi[d]-b.lo[d], 0)
	}
	return n
}

// with returns b with another range along one dimension.
func (b box) with(dim, lo, hi int) box {
	b = box{slices.Clone(b.lo), slices.Clone(b.hi)}
	b.lo[dim], b.hi[dim] = lo, hi
	return b
}

// overlaps lists what two lists of boxes have in common, in an order that depends on
// nothing else.
func overlaps(as, bs []box) (common []box) {
	for _, a := range as {
		for _, b := range bs {
			both := box{make([]int, len(a.lo)), make([]int, len(a.lo))}
			for d := range a.lo {
				both.lo[d], both.hi[d] = max(a.lo[d], b.lo[d]), min(a.hi[d], b.hi[d])
			}
			if both.cells() > 0 {
				common = append(common, both)
			}
		}
	}
	return common
}

// between returns the cells from first up to end of b in C order, as a few boxes. b is
// one cell thick along the dimensions before dim.
func (b box) between(first, end, dim int) []box {
	if first >= end {
		return nil
	}
	lo, layer := b.lo[dim], b.cells()/(b.hi[dim]-b.lo[dim])
	within := func(i int) []box {
		return b.with(dim, lo+i, lo+i+1).between(max(first-i*layer, 0), min(end-i*layer, layer), dim+1)
	}
	from, to := (first+layer-1)/layer, end/layer // the whole layers
	if from > to {
		return within(to)
	}
	var boxes []box
	if first%layer != 0 {
		boxes = within(from - 1)
	}
	if from < to {
		boxes = append(boxes, b.with(dim, lo+from, lo+to))
	}
	if end%layer != 0 {
		boxes = append(boxes, within(to)...)
	}
	return boxes
}
