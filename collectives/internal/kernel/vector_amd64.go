//go:build !race

package kernel

import (
	"reflect"

	"golang.org/x/sys/cpu"
)

// vectorize puts AVX2 loops in front of the portable kernels, which keep the
// tails.
func vectorize(t table) table {
	if !cpu.X86.HasAVX2 {
		return t
	}
	use := func(op Op, body loop, kinds ...reflect.Kind) {
		for _, kind := range kinds {
			t[kind][op].vector = body
		}
	}
	use(Sum, addFloat32, reflect.Float32, reflect.Complex64)
	use(Sum, addFloat64, reflect.Float64, reflect.Complex128)
	use(Min, minFloat32, reflect.Float32)
	use(Min, minFloat64, reflect.Float64)
	use(Max, maxFloat32, reflect.Float32)
	use(Max, maxFloat64, reflect.Float64)
	use(Sum, addInt8, reflect.Int8, reflect.Uint8)
	use(Sum, addInt16, reflect.Int16, reflect.Uint16)
	use(Sum, addInt32, reflect.Int32, reflect.Uint32)
	use(Sum, addInt64, reflect.Int64, reflect.Uint64, reflect.Int, reflect.Uint, reflect.Uintptr)
	for kind := reflect.Int; kind <= reflect.Uintptr; kind++ {
		use(BitOr, orBits, kind)
		use(BitAnd, andBits, kind)
		use(BitXor, xorBits, kind)
	}
	return t
}

func addFloat32(dst, also, a, b *byte, n int)
func addFloat64(dst, also, a, b *byte, n int)
func minFloat32(dst, also, a, b *byte, n int)
func minFloat64(dst, also, a, b *byte, n int)
func maxFloat32(dst, also, a, b *byte, n int)
func maxFloat64(dst, also, a, b *byte, n int)
func addInt8(dst, also, a, b *byte, n int)
func addInt16(dst, also, a, b *byte, n int)
func addInt32(dst, also, a, b *byte, n int)
func addInt64(dst, also, a, b *byte, n int)
func orBits(dst, also, a, b *byte, n int)
func andBits(dst, also, a, b *byte, n int)
func xorBits(dst, also, a, b *byte, n int)
