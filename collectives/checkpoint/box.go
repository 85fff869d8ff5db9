package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/tutti-hpc/tutti/collectives/checkpoint/internal/region"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// A Box is a rectangular part of a sharded array, in this rank's memory. T must
// hold no pointers.
type Box[T any] struct {
	// Array names the whole array. It is any text but the empty one.
	Array string
	// Shape is the length of the whole array in each dimension.
	Shape []int
	// Offset is the index in the array of the box's first element, and Extent is
	// the length of the box in each dimension. A box may be empty.
	Offset, Extent []int

	// Data starts with the box's first element. It is used in place.
	Data []T
	// Strides says, for each dimension, how many elements apart neighbours are in
	// Data. Nil means that Data is the box and nothing else, in C order.
	Strides []int
}

// A Shard is a [Box] of any element type.
type Shard interface {
	view() (view, error)
}

// An Array describes a sharded array.
type Array struct {
	Name  string
	Shape []int
	// Element is the structure of the element type, without the names of types:
	// "float32", "[3]int64" or "struct{U float64; V float64}".
	Element     string
	ElementSize int // in bytes
}

// Limits far above real use, which keep the arithmetic on indices exact.
const (
	maxDims        = region.MaxDims
	maxText        = 1 << 16 // of a name or an Element
	maxElementSize = 1 << 20
	maxArraySize   = 1 << 56
)

func (a Array) check() error {
	switch {
	case a.Name == "" || len(a.Name) > maxText:
		return fmt.Errorf("the name has %d bytes, and must have 1 to %d", len(a.Name), maxText)
	case len(a.Shape) == 0 || len(a.Shape) > maxDims:
		return fmt.Errorf("Shape has %d dimensions, and must have 1 to %d", len(a.Shape), maxDims) //nolint:staticcheck // a field's name
	case a.ElementSize < 1 || a.ElementSize > maxElementSize || len(a.Element) > maxText:
		return fmt.Errorf("an element takes %d bytes and its description %d: the limits are 1 to %d, and %d", a.ElementSize, len(a.Element), maxElementSize, maxText)
	}
	size := a.ElementSize
	for _, n := range a.Shape {
		if n < 0 || n > maxArraySize/size {
			return fmt.Errorf("the shape %v has a negative length, or makes over %d bytes", a.Shape, maxArraySize)
		}
		size *= max(n, 1)
	}
	return nil
}

func (a Array) matches(b Array) bool {
	return slices.Equal(a.Shape, b.Shape) && a.Element == b.Element && a.ElementSize == b.ElementSize
}

// form is all about a but its name.
func (a Array) form() string { return fmt.Sprintf("%v of %s", a.Shape, a.Element) }

func (a Array) errorf(format string, args ...any) error {
	return fmt.Errorf("array %.200q: %w", a.Name, fmt.Errorf(format, args...))
}

// structure spells t so that renaming a type changes nothing.
func structure(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), structure(t.Elem()))
	case reflect.Struct:
		var fields []string
		for f := range t.Fields() {
			fields = append(fields, f.Name+" "+structure(f.Type))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	}
	return t.Kind().String()
}

// A view is a sound Box, as bytes.
type view struct {
	array  Array
	memory region.Memory
}

func (b Box[T]) view() (view, error) {
	t := reflect.TypeFor[T]()
	v := view{array: Array{b.Array, b.Shape, structure(t), int(t.Size())}}
	v.memory.Box = region.Box{Offset: b.Offset, Extent: b.Extent}
	err := cmp.Or(elem.Check(t), v.array.check())
	if err == nil {
		err = checkBox(v.memory.Box, b.Shape, b.Strides, len(b.Data))
	}
	if err != nil {
		return v, v.array.errorf("%w", err)
	}
	v.memory.Data, v.memory.Strides = elem.Bytes(b.Data), make([]int, len(b.Shape))
	v.memory.Pack(v.array.ElementSize)
	for d, stride := range b.Strides {
		v.memory.Strides[d] = stride * v.array.ElementSize
	}
	return v, nil
}

func checkBox(b region.Box, shape, strides []int, length int) error {
	switch dims := len(shape); {
	case len(b.Offset) != dims || len(b.Extent) != dims || strides != nil && len(strides) != dims:
		return fmt.Errorf("a box has Offset %v, Extent %v and Strides %v, but the shape %v has %d dimensions", b.Offset, b.Extent, strides, shape, dims)
	case !b.Within(shape):
		return fmt.Errorf("the box %v is not within the shape %v", b, shape)
	case strides == nil && length != b.Volume():
		return fmt.Errorf("the box %v has %d elements, and its Data %d", b, b.Volume(), length)
	case strides == nil || b.Volume() == 0:
		return nil
	}
	// From the shortest stride up, each must step over all that the earlier ones reach.
	byStride := make([]int, len(shape))
	for d := range byStride {
		byStride[d] = d
	}
	slices.SortFunc(byStride, func(d, e int) int { return cmp.Compare(strides[d], strides[e]) })
	reach := 1
	for _, d := range byStride {
		steps := b.Extent[d] - 1
		if steps == 0 {
			continue
		}
		if strides[d] < reach || strides[d] > (math.MaxInt-reach)/steps {
			return fmt.Errorf("the Strides %v of the box %v are negative, too large, or so small that its rows run into each other", strides, b)
		}
		reach += steps * strides[d]
	}
	if length < reach {
		return fmt.Errorf("the box %v with Strides %v needs Data of %d elements, not %d", b, strides, reach, length)
	}
	return nil
}

// A holding is this rank's boxes of one array, less the empty ones.
type holding struct {
	Array
	boxes []region.Memory
}

// holdingsOf checks shards, and sorts them by array.
func holdingsOf(shards []Shard) (holdings []holding, err error) {
	byName := map[string]int{}
	for _, shard := range shards {
		if value := reflect.ValueOf(shard); shard == nil || value.Kind() == reflect.Pointer && value.IsNil() {
			return nil, errors.New("a shard is nil")
		}
		v, err := shard.view()
		if err != nil {
			return nil, err
		}
		i, known := byName[v.array.Name]
		if !known {
			i, byName[v.array.Name] = len(holdings), len(holdings)
			holdings = append(holdings, holding{Array: v.array})
		}
		h := &holdings[i]
		if !h.matches(v.array) {
			return nil, h.errorf("one box takes it for %s, and another for %s", h.form(), v.array.form())
		}
		if v.memory.Volume() > 0 {
			h.boxes = append(h.boxes, v.memory)
		}
	}
	slices.SortFunc(holdings, func(a, b holding) int { return strings.Compare(a.Name, b.Name) })
	return holdings, nil
}
