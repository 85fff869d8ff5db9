package codec

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
)

func TestLargeArraysStreamWithoutACopy(t *testing.T) {
	const n, slack = 1 << 10, 256 << 10
	type model struct {
		Flat   []float64
		Matrix *mat.Dense
		View   mat.Matrix
		Vector *mat.VecDense
	}
	v := model{
		make([]float64, n*n), mat.NewDense(n, n, nil),
		mat.NewDense(n, 2*n, nil).Slice(0, n, 1, n+1), mat.NewVecDense(n*n, nil),
	}
	data := marshal(t, v)
	assert.Less(t, allocated(func() { require.NoError(t, Encode(io.Discard, &v)) }), slack)
	assert.Less(t, allocated(func() { _, _ = Size(&v) }), streamBuffer)
	assert.Less(t, allocated(func() {
		require.NoError(t, Decode(new(model), bytes.NewReader(data), int64(len(data))))
	}), 4*n*n*floatSize+slack)
}

type settings struct {
	Step int
	Rate float64
	Name string
	Dims []int
}

func BenchmarkSmallValue(b *testing.B) {
	v := settings{1, 0.5, "adam", []int{784, 128, 10}}
	data := marshal(b, v)
	b.Run("Marshal", func(b *testing.B) {
		for b.Loop() {
			if _, err := Marshal(&v); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("Unmarshal", func(b *testing.B) {
		for b.Loop() {
			if err := Unmarshal(&v, data); err != nil {
				b.Fatal(err)
			}
		}
	})
}
