package codec

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
)

func byName[T any](dst *T, data []byte) (Changes, error) {
	return DecodeByName(dst, new(*dst), bytes.NewReader(data), int64(len(data)))
}

func TestFieldsMatchByNameAtAnyDepth(t *testing.T) {
	type oldLayer struct {
		In, Out int32
		Gone    int32
	}
	type layer struct {
		Out, In int32
		rate    float32
	}
	type oldModel struct {
		First  oldLayer
		Last   *oldLayer
		Pair   [2]oldLayer
		Hidden []oldLayer
		Named  map[string]oldLayer
		Note   string
	}
	type model struct {
		Epochs int
		Named  map[string]layer
		Hidden []layer
		Pair   [2]layer
		Last   *layer
		First  layer
	}
	l := oldLayer{1, 2, 3}
	data := marshal(t, oldModel{l, &l, [2]oldLayer{l, l}, []oldLayer{l}, map[string]oldLayer{"a": l}, "note"})

	last := &layer{rate: 0.25}
	got := model{Epochs: 9, First: layer{7, 7, 0.5}, Last: last, Pair: [2]layer{1: {rate: 4}}, Hidden: []layer{{rate: 1}, {}}}
	assert.ErrorIs(t, Unmarshal(&got, data), ErrFields)
	changes, err := byName(&got, data)
	require.NoError(t, err)
	assert.Equal(t, model{
		9, map[string]layer{"a": {2, 1, 0}}, []layer{{2, 1, 0}}, [2]layer{{2, 1, 0}, {2, 1, 4}}, &layer{2, 1, 0.25}, layer{2, 1, 0.5},
	}, got)
	assert.Equal(t, layer{rate: 0.25}, *last, "the old value is not written to")
	assert.Equal(t, Changes{
		Missing:  []string{".Epochs", ".First.rate", ".Last.rate", ".Pair[].rate", ".Hidden[].rate", ".Named[].rate"},
		LeftOver: []string{".First.Gone", ".Last.Gone", ".Pair[].Gone", ".Hidden[].Gone", ".Named[].Gone", ".Note"},
	}, changes)
}

func TestReorderedNumbersAreNotCopiedRaw(t *testing.T) {
	var got []struct{ B, A int }
	changes, err := byName(&got, marshal(t, []struct{ A, B int }{{1, 2}, {3, 4}}))
	require.NoError(t, err)
	assert.Equal(t, []struct{ B, A int }{{2, 1}, {4, 3}}, got)
	assert.Zero(t, changes)
}

func TestByNameIntoAPointer(t *testing.T) {
	got := &struct{ A, B int }{B: 5}
	_, err := byName(&got, marshal(t, struct{ A int }{1}))
	require.NoError(t, err)
	assert.Equal(t, &struct{ A, B int }{1, 5}, got)
}

// withLeftOver has every kind in a field to drop, and objects to count after it.
func withLeftOver(t testing.TB) []byte {
	tied := []int16{1, 2}
	return marshal(t, struct {
		Gone everything
		Also map[struct{}]*[0]string
		A, B []int16
	}{sample(), map[struct{}]*[0]string{{}: {}}, tied, tied})
}

func TestEveryKindCanBeLeftOver(t *testing.T) {
	var got struct{ A, B []int16 }
	changes, err := byName(&got, withLeftOver(t))
	require.NoError(t, err)
	assert.Equal(t, []int16{1, 2}, got.A)
	assert.Same(t, &got.A[0], &got.B[0])
	assert.Equal(t, Changes{LeftOver: []string{".Gone", ".Also"}}, changes)
}

// Each size fits in an int, and their sum does not.
func TestLeftOverFieldsOfAbsurdSize(t *testing.T) {
	small := &plan{kind: kindOf(reflect.TypeFor[int8]()), index: 3}
	huge := &plan{kind: kindArray, length: 1<<62 - 1, elem: small, index: 2}
	element := &plan{kind: kindStruct, index: 1, fields: []field{{name: "A", plan: small}, {name: "X", plan: huge}, {name: "Y", plan: huge}, {name: "Z", plan: huge}}}
	data := binary.AppendUvarint(headerOf([]*plan{{kind: kindSlice, elem: element}, element, huge, small}), markNew+1<<60)
	_, err := byName(new([]struct{ A int8 }), data)
	assert.ErrorIs(t, err, ErrDamaged)
}

func TestAFieldTiedToOneThatIsLeftOver(t *testing.T) {
	weights := mat.NewDense(1, 2, []float64{1, 2})
	var got struct{ Head *mat.Dense }
	_, err := byName(&got, marshal(t, struct {
		Embeddings []*mat.Dense
		Head       *mat.Dense
	}{[]*mat.Dense{weights}, weights}))
	require.NoError(t, err)
	assert.Equal(t, weights, got.Head)

	_, err = byName(new(struct{ Head any }), marshal(t, struct {
		Embedding *mat.Dense
		Head      any
	}{weights, weights}))
	assert.ErrorContains(t, err, "at .Head: the type differs: it shares its *mat.Dense with a field that only the data has")
}

func TestRecursiveTypeGainsAField(t *testing.T) {
	type old struct {
		N    int
		Next *old
	}
	type node struct {
		Next *node
		N, M int
	}
	var got node
	changes, err := byName(&got, marshal(t, old{1, &old{2, nil}}))
	require.NoError(t, err)
	assert.Equal(t, node{&node{N: 2}, 1, 0}, got)
	assert.Equal(t, []string{".M"}, changes.Missing)
}

func TestByNameConvertsNothing(t *testing.T) {
	got := struct{ A, B []float32 }{B: []float32{1}}
	_, err := byName(&got, marshal(t, struct{ A []float64 }{}))
	assert.ErrorContains(t, err, "at .A[]: the type differs: the data holds float64, the destination float32")
	assert.Equal(t, []float32{1}, got.B)

	_, err = byName(new(map[struct{ X int }]int), marshal(t, map[struct{ X, Y int }]int{}))
	assert.ErrorContains(t, err, "at [key]: the type differs")
}

func TestDamageInAFieldThatIsLeftOver(t *testing.T) {
	data := withLeftOver(t)
	for i := range data {
		_, err := byName(new(struct{ A, B []int16 }), data[:i])
		require.ErrorIs(t, err, ErrDamaged, "%d bytes", i)
		assert.Less(t, allocated(func() {
			for _, n := range []uint64{0, 1, 2, 19, 127, 1 << 40, 1<<63 - 1} {
				spoilt := slices.Concat(data[:i], binary.AppendUvarint(nil, n), data[i+1:])
				_, _ = byName(new(struct{ A, B []int16 }), spoilt)
				_, _ = Describe(bytes.NewReader(spoilt), int64(len(spoilt)))
			}
		}), 2<<20, "byte %d", i)
	}
}

func TestDescribe(t *testing.T) {
	type node struct {
		Größe [2]float32
		Named map[string][]any
		M     *mat.Dense
		Next  *node
	}
	data := marshal(t, node{})
	text, err := Describe(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	assert.Equal(t, "struct{Größe [2]float32; Named map[string][]any; M *mat.Dense; Next *...}", text)
}
