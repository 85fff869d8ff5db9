package checkpoint

import (
	"iter"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint/internal/region"
)

// blockOf returns a rank's box when each dimension is cut into so many parts.
func blockOf[T any](name string, shape, parts []int, rank collectives.Rank) Box[T] {
	b, rest := region.New(len(shape)), int(rank)
	for d := len(shape) - 1; d >= 0; d-- {
		i := rest % parts[d]
		b.Offset[d], rest = shape[d]*i/parts[d], rest/parts[d]
		b.Extent[d] = shape[d]*(i+1)/parts[d] - b.Offset[d]
	}
	return Box[T]{Array: name, Shape: shape, Offset: b.Offset, Extent: b.Extent, Data: make([]T, b.Volume())}
}

// elements yields each element of b with its number in the whole array, from 1. It
// shares no code with what it checks.
func (b Box[T]) elements() iter.Seq2[int, *T] {
	return func(yield func(int, *T) bool) {
		count := 1
		for _, extent := range b.Extent {
			count *= extent
		}
		for n := range count {
			number, at, scale, rest := 1, 0, 1, n
			for d := len(b.Shape) - 1; d >= 0; d-- {
				i := rest % b.Extent[d]
				number, scale, rest = number+(b.Offset[d]+i)*scale, scale*b.Shape[d], rest/b.Extent[d]
				if b.Strides != nil {
					at += i * b.Strides[d]
				}
			}
			if b.Strides == nil {
				at = n
			}
			if !yield(number, &b.Data[at]) {
				return
			}
		}
	}
}

// numbered sets each element to its number times factor.
func numbered[T int32 | uint64 | float64](b Box[T], factor T) Box[T] {
	for number, element := range b.elements() {
		*element = T(number) * factor
	}
	return b
}
