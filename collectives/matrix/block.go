package matrix

import (
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"
)

// Dense covers the types whose elements this package can move.
type Dense interface {
	*mat.Dense | *mat.VecDense
}

var errNil = errors.New("the matrix is nil")

// A shape is zero for an empty matrix.
type shape struct{ Rows, Cols int }

func (s shape) String() string { return fmt.Sprintf("%dx%d", s.Rows, s.Cols) }

func (s shape) empty() bool { return s.Rows == 0 }

// A block is the memory of a matrix or a vector.
type block struct {
	shape
	stride int
	data   []float64
}

// blockOf gives an empty block for nil.
func blockOf[M Dense](m M) (b block) {
	if m == nil {
		return b
	}
	switch m := any(m).(type) {
	case *mat.Dense:
		raw := m.RawMatrix()
		b = block{shape{raw.Rows, raw.Cols}, raw.Stride, raw.Data}
	case *mat.VecDense:
		raw := m.RawVector()
		b = block{shape{raw.N, 1}, raw.Inc, raw.Data}
	}
	if b.Rows == 0 || b.Cols == 0 {
		return block{}
	}
	return b
}

// sized returns the block of m, which takes the shape s if it is empty.
func sized[M Dense](m M, s shape) block {
	if blockOf(m).empty() && !s.empty() {
		switch m := any(m).(type) {
		case *mat.Dense:
			m.Reset()
			m.ReuseAs(s.Rows, s.Cols)
		case *mat.VecDense:
			m.Reset()
			m.ReuseAsVec(s.Rows)
		}
	}
	return blockOf(m)
}

func notNil[M Dense](m M) error {
	if m == nil {
		return errNil
	}
	return nil
}

func (b block) compact() bool { return b.Rows <= 1 || b.stride == b.Cols }

func (b block) row(i int) []float64 { return b.data[i*b.stride:][:b.Cols] }

// elements returns b's rows end to end: its own memory if it is compact, or else
// a copy.
func (b block) elements() []float64 {
	if b.compact() {
		return b.data[:b.Rows*b.Cols]
	}
	flat := make([]float64, 0, b.Rows*b.Cols)
	for i := range b.Rows {
		flat = append(flat, b.row(i)...)
	}
	return flat
}

// fill sets b's rows from parts, each of which holds whole rows.
func (b block) fill(parts ...[]float64) {
	i := 0
	for _, part := range parts {
		if b.compact() {
			i += copy(b.data[i:], part)
			continue
		}
		for ; len(part) > 0; i++ {
			part = part[copy(b.row(i), part):]
		}
	}
}

// update lets a collective change b's elements.
func (b block) update(collective func(elements []float64) error) error {
	flat := b.elements()
	err := collective(flat)
	if err == nil && !b.compact() {
		b.fill(flat)
	}
	return err
}
