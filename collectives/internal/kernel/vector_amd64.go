//go:build !race

package kernel

import (
	"reflect"

	"golang.org/x/sys/cpu"
)

// block is how many bytes one turn of an assembly loop combines.
const block = 128

// A loop combines n bytes, a positive multiple of block.
type loop func(dst, a, b *byte, n int)

// vectorize puts AVX2 loops in front of the portable kernels, which keep the
// tails.
func vectorize(t table) table {
	if !cpu.X86.HasAVX2 {
		return t
	}
	use := func(op Op, body loop, kinds ...reflect.Kind) {
		for _, kind := range kinds {
			tail := t[kind][op]
			t[kind][op] = func(dst, a, b []byte) {
				n := len(dst) &^ (block - 1)
				if n > 0 {
					body(&dst[0], &a[:n][0], &b[:n][0], n)
				}
				if n < len(dst) {
					tail(dst[n:], a[n:], b[n:])
				}
			}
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

func addFloat32(dst, a, b *byte, n int)
func addFloat64(dst, a, b *byte, n int)
func minFloat32(dst, a, b *byte, n int)
func minFloat64(dst, a, b *byte, n int)
func maxFloat32(dst, a, b *byte, n int)
func maxFloat64(dst, a, b *byte, n int)
func addInt8(dst, a, b *byte, n int)
func addInt16(dst, a, b *byte, n int)
func addInt32(dst, a, b *byte, n int)
func addInt64(dst, a, b *byte, n int)
func orBits(dst, a, b *byte, n int)
func andBits(dst, a, b *byte, n int)
func xorBits(dst, a, b *byte, n int)
