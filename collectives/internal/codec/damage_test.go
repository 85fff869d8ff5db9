package codec

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"math/big"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
)

type everything struct {
	Flags  []bool
	Padded [2]padded
	Tree   *tree
	Again  *tree
	Any    map[any]any
	When   time.Time
	Big    *big.Float
	Source *rand.PCG
	Matrix mat.Matrix
	Vector mat.VecDense
	Empty  []struct{}
}

func sample() everything {
	shared := &tree{"root", []branch{{}}, map[string]*tree{"a": {}}}
	return everything{
		[]bool{true, false}, [2]padded{{A: 1}}, shared, shared,
		map[any]any{1: []any{"x", big.NewRat(1, 2)}, "m": map[string][]int{"k": {1}}},
		time.Unix(1, 2).UTC(), big.NewFloat(1.5), rand.NewPCG(1, 2),
		mat.NewDense(1, 2, []float64{1, 2}), *mat.NewVecDense(1, []float64{3}), make([]struct{}, 3),
	}
}

func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// survive decodes data, which may be anything.
func survive(t *testing.T, data []byte) error {
	dst := everything{Flags: []bool{true}}
	err := Unmarshal(&dst, data)
	if err != nil {
		require.Equal(t, everything{Flags: []bool{true}}, dst)
	}
	return err
}

func FuzzUnmarshal(f *testing.F) {
	f.Add(marshal(f, sample()))
	f.Add(marshal(f, everything{}))
	f.Fuzz(func(t *testing.T, data []byte) {
		require.Less(t, allocated(func() { _ = survive(t, data) }), 4<<20+1024*len(data))
	})
}

func TestEveryTruncationIsAnError(t *testing.T) {
	data := marshal(t, sample())
	for n := range data {
		require.ErrorIs(t, survive(t, data[:n]), ErrDamaged, "%d bytes", n)
	}
	require.ErrorIs(t, survive(t, append(data, 0)), ErrDamaged)
}

func TestHugeNumbersAnywhereAllocateLittle(t *testing.T) {
	data := marshal(t, sample())
	for i := range data {
		assert.Less(t, allocated(func() {
			for _, n := range []uint64{0, 1, 2, 127, 1 << 28, 1 << 40, 1<<63 - 1, 1<<64 - 1} {
				_ = survive(t, slices.Concat(data[:i], binary.AppendUvarint(nil, n), data[i+1:]))
			}
		}), 1<<20, "byte %d", i)
	}
}

// withBody returns the header of a T followed by body.
func withBody[T any](t *testing.T, body ...byte) []byte {
	root, _, err := rootBehind(new(T))
	require.NoError(t, err)
	return slices.Concat(root.header, body)
}

func TestNestedLengthsCannotEachClaimTheWholeInput(t *testing.T) {
	type nest []nest
	data := withBody[nest](t, bytes.Repeat(binary.AppendUvarint(nil, 20_000), 20_000)...)
	assert.Less(t, allocated(func() { assert.ErrorIs(t, Unmarshal(new(nest), data), ErrDamaged) }), 32*len(data))
}

func rejects[T any](t *testing.T, message string, body ...byte) {
	t.Helper()
	assert.ErrorContains(t, Unmarshal(new(T), withBody[T](t, body...)), message)
}

func TestImpossibleValuesAreRejected(t *testing.T) {
	rejects[[]struct{ A, B [1]bool }](t, "neither true nor false", markNew+1, 0, 2)
	rejects[map[int8]int8](t, "repeats a key", markNew+2, 1, 1, 1, 2)
	rejects[map[any]bool](t, "a key cannot be compared", markNew+1, byte(kindDense), 0, 1)
	rejects[*link](t, "an object that it does not hold", markNew, markShared, 0)
	rejects[*link](t, "nests more than", bytes.Repeat([]byte{markNew}, maxDepth+1)...)
	rejects[any](t, "too long a type", bytes.Repeat([]byte{byte(kindSlice)}, 100)...)
	rejects[[]struct{ _ [64]byte }](t, "nothing but padding", binary.AppendUvarint(nil, 1<<40)...)
	assert.ErrorContains(t, Unmarshal(new(int), []byte{2}), "has format 2, and this release reads format 1")
}

type brokenWriter struct{ err error }

func (w brokenWriter) Write([]byte) (int, error) { return 0, w.err }

func TestStreamErrorsAreKept(t *testing.T) {
	cause := errors.New("disk on fire")
	v := make([]float64, 1<<14)
	assert.ErrorIs(t, Encode(brokenWriter{cause}, &v), cause)

	data := marshal(t, v)
	err := Decode(&v, io.MultiReader(bytes.NewReader(data[:100]), iotest.ErrReader(cause)), int64(len(data)))
	assert.ErrorIs(t, err, cause)
	assert.NotErrorIs(t, err, ErrDamaged)
}

// The bytes are worked out from docs/values.md. They may never change.
func TestFormatIsFixed(t *testing.T) {
	type value struct {
		N int16
		S []float32
		M map[string]any
		P *value
	}
	want := `01 1a
		08  13 04 014e01 015302 014d04 015007  04  1503  0d  160506  11  17  1400
		feff  03 0000803f  04 0161 01 01 0162 00  02 0000 01 00 00 00`
	s := []float32{1}
	got := marshal(t, value{-2, s, map[string]any{"b": nil, "a": true}, &value{S: s}})
	assert.Equal(t, strings.Join(strings.Fields(want), ""), hex.EncodeToString(got))
}
