// Package kernel combines two vectors element by element, with Go's arithmetic.
package kernel

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/world"
)

// Op is a built-in reduction.
type Op uint8

// The zero Op is none, so that a forgotten one is refused.
const (
	Sum Op = iota + 1
	Prod
	Min
	Max
	BitOr
	BitAnd
	BitXor
	ops
)

var opNames = [ops]string{Sum: "Sum", Prod: "Prod", Min: "Min", Max: "Max", BitOr: "BitOr", BitAnd: "BitAnd", BitXor: "BitXor"}

func (op Op) String() string {
	if op == 0 || op >= ops {
		return fmt.Sprintf("Op(%d)", op)
	}
	return opNames[op]
}

// A Func sets dst[i] to a[i] op b[i]. The three have one length, and dst may
// be a or b.
type Func func(dst, a, b []byte)

// For returns the kernel for elements of a kind, or nil if op is not defined
// on them.
func For(kind reflect.Kind, op Op) Func {
	if op >= ops || int(kind) >= len(fastest) {
		return nil
	}
	return fastest[kind][op]
}

// Or merges vectors of bytes.
func Or(dst, a, b []byte) { fastest[reflect.Uint8][BitOr](dst, a, b) }

// Of makes a kernel of a function on elements.
func Of[T any](combine func(a, b T) T) Func {
	return func(dst, a, b []byte) {
		d, x, y := operands[T](dst, a, b)
		for i := range d {
			d[i] = combine(x[i], y[i])
		}
	}
}

type table [reflect.Complex128 + 1][ops]Func

var (
	portable = table{
		reflect.Int: integers[int](), reflect.Uint: integers[uint](), reflect.Uintptr: integers[uintptr](),
		reflect.Int8: integers[int8](), reflect.Uint8: integers[uint8](),
		reflect.Int16: integers[int16](), reflect.Uint16: integers[uint16](),
		reflect.Int32: integers[int32](), reflect.Uint32: integers[uint32](),
		reflect.Int64: integers[int64](), reflect.Uint64: integers[uint64](),
		reflect.Float32: floats[float32](), reflect.Float64: floats[float64](),
		reflect.Complex64:  {Sum: add[complex64], Prod: multiply[complex64]},
		reflect.Complex128: {Sum: add[complex128], Prod: multiply[complex128]},
	}
	fastest = vectorize(portable)
)

type number interface {
	world.Integer | float32 | float64 | complex64 | complex128
}

func floats[T float32 | float64]() [ops]Func {
	return [ops]Func{Sum: add[T], Prod: multiply[T], Min: least[T], Max: greatest[T]}
}

func integers[T world.Integer]() [ops]Func {
	return [ops]Func{
		Sum: add[T], Prod: multiply[T], Min: least[T], Max: greatest[T],
		BitOr: or[T], BitAnd: and[T], BitXor: xor[T],
	}
}

// operands cuts all three to one length, which frees loops of bounds checks.
func operands[T any](dst, a, b []byte) (d, x, y []T) {
	d = elem.As[T](dst)
	return d, elem.As[T](a)[:len(d)], elem.As[T](b)[:len(d)]
}

// Each loop is spelled out: through Of, every element would cost a call.

func add[T number](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		d[i] = x[i] + y[i]
	}
}

func multiply[T number](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		d[i] = x[i] * y[i]
	}
}

func least[T cmp.Ordered](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		d[i] = min(x[i], y[i])
	}
}

func greatest[T cmp.Ordered](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		d[i] = max(x[i], y[i])
	}
}

func or[T world.Integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		d[i] = x[i] | y[i]
	}
}

func and[T world.Integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		d[i] = x[i] & y[i]
	}
}

func xor[T world.Integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		d[i] = x[i] ^ y[i]
	}
}
