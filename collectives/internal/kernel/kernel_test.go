package kernel

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/elem"
)

// canonical gives every NaN the same bits: Go does not say which NaN results.
func canonical(kind reflect.Kind, b []byte) []byte {
	switch kind {
	case reflect.Float32, reflect.Complex64:
		replaceNaNs(elem.As[float32](b))
	case reflect.Float64, reflect.Complex128:
		replaceNaNs(elem.As[float64](b))
	}
	return b
}

func replaceNaNs[T float32 | float64](s []T) {
	for i, v := range s {
		if math.IsNaN(float64(v)) {
			s[i] = T(math.NaN())
		}
	}
}

func TestFastestKernelsMatchPortableOnes(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for kind := reflect.Int; kind <= reflect.Complex128; kind++ {
		for op := Sum; op < ops; op++ {
			k := For(kind, op)
			if k == nil {
				continue
			}
			for _, size := range []int{0, 16, 112, 128, 144, 256, 4096 + 48} {
				// The offset takes the vectors off their natural alignment.
				a, b, want := make([]byte, size+8)[8:], make([]byte, size), make([]byte, size)
				_, _ = random.Read(a)
				_, _ = random.Read(b)
				if size > 0 {
					k.portable(want, a, b)
				}

				guarded := append(slices.Clone(a), 0xAA)
				k.CombineTwice(guarded[:size], b, guarded[:size], b)
				require.Equal(t, guarded[:size], b)
				require.Equal(t, canonical(kind, want), canonical(kind, guarded[:size]), "%v of %d bytes of %v", op, size, kind)
				require.EqualValues(t, 0xAA, guarded[size])
			}
		}
	}
}

func TestMinAndMaxAreTheBuiltins(t *testing.T) {
	t.Run("float32", checkMinAndMax[float32])
	t.Run("float64", checkMinAndMax[float64])
}

func checkMinAndMax[T float32 | float64](t *testing.T) {
	special := []T{0, T(math.Copysign(0, -1)), 1, -1, T(math.Inf(1)), T(math.Inf(-1)), T(math.NaN()), T(-math.NaN())}
	var a, b, least, greatest []T
	for _, x := range special {
		for _, y := range special {
			a, b = append(a, x), append(b, y)
			least, greatest = append(least, min(x, y)), append(greatest, max(x, y))
		}
	}
	kind := reflect.TypeFor[T]().Kind()
	for op, want := range map[Op][]T{Min: least, Max: greatest} {
		got := elem.Bytes(make([]T, len(a)))
		For(kind, op).Combine(got, elem.Bytes(a), elem.Bytes(b))
		assert.Equal(t, canonical(kind, elem.Bytes(want)), canonical(kind, got), op)
	}
}

func TestUndefinedOperationsHaveNoKernel(t *testing.T) {
	assert.Nil(t, For(reflect.Float64, BitOr))
	assert.Nil(t, For(reflect.Complex64, Min))
	assert.Nil(t, For(reflect.Int, 0))
	assert.Nil(t, For(reflect.Int, 200))
	assert.Nil(t, For(reflect.Struct, Sum))
}
