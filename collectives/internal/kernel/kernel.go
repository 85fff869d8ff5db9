// Package kernel combines two vectors element by element, with Go's arithmetic.
package kernel

import (
	"cmp"
	"fmt"
	"reflect"
	"unsafe"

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
	Avg // a Sum, which the caller then divides
	ops
)

var opNames = [ops]string{Sum: "Sum", Prod: "Prod", Min: "Min", Max: "Max", BitOr: "BitOr", BitAnd: "BitAnd", BitXor: "BitXor", Avg: "Avg"}

func (op Op) String() string {
	if op == 0 || op >= ops {
		return fmt.Sprintf("Op(%d)", op)
	}
	return opNames[op]
}

// Combiner returns the op that combines the operands of op.
func (op Op) Combiner() Op {
	if op == Avg {
		return Sum
	}
	return op
}

// A Kernel is one reduction on one element type.
type Kernel struct {
	portable function
	vector   loop // nil if there is none
}

// A function sets dst[i] to a[i] op b[i].
type function func(dst, a, b []byte)

// A loop does the same for n bytes, a positive multiple of block, and stores
// the result in also as well.
type loop func(dst, also, a, b *byte, n int)

const block = 128

// Combine sets dst[i] to a[i] op b[i]. The three have one length, and dst may
// be a or b.
func (k *Kernel) Combine(dst, a, b []byte) {
	if 0 < len(dst) && len(dst) < block {
		k.portable(dst, a, b)
	} else {
		k.CombineTwice(dst, dst, a, b)
	}
}

// CombineTwice is Combine with a copy of the result in also, in one pass. That
// too may be a or b.
func (k *Kernel) CombineTwice(dst, also, a, b []byte) {
	n := len(dst) &^ (block - 1)
	if n > 0 && k.vector != nil {
		k.vector(&dst[0], &also[:n][0], &a[:n][0], &b[:n][0], n)
		dst, also, a, b = dst[n:], also[n:], a[n:], b[n:]
	}
	if len(dst) > 0 {
		k.portable(dst, a, b)
		copy(also, dst)
	}
}

// For returns the kernel for elements of a kind, or nil if op is not defined
// on them.
func For(kind reflect.Kind, op Op) *Kernel {
	if op == Avg && kind >= reflect.Float32 {
		op = Sum
	}
	if op >= ops || int(kind) >= len(kernels) || kernels[kind][op].portable == nil {
		return nil
	}
	return &kernels[kind][op]
}

// Or merges vectors of bytes.
var Or = For(reflect.Uint8, BitOr)

// Of makes a kernel of a function on elements.
func Of[T any](combine func(a, b T) T) *Kernel {
	return &Kernel{portable: func(dst, a, b []byte) {
		d, x, y := operands[T](dst, a, b)
		for i := range d {
			d[i] = combine(x[i], y[i])
		}
	}}
}

type table [reflect.Complex128 + 1][ops]Kernel

var kernels = vectorize(table{
	reflect.Int: integers[int](), reflect.Uint: integers[uint](), reflect.Uintptr: integers[uintptr](),
	reflect.Int8: integers[int8](), reflect.Uint8: integers[uint8](),
	reflect.Int16: integers[int16](), reflect.Uint16: integers[uint16](),
	reflect.Int32: integers[int32](), reflect.Uint32: integers[uint32](),
	reflect.Int64: integers[int64](), reflect.Uint64: integers[uint64](),
	reflect.Float32: floats[float32](), reflect.Float64: floats[float64](),
	reflect.Complex64: numbers[complex64](), reflect.Complex128: numbers[complex128](),
})

type number interface {
	world.Integer | float32 | float64 | complex64 | complex128
}

func numbers[T number]() (k [ops]Kernel) {
	k[Sum].portable, k[Prod].portable = add[T], multiply[T]
	return k
}

func floats[T float32 | float64]() [ops]Kernel {
	k := numbers[T]()
	k[Min].portable, k[Max].portable = least[T], greatest[T]
	return k
}

func integers[T world.Integer]() [ops]Kernel {
	k := numbers[T]()
	k[Min].portable, k[Max].portable = least[T], greatest[T]
	k[BitOr].portable, k[BitAnd].portable, k[BitXor].portable = or[T], and[T], xor[T]
	return k
}

// operands cuts all three to one length, not zero, which frees loops of bounds checks.
func operands[T any](dst, a, b []byte) (d, x, y []T) {
	n := uintptr(len(dst)) / unsafe.Sizeof(*new(T))
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(dst))), n),
		unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(a[:len(dst)]))), n),
		unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b[:len(dst)]))), n)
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
