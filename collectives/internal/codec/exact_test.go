package codec

import (
	"bytes"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/tutti-hpc/tutti/internal/elem"
)

func marshal[T any](t testing.TB, v T) []byte {
	t.Helper()
	data, err := Marshal(&v)
	require.NoError(t, err)
	return data
}

// carry sends v through memory and through a stream, which must agree.
func carry[T any](t *testing.T, v T) T {
	t.Helper()
	data := marshal(t, v)
	var stream bytes.Buffer
	require.NoError(t, Encode(&stream, &v))
	require.Equal(t, data, stream.Bytes())
	size, err := Size(&v)
	require.NoError(t, err)
	require.Len(t, data, size)

	var streamed, got T
	require.NoError(t, Decode(&streamed, iotest.OneByteReader(&stream), int64(len(data))))
	require.NoError(t, Unmarshal(&got, data))
	require.Equal(t, data, marshal(t, streamed))
	require.Equal(t, data, marshal(t, got))
	return got
}

func arrives[T any](t *testing.T, v T) {
	t.Helper()
	assert.Equal(t, v, carry(t, v))
}

type padded struct {
	A int8
	B float64
	_ [3]byte
	C bool
}

type tree struct {
	Name     string
	Children []branch
	Index    map[string]*tree
}

type branch struct{ Tree tree }

type celsius float32

func TestValuesArriveEqual(t *testing.T) {
	arrives(t, math.MinInt)
	arrives(t, uint64(math.MaxUint64))
	arrives(t, celsius(-40))
	arrives(t, complex(1, -2))
	arrives(t, "not UTF-8: \xff\x00")
	arrives(t, struct{}{})
	arrives(t, make([]struct{}, 1000))
	arrives(t, [][0]*int{{}, {}})
	arrives(t, [2][3]string{{"a"}, {"", "b"}})
	arrives(t, []padded{{A: 1, B: 2, C: true}, {A: -1}})
	arrives(t, [][2]struct{ On, Off bool }{{{On: true}, {Off: true}}})
	arrives(t, map[padded][]bool{{A: 1}: {true}, {A: 2}: nil, {C: true}: {}})
	arrives(t, map[struct{}]struct{}{{}: {}})
	arrives(t, tree{"root", []branch{{tree{Name: "left"}}}, map[string]*tree{"a": {Name: "a"}, "none": nil}})
	arrives(t, branch{tree{Children: []branch{{}}}})
	arrives(t, map[netip.Addr]int{netip.MustParseAddr("127.0.0.1"): 1, netip.MustParseAddr("::1"): 2})
}

func TestNilEmptyAndZeroStayApart(t *testing.T) {
	type value struct {
		NilSlice, Slice     []int
		NilMap, Map         map[string]int
		NilPointer, Pointer *int
		ToNil               **int
		ToEmpty             *struct{}
		NilAny, TypedNil    any
	}
	arrives(t, value{
		Slice: []int{}, Map: map[string]int{}, Pointer: new(0), ToNil: new(*int), ToEmpty: &struct{}{},
		TypedNil: []int(nil),
	})
}

func TestFloatsKeepTheirBits(t *testing.T) {
	type value struct {
		F      float64
		Narrow float32
		Slice  []float64
		Map    map[float32]float32
		Any    any
	}
	for wide, narrow := range map[uint64]uint32{
		1 << 63:            1 << 31,    // -0
		0x7ff0000000000001: 0x7f800001, // signalling NaN
		0xfff8000000000abc: 0xffc00abc,
	} {
		f, n := math.Float64frombits(wide), math.Float32frombits(narrow)
		got := carry(t, value{f, n, []float64{f}, map[float32]float32{n: n}, n})
		assert.Equal(t, wide, math.Float64bits(got.F))
		assert.Equal(t, wide, math.Float64bits(got.Slice[0]))
		assert.Equal(t, narrow, math.Float32bits(got.Narrow))
		assert.Equal(t, narrow, math.Float32bits(got.Any.(float32)))
		require.Len(t, got.Map, 1)
		for k, v := range got.Map {
			assert.Equal(t, [2]uint32{narrow, narrow}, [2]uint32{math.Float32bits(k), math.Float32bits(v)})
		}
	}
}

func TestUnexportedFieldsArrive(t *testing.T) {
	type inner struct{ names map[string]any }
	type value struct {
		*inner
		weights []float64
		when    time.Time
	}
	arrives(t, value{&inner{map[string]any{"a": 1}}, []float64{1, 2}, time.Unix(5, 6).UTC()})

	counter := new(atomic.Int64)
	counter.Store(7)
	assert.EqualValues(t, 7, carry(t, counter).Load())
}

func TestInterfacesHoldBuiltInTypes(t *testing.T) {
	arrives(t, map[string]any{
		"int": 1, "int64": int64(1), "byte": byte(1), "text": "x", "nil": nil, "bytes": []byte{1},
		"list": []any{1.5, true, map[string]any{"deep": []string{"a"}}}, "rows": [][]float32{{1}, nil},
		"keys": map[any]int{1: 1, "1": 2, nil: 3}, "set": map[int]struct{}{1: {}}, "pointer": new(3),
		"duration": time.Second, "time": time.Unix(1, 0).UTC(), "big": big.NewInt(-9),
	})
	arrives[mat.Matrix](t, mat.NewDense(1, 2, []float64{1, 2}))
}

func TestTypesThatStoreThemselves(t *testing.T) {
	type value struct {
		When  time.Time
		Int   big.Int
		Rat   *big.Rat
		Float *big.Float
	}
	v := value{
		When:  time.Now().In(time.FixedZone("", -3*3600)),
		Int:   *new(big.Int).Lsh(big.NewInt(-3), 200),
		Rat:   big.NewRat(1, 3),
		Float: new(big.Float).SetPrec(300).SetMode(big.ToZero).SetRat(big.NewRat(1, 3)),
	}
	got := carry(t, v)
	assert.Equal(t, v.When.Format(time.RFC3339Nano), got.When.Format(time.RFC3339Nano))
	assert.Zero(t, v.Int.Cmp(&got.Int))
	assert.Zero(t, v.Rat.Cmp(got.Rat))
	assert.Equal(t, v.Float, got.Float)
}

func TestRandomStreamsContinue(t *testing.T) {
	for _, source := range []rand.Source{rand.NewPCG(1, 2), rand.NewChaCha8([32]byte{1})} {
		r := rand.New(source)
		r.Perm(50)
		assert.Equal(t, carry(t, r).Perm(100), r.Perm(100))
	}
}

type stamped struct {
	time.Time
	Note string
}

func TestPromotedMarshalerDropsNothing(t *testing.T) {
	type layer struct {
		*mat.Dense
		Name string
	}
	type twice struct {
		stamped
		N int
	}
	type counted struct {
		*big.Int
		Unit string
	}
	arrives(t, twice{stamped{time.Unix(1, 2).UTC(), "kept"}, 3})
	arrives(t, layer{mat.NewDense(1, 1, []float64{4}), "kept"})
	arrives(t, layer{Name: "no matrix"})
	arrives(t, counted{big.NewInt(5), "kept"})
}

func TestMatricesAndTheirViews(t *testing.T) {
	m := mat.NewDense(3, 4, []float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11})
	arrives(t, m)
	arrives(t, mat.Dense{})
	arrives(t, mat.VecDense{})
	arrives(t, mat.NewVecDense(2, []float64{1, 2}))
	arrives(t, mat.NewSymDense(2, []float64{1, 2, 2, 3}))
	assert.Equal(t, mat.NewDense(2, 2, []float64{6, 7, 10, 11}), carry(t, m.Slice(1, 3, 2, 4)))
	assert.Equal(t, mat.NewVecDense(3, []float64{3, 7, 11}), carry(t, m.ColView(3)))
}

func TestSharedObjectsStayShared(t *testing.T) {
	type value struct {
		A, B, Equal *int
		M, N        map[int]int
		S, T, Part  []int
		Many        []*int
		Held        any
	}
	p, m, s := new(1), map[int]int{}, []int{1, 2}
	many := []*int{new(1), new(2), new(3)}
	got := carry(t, value{p, p, new(1), m, m, s, s, s[:1], append(many, many[2]), p})
	assert.Same(t, got.A, got.B)
	assert.Same(t, got.A, got.Held)
	assert.NotSame(t, got.A, got.Equal)
	assert.Same(t, got.Many[2], got.Many[3])
	got.M[1], got.S[0] = 5, 5
	assert.Equal(t, []int{5, 5, 1}, []int{got.N[1], got.T[0], got.Part[0]})
}

func TestSharingDoesNotMultiplyTheSize(t *testing.T) {
	var v any
	for range 200 {
		v = []any{v, v}
	}
	assert.Less(t, len(marshal(t, v)), 200*16)
}

func TestEqualMapsGiveEqualBytes(t *testing.T) {
	build := func() map[int]*int {
		m, shared := map[int]*int{}, new(0)
		for _, k := range rand.Perm(500) {
			m[k] = shared
		}
		return m
	}
	assert.Equal(t, marshal(t, build()), marshal(t, build()))
}

func TestPaddingIsNeverStored(t *testing.T) {
	dirty := make([]padded, 2)
	for i := range elem.Bytes(dirty) {
		elem.Bytes(dirty)[i] = 0xaa
	}
	for i := range dirty {
		dirty[i].A, dirty[i].B, dirty[i].C = 0, 0, false
	}
	require.NotEqual(t, make([]byte, 2*unsafe.Sizeof(padded{})), elem.Bytes(dirty))
	assert.Equal(t, marshal(t, make([]padded, 2)), marshal(t, dirty))
}

func TestDecodingReplacesTheDestination(t *testing.T) {
	type value struct {
		N int
		M map[string]int
		S []int
		P *int
	}
	oldSlice, oldTarget := []int{9, 9}, new(9)
	dst := value{9, map[string]int{"old": 9}, oldSlice, oldTarget}
	want := value{0, map[string]int{"new": 1}, []int{1}, new(1)}
	data := marshal(t, want)
	require.NoError(t, Unmarshal(&dst, data))
	clear(data)
	assert.Equal(t, want, dst)
	assert.Equal(t, []int{9, 9, 9}, append(oldSlice, *oldTarget))
}

func TestRandomValuesArrive(t *testing.T) {
	type value struct {
		Numbers []int16
		Rows    [][2]struct {
			On   bool
			Size uint32
		}
		Names map[string][]*string
		Table map[[2]int8]map[uint]bool
	}
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.Make[value]().Draw(t, "value")
		data, err := Marshal(&v)
		require.NoError(t, err)
		var got value
		require.NoError(t, Unmarshal(&got, data))
		require.Equal(t, v, got)
	})
}
