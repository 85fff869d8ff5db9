package grid

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"reflect"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/world/partition"
)

// An Array is one rank's part of a global array: its block, within a halo.
type Array[T any] struct {
	// Data has the block and the halo, in C order. [Array.Index] and [Array.Strides]
	// find a cell in it. It may be swapped for another slice of its length.
	Data []T

	grid   *Grid
	number uint32 // among the grid's arrays, from 1
	shape  []int
	halo   int
	block  box
	length int // of Data
	layout layout
	update haloUpdate[T]
}

// NewArray returns a global array of zeros, with a block for each rank of the grid and
// halo cells on every side of that. It is collective. T holds no pointer.
//
// Where the ranks along a dimension do not divide the shape, the first blocks are one
// cell longer. A block must be at least as thick as the halo that it fills.
func NewArray[T any](ctx context.Context, g *Grid, shape []int, halo int) (*Array[T], error) {
	a, t := &Array[T]{grid: g, shape: slices.Clone(shape), halo: halo}, reflect.TypeFor[T]()
	invalid := cmp.Or(g.ended, elem.Check(t), a.checkShape())
	if err := g.group.Agree(ctx, fmt.Sprintf("on an array of %v %v with a halo of %d", shape, t, halo), invalid); err != nil {
		return nil, report("NewArray", err)
	}
	g.arrays++
	a.number, a.block = g.arrays, a.blockOf(g.group.Rank())
	padded := a.Size()
	for d := range padded {
		padded[d] += 2 * halo
	}
	a.layout.strides = stridesOf(padded)
	for d, stride := range a.layout.strides {
		a.layout.origin += (halo - a.block.lo[d]) * stride
	}
	a.length = padded[0] * a.layout.strides[0]
	a.Data, a.update.links = make([]T, a.length), a.links()
	if err := a.shareFaces(ctx); err != nil {
		return nil, report("NewArray", err)
	}
	return a, nil
}

// checkShape comes to the same result on every rank.
func (a *Array[T]) checkShape() error {
	const maxBlock, maxArray = 1 << 44, 1 << 62 // bytes
	g := a.grid
	if len(a.shape) != len(g.dims) {
		return fmt.Errorf("the shape %v does not have the grid's %d dimensions", a.shape, len(g.dims))
	}
	if a.halo < 0 || slices.Min(a.shape) < 0 {
		return fmt.Errorf("the shape %v or the halo of %d is negative", a.shape, a.halo)
	}
	block, whole := float64(max(elementSize[T](), 1)), float64(max(elementSize[T](), 1))
	for d, cells := range a.shape {
		if thinnest := cells / g.dims[d]; thinnest < a.halo && (g.dims[d] > 1 || g.periodic[d]) {
			return fmt.Errorf("a block is thinner than the halo of %d: along dimension %d, %d cells on %d ranks leave one of %d",
				a.halo, d, cells, g.dims[d], thinnest)
		}
		block *= max(math.Ceil(float64(cells)/float64(g.dims[d]))+2*float64(a.halo), 1)
		whole *= float64(max(cells, 1))
	}
	if block > maxBlock || whole > maxArray {
		return fmt.Errorf("the shape %v is too large: a block would take %.3g bytes", a.shape, block)
	}
	return nil
}

func (a *Array[T]) blockOf(rank collectives.Rank) box {
	b := box{lo: a.grid.coordsOf(rank), hi: make([]int, len(a.shape))}
	for d, at := range b.lo {
		b.lo[d], b.hi[d], _ = partition.Range(a.shape[d], collectives.Rank(at), collectives.Rank(a.grid.dims[d])) // both are checked
	}
	return b
}

func (a *Array[T]) whole() box { return box{make([]int, len(a.shape)), a.shape} }

func (a *Array[T]) checkData() error {
	if len(a.Data) != a.length {
		return fmt.Errorf("the array's Data has %d elements, not %d", len(a.Data), a.length)
	}
	return nil
}

// Shape returns the size of the global array.
func (a *Array[T]) Shape() []int { return slices.Clone(a.shape) }

// Start returns the global coordinates of the first cell of this rank's block.
func (a *Array[T]) Start() []int { return slices.Clone(a.block.lo) }

// Size returns that of this rank's block, without the halo.
func (a *Array[T]) Size() []int {
	size := slices.Clone(a.block.hi)
	for d, lo := range a.block.lo {
		size[d] -= lo
	}
	return size
}

// Strides returns how far apart in Data the neighbouring cells along each dimension
// are. The last is 1.
func (a *Array[T]) Strides() []int { return slices.Clone(a.layout.strides) }

// Index returns where in Data the cell with these local coordinates is. It panics
// unless that is a cell of the block or its halo.
func (a *Array[T]) Index(local ...int) int {
	checkCoordinates("Index", len(local), len(a.shape))
	index := 0
	for d, at := range local {
		if size := a.block.hi[d] - a.block.lo[d]; at < -a.halo || at >= size+a.halo {
			panic(fmt.Sprintf("grid: Index: %d along dimension %d is outside a block of %d with a halo of %d", at, d, size, a.halo))
		}
		index += (at + a.halo) * a.layout.strides[d]
	}
	return index
}

// Cells yields each cell of this rank's block, in order, as its index in Data and its
// global coordinates. The slice is reused, and must not be changed.
func (a *Array[T]) Cells() iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		at, last := a.Start(), len(a.shape)-1
		for more := a.block.cells() > 0; more; more = a.nextRow(at) {
			row := a.layout.origin
			for d, stride := range a.layout.strides[:last] {
				row += at[d] * stride
			}
			for i := a.block.lo[last]; i < a.block.hi[last]; i++ {
				if at[last] = i; !yield(row+i, at) {
					return
				}
			}
		}
	}
}

func (a *Array[T]) nextRow(at []int) (ok bool) {
	for d := len(at) - 2; d >= 0; d-- {
		if at[d]++; at[d] < a.block.hi[d] {
			return true
		}
		at[d] = a.block.lo[d]
	}
	return false
}

// Dense returns this rank's block of a 2-D array as a matrix that shares its Data. It
// is local. An empty block gives an empty matrix.
func Dense(a *Array[float64]) (*mat.Dense, error) {
	if len(a.shape) != 2 {
		return nil, report("Dense", fmt.Errorf("the array has %d dimensions, not 2", len(a.shape)))
	}
	if err := a.checkData(); err != nil {
		return nil, report("Dense", err)
	}
	if a.block.cells() == 0 {
		return new(mat.Dense), nil
	}
	size, h := a.Size(), a.halo
	return mat.NewDense(size[0]+2*h, size[1]+2*h, a.Data).Slice(h, h+size[0], h, h+size[1]).(*mat.Dense), nil
}
