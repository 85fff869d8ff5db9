package checkpoint

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti-hpc/tutti/collectives/checkpoint/internal/region"
	"github.com/tutti-hpc/tutti/internal/npy"
)

// slabSize is how much of an array WriteNPY holds at a time.
var slabSize = 64 << 20

// WriteNPY writes the sharded array of that name to w as a NumPy .npy file, through
// a buffer of 64 MiB, and verifies what it reads. Elements must be numbers or bools,
// or Go arrays of them, which become further dimensions. After an error w may hold a part.
func (v Version) WriteNPY(ctx context.Context, w io.Writer, array string) error {
	if err := v.from.explain(v.writeNPY(ctx, w, array)); err != nil {
		return fmt.Errorf("checkpoint: export from version %d: %w", v.Number, err)
	}
	return nil
}

func (v Version) writeNPY(ctx context.Context, w io.Writer, name string) error {
	a, stored, err := v.find(name)
	if err != nil {
		return err
	}
	header, err := a.npyHeader()
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil || len(stored) == 0 {
		return err
	}
	tiles, tree := newTileReader(v.from), region.NewTree(boxesOf(stored))
	defer tiles.close()
	slabs := region.Slabs(a.Shape, slabSize/a.ElementSize)
	slab := region.Memory{Box: region.New(len(a.Shape)), Strides: make([]int, len(a.Shape))}
	for n := range slabs.Count() {
		slabs.Locate(slab.Box, n)
		slab.Pack(a.ElementSize)
		size := slab.Volume() * a.ElementSize
		slab.Data = slices.Grow(slab.Data[:0], size)[:size]
		g := newGather(holding{a, []region.Memory{slab}})
		var fetches []fetch
		for _, i := range tree.AppendMeeting(nil, slab.Box) {
			fetches = append(fetches, g.fetch(stored[i]))
		}
		if err := tiles.read(ctx, fetches); err != nil {
			return err
		}
		if _, err := w.Write(slab.Data); err != nil {
			return err
		}
	}
	return nil
}

// find returns an array with all its boxes.
func (v Version) find(name string) (a Array, stored []storedBox, err error) {
	lacking := new(indexReader).lacks(name)
	if v.Format == formatPlain {
		return a, nil, lacking
	}
	err = v.from.readIndex(func(x *indexReader) (err error) {
		lacking = x.lacks(name)
		for _, e := range x.entries {
			if e.Name == name {
				a, lacking = e.Array, nil
				stored, err = x.wholeArray(e)
				return err
			}
			if _, err := x.boxes(e, func(region.Box) bool { return false }); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return a, nil, err
	}
	return a, stored, lacking
}

// scalars has the types that .npy files hold, by their Element.
var scalars = func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for f := range reflect.TypeFor[func(bool, int, int8, int16, int32, int64, uint, uint8, uint16, uint32, uint64, uintptr,
		float32, float64, complex64, complex128)]().Ins() {
		types[structure(f)] = f
	}
	return types
}()

func (a Array) npyHeader() ([]byte, error) {
	shape, element, size := slices.Clone(a.Shape), a.Element, a.ElementSize
	misfit := a.errorf("%w", damagef("%.200q does not take %d bytes", a.Element, a.ElementSize))
	for strings.HasPrefix(element, "[") && len(shape) <= 2*maxDims {
		var length string
		length, element, _ = strings.Cut(element[1:], "]")
		n, _ := strconv.Atoi(length) // nonsense gives 0
		if n < 1 || size%n != 0 {
			return nil, misfit
		}
		shape, size = append(shape, n), size/n
	}
	t, ok := scalars[element]
	if !ok {
		return nil, a.errorf("a .npy file holds numbers or bools, not %s", a.Element)
	}
	if int(t.Size()) != size {
		return nil, misfit
	}
	dtype, err := npy.DType(t)
	return npy.Encode(dtype, shape), err
}
