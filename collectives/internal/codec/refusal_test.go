package codec

import (
	"errors"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func refused[T any](t *testing.T, v T, message string) {
	t.Helper()
	_, err := Marshal(&v)
	assert.ErrorContains(t, err, message)
}

type stubborn struct{ panics bool }

func (s stubborn) MarshalBinary() ([]byte, error) {
	if s.panics {
		panic("no")
	}
	return nil, errors.New("not today")
}

func (*stubborn) UnmarshalBinary([]byte) error { return nil }

func TestRefusalsGiveThePath(t *testing.T) {
	type layer struct{ activate func() }
	type guardedState struct{ mu sync.Mutex }
	type bareTime time.Time
	refused(t, struct{ Layers []layer }{[]layer{{activate: nil}}}, "at .Layers[].activate: a func() means nothing in another process")
	refused(t, map[string]chan int{}, "at []: a chan int means nothing")
	refused(t, &guardedState{mu: sync.Mutex{}}, "at .mu: a sync.Mutex means nothing")
	refused(t, bareTime{}, "a codec.bareTime means nothing")
	refused(t, map[string][]any{"k": {1, celsius(2)}}, `at ["k"][1]: an interface cannot carry a codec.celsius`)
	refused(t, struct{ Err error }{errors.New("x")}, "at .Err: an interface cannot carry a *errors.errorString")
	refused(t, map[*int]int{new(1): 1}, "at [key]: a key that holds a pointer")
	refused(t, map[any]int{new(1): 1}, "at [key]: a key that holds a pointer")
	refused(t, map[float64]int{math.NaN(): 1, math.NaN(): 2}, "at [NaN]: two keys cannot be told apart")
	refused(t, []stubborn{{}}, "at [0]: codec.stubborn failed to encode itself: not today")
	refused(t, stubborn{panics: true}, "panic: no")
}

func TestNilAndNonPointersAreRefused(t *testing.T) {
	_, err := Marshal[int](nil)
	assert.EqualError(t, err, "the pointer to the int is nil")
	assert.EqualError(t, Unmarshal[int](nil, marshal(t, 1)), "the pointer to the int is nil")
	assert.EqualError(t, Encode(nil, 1), "need a pointer to the value, not a int")
	assert.EqualError(t, Decode(nil, nil, 0), "need a pointer to the value, not a <nil>")
}

type link struct{ Next *link }

func TestCyclesAreRefused(t *testing.T) {
	ring := &link{&link{}}
	ring.Next.Next = ring
	refused(t, ring, "at .Next.Next: the value holds a cycle")

	list := []any{nil}
	list[0] = list
	refused(t, list, "at [0]: the value holds a cycle")

	table := map[string]any{}
	table["self"] = table
	refused(t, table, `at ["self"]: the value holds a cycle`)
}

func TestDepthLimit(t *testing.T) {
	var head *link
	for range maxDepth - 1 { // the last, nil pointer is a level too
		head = &link{head}
	}
	var got *link
	require.NoError(t, Unmarshal(&got, marshal(t, head)))
	length := 0
	for ; got != nil; got = got.Next {
		length++
	}
	assert.Equal(t, maxDepth-1, length)

	_, err := Marshal(new(&link{head}))
	require.ErrorContains(t, err, ".Next...: the value nests more than 100000 deep")
	assert.Less(t, len(err.Error()), 300)
}

func mismatch[Dst, Src any](t *testing.T, src Src, message string) {
	t.Helper()
	err := Unmarshal(new(Dst), marshal(t, src))
	assert.ErrorIs(t, err, ErrType)
	assert.ErrorContains(t, err, message)
}

func TestChangedTypesSayWhatDiffers(t *testing.T) {
	type ab struct{ A, B int }
	mismatch[struct{ Rows [][]float32 }](t, struct{ Rows [][]float64 }{},
		"at .Rows[][]: the type differs: the data holds float64, the destination float32")
	mismatch[int64](t, 1, "the data holds int, the destination int64")
	mismatch[[3]int](t, [2]int{}, "an array of 2, the destination one of 3")
	mismatch[map[int]int](t, map[string]int{}, "at [key]: the type differs: the data holds string")
	mismatch[struct{ A int }](t, ab{}, `only the data has the fields ["B"]`)
	mismatch[struct{ A, B, C int }](t, ab{}, `only the destination has the fields ["C"]`)
	mismatch[struct{ A, C int }](t, ab{}, `only the data has the fields ["B"], and only the destination ["C"]`)
	mismatch[struct{ B, A int }](t, ab{}, "the data has A where the destination has B")
	mismatch[stubborn](t, time.Time{}, "the data holds time.Time, the destination a type with MarshalBinary")
	mismatch[error, any](t, 1, "the data holds a int, which is not a error")

	shared := new(float32(1))
	mismatch[struct {
		A *float32
		B *celsius
	}](t, struct{ A, B *float32 }{shared, shared}, "both a *float32 and a *codec.celsius")
}

func TestRenamedTypesStillMatch(t *testing.T) {
	type before struct {
		Low, High float32
		Next      *before
	}
	type after struct {
		Low  celsius
		High float32
		Next *after
	}
	var got after
	require.NoError(t, Unmarshal(&got, marshal(t, before{1, 2, &before{Low: 3}})))
	assert.Equal(t, after{1, 2, &after{Low: 3}}, got)
}

func TestValueDecodesToAPointer(t *testing.T) {
	var got *padded
	require.NoError(t, Unmarshal(&got, marshal(t, padded{A: 1})))
	assert.Equal(t, &padded{A: 1}, got)
}
