package checkpoint

import (
	"slices"

	"github.com/tutti-hpc/tutti/collectives/grid"
)

// FromGrid returns this rank's block of a, without the halo, as a box of the array of
// that name. It stands for whichever slice a.Data is when it is saved or loaded. A load
// leaves the halo as it was.
func FromGrid[T any](array string, a *grid.Array[T]) Shard { return gridBlock[T]{array, a} }

type gridBlock[T any] struct {
	name  string
	array *grid.Array[T]
}

func (g gridBlock[T]) view() (view, error) {
	a := g.array
	if a == nil {
		return view{}, Array{Name: g.name}.errorf("the grid's array is nil")
	}
	b := Box[T]{Array: g.name, Shape: a.Shape(), Offset: a.Start(), Extent: a.Size(), Strides: a.Strides()}
	if len(b.Extent) > 0 && slices.Min(b.Extent) > 0 {
		first := a.Index(make([]int, len(b.Extent))...)
		b.Data = a.Data[min(first, len(a.Data)):]
	}
	return b.view()
}
