package codec

import (
	"math"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/internal/elem"
)

// gonum's own MarshalBinary would make a second copy, an element at a time.

const floatSize = 8

func (e *encoder) dense(at unsafe.Pointer) {
	m := (*mat.Dense)(at).RawMatrix()
	if m.Rows == 0 || m.Cols == 0 {
		e.uvarint(0)
		return
	}
	e.uvarint(m.Rows)
	e.uvarint(m.Cols)
	e.strided(m.Data, m.Rows, m.Cols, m.Stride)
}

func (e *encoder) vecDense(at unsafe.Pointer) {
	v := (*mat.VecDense)(at).RawVector()
	e.uvarint(v.N)
	e.strided(v.Data, v.N, 1, v.Inc)
}

func (e *encoder) strided(data []float64, rows, cols, stride int) {
	if stride == cols {
		rows, cols = 1, rows*cols
	}
	for i := range rows {
		e.write(elem.Bytes(data[i*stride:][:cols]))
	}
}

func (d *decoder) dense(at unsafe.Pointer) *fault {
	rows, f := d.uvarint()
	if f != nil || rows == 0 {
		return f
	}
	cols, f := d.uvarint()
	if f != nil {
		return f
	}
	if cols == 0 || rows > math.MaxInt/cols {
		return damaged("a matrix is %d by %d", rows, cols)
	}
	data, f := d.floats(rows * cols)
	if f == nil {
		*(*mat.Dense)(at) = *mat.NewDense(rows, cols, data)
	}
	return f
}

func (d *decoder) vecDense(at unsafe.Pointer) *fault {
	n, f := d.uvarint()
	if f != nil || n == 0 {
		return f
	}
	data, f := d.floats(n)
	if f == nil {
		*(*mat.VecDense)(at) = *mat.NewVecDense(n, data)
	}
	return f
}

func (d *decoder) floats(n int) ([]float64, *fault) {
	if f := d.reserve(n, floatSize); f != nil {
		return nil, f
	}
	data := make([]float64, n)
	return data, d.read(elem.Bytes(data))
}
