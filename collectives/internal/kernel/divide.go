package kernel

import (
	"reflect"

	"github.com/tutti-hpc/tutti/internal/elem"
)

// Divide divides floats, or both parts of complex numbers, by n.
func Divide(buf []byte, kind reflect.Kind, n int) {
	if kind == reflect.Float32 || kind == reflect.Complex64 {
		divide(elem.As[float32](buf), n)
	} else {
		divide(elem.As[float64](buf), n)
	}
}

func divide[T float32 | float64](buf []T, n int) {
	if n&(n-1) == 0 { // the reciprocal is exact, and multiplying is several times as fast
		factor := 1 / T(n)
		for i := range buf {
			buf[i] *= factor
		}
		return
	}
	for i := range buf {
		buf[i] /= T(n)
	}
}
