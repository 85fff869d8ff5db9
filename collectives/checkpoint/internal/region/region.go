// Package region is the geometry of sharded arrays: which boxes meet, whether they
// cover an array, how a box is cut into tiles, and how its elements are copied.
package region

import (
	"fmt"
	"slices"
	"strings"
)

// MaxDims is how many dimensions a box may have.
const MaxDims = 32

// A Box is the elements whose index i has Offset[d] <= i[d] < Offset[d]+Extent[d]
// in each dimension d.
type Box struct{ Offset, Extent []int }

// New returns an empty box with memory of its own.
func New(dims int) Box {
	both := make([]int, 2*dims)
	return Box{both[:dims:dims], both[dims:]}
}

// Whole returns all of an array, and keeps shape.
func Whole(shape []int) Box { return Box{make([]int, len(shape)), shape} }

// Clone returns a copy with memory of its own.
func (b Box) Clone() Box { return Box{slices.Clone(b.Offset), slices.Clone(b.Extent)} }

func (b Box) end(d int) int { return b.Offset[d] + b.Extent[d] }

// Volume returns the number of elements.
func (b Box) Volume() int {
	n := 1
	for _, extent := range b.Extent {
		n *= extent
	}
	return n
}

// Within reports whether b, which may hold any numbers, is a part of an array.
func (b Box) Within(shape []int) bool {
	for d, n := range shape {
		if b.Offset[d] < 0 || b.Extent[d] < 0 || b.Offset[d] > n || b.Extent[d] > n-b.Offset[d] {
			return false
		}
	}
	return true
}

// Meets reports whether an element is in both boxes.
func (b Box) Meets(other Box) bool {
	for d := range b.Offset {
		if max(b.Offset[d], other.Offset[d]) >= min(b.end(d), other.end(d)) {
			return false
		}
	}
	return true
}

// Intersect overwrites b with the elements that are in both x and y.
func (b Box) Intersect(x, y Box) {
	for d := range b.Offset {
		lo, hi := max(x.Offset[d], y.Offset[d]), min(x.end(d), y.end(d))
		b.Offset[d], b.Extent[d] = lo, max(0, hi-lo)
	}
}

// Include grows b until it holds other.
func (b Box) Include(other Box) {
	for d := range b.Offset {
		lo, hi := min(b.Offset[d], other.Offset[d]), max(b.end(d), other.end(d))
		b.Offset[d], b.Extent[d] = lo, hi-lo
	}
}

// String spells b as NumPy does a slice: [0:4, 8:16].
func (b Box) String() string {
	ranges := make([]string, len(b.Offset))
	for d := range ranges {
		ranges[d] = fmt.Sprintf("%d:%d", b.Offset[d], b.end(d))
	}
	return "[" + strings.Join(ranges, ", ") + "]"
}
