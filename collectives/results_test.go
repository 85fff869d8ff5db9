package collectives_test

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/msgalgo"
	"github.com/tutti-hpc/tutti/collectives/internal/shmalgo"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/world"
)

// A trial is one call, which every rank can work out for all ranks.
type trial struct {
	Operation string
	Length    int // of one block
	Op        collectives.Op
	Root      Rank
	Seed      uint64
}

var (
	reductions = []string{"AllReduce", "Reduce", "ReduceScatter", "Scan"}
	movements  = []string{"Broadcast", "AllGather", "Gather", "Scatter", "AllToAll"}
	operations = slices.Concat(reductions, movements)
)

// An arithmetic is a plain serial model of one element type.
type arithmetic[T collectives.Number] struct {
	from func(bits uint64) T
	ops  map[collectives.Op]func(a, b T) T
}

// A model is an arithmetic of any element type.
type model interface {
	opList() []collectives.Op
	try(t *testing.T, g *collectives.Group, c trial)
}

type celsius float64

var models = []model{
	integers[int](), integers[int8](), integers[int16](), integers[int32](), integers[int64](),
	integers[uint](), integers[uint8](), integers[uint16](), integers[uint32](), integers[uint64](),
	integers[uintptr](), integers[Rank](), floats[float32](), floats[float64](), floats[celsius](),
	numbers(func(bits uint64) complex64 { return complex(small[float32](bits), small[float32](bits>>8)) }),
	numbers(func(bits uint64) complex128 { return complex(small[float64](bits), small[float64](bits>>8)) }),
}

func numbers[T collectives.Number](from func(uint64) T) arithmetic[T] {
	return arithmetic[T]{from: from, ops: map[collectives.Op]func(a, b T) T{
		collectives.Sum:  func(a, b T) T { return a + b },
		collectives.Prod: func(a, b T) T { return a * b },
	}}
}

func ordered[T world.Integer | ~float32 | ~float64](from func(uint64) T) arithmetic[T] {
	m := numbers(from)
	m.ops[collectives.Min] = func(a, b T) T { return min(a, b) }
	m.ops[collectives.Max] = func(a, b T) T { return max(a, b) }
	return m
}

// small gives floats whose sums and products are exact in any order.
func small[T ~float32 | ~float64](bits uint64) T { return T(bits%6) - 2.5 }

func floats[T ~float32 | ~float64]() arithmetic[T] { return ordered(small[T]) }

// integers use their whole range, so that sums wrap.
func integers[T world.Integer]() arithmetic[T] {
	m := ordered(func(bits uint64) T { return T(bits) })
	m.ops[collectives.BitOr] = func(a, b T) T { return a | b }
	m.ops[collectives.BitAnd] = func(a, b T) T { return a & b }
	m.ops[collectives.BitXor] = func(a, b T) T { return a ^ b }
	return m
}

func (m arithmetic[T]) opList() (ops []collectives.Op) {
	for op := range m.ops {
		ops = append(ops, op)
	}
	slices.Sort(ops)
	return ops
}

// input returns one block of a rank's input.
func (m arithmetic[T]) input(c trial, rank, block Rank) []T {
	s := make([]T, c.Length)
	fill(s, m.from, c.Seed+uint64(rank)<<48+uint64(block)<<32)
	return s
}

//go:norace
func fill[T any](s []T, from func(uint64) T, seed uint64) {
	for i := range s {
		x := (seed + uint64(i)) * 0x9E3779B97F4A7C15
		x = (x ^ x>>32) * 0xD6E8FEB86659FD93
		s[i] = from(x ^ x>>32)
	}
}

// serial combines a block of ranks 0 to last.
//
//go:norace
func (m arithmetic[T]) serial(c trial, last, block Rank) []T {
	sum, combine := m.input(c, 0, block), m.ops[c.Op]
	for rank := Rank(1); rank <= last; rank++ {
		for i, v := range m.input(c, rank, block) {
			sum[i] = combine(sum[i], v)
		}
	}
	return sum
}

func (m arithmetic[T]) try(t *testing.T, g *collectives.Group, c trial) {
	t.Helper()
	ctx, me, last := context.Background(), g.Rank(), g.Size()-1
	joined := func(block func(i Rank) []T) (all []T) {
		for i := range g.Size() {
			all = append(all, block(i)...)
		}
		return all
	}
	myBlocks := func() []T { return joined(func(i Rank) []T { return m.input(c, me, i) }) }
	blocksOfAll := func(block Rank) []T { return joined(func(i Rank) []T { return m.input(c, i, block) }) }

	var err error
	var want, src []T
	got := m.input(c, me, 0)
	switch c.Operation {
	case "AllReduce":
		want, err = m.serial(c, last, 0), collectives.AllReduce(ctx, g, got, c.Op)
	case "Reduce":
		if want = slices.Clone(got); me == c.Root {
			want = m.serial(c, last, 0)
		}
		err = collectives.Reduce(ctx, g, got, c.Op, c.Root)
	case "ReduceScatter":
		want, err = m.serial(c, last, me), collectives.ReduceScatter(ctx, g, got, myBlocks(), c.Op)
	case "Scan":
		want, err = m.serial(c, me, 0), collectives.Scan(ctx, g, got, c.Op)
	case "Broadcast":
		want, err = m.input(c, c.Root, 0), collectives.Broadcast(ctx, g, got, c.Root)
	case "AllGather":
		src, got = got, make([]T, c.Length*int(g.Size()))
		want, err = blocksOfAll(0), collectives.AllGather(ctx, g, got, src)
	case "Gather":
		if src, got = got, nil; me == c.Root {
			want, got = blocksOfAll(0), make([]T, c.Length*int(g.Size()))
		}
		err = collectives.Gather(ctx, g, got, src, c.Root)
	case "Scatter":
		if me == c.Root {
			src = myBlocks()
		}
		want, err = m.input(c, c.Root, me), collectives.Scatter(ctx, g, got, src, c.Root)
	case "AllToAll":
		got = make([]T, c.Length*int(g.Size()))
		want, err = blocksOfAll(me), collectives.AllToAll(ctx, g, got, myBlocks())
	}
	what := fmt.Sprintf("%v %+v", reflect.TypeFor[T](), c)
	require.NoError(t, err, what)
	requireSame(t, want, got, what)
}

// requireSame names the first difference, where a diff would take minutes.
func requireSame[T comparable](t *testing.T, want, got []T, what string) {
	t.Helper()
	if bytes.Equal(elem.Bytes(want), elem.Bytes(got)) {
		return
	}
	require.Equal(t, len(want), len(got), what)
	for i := range want {
		if want[i] != got[i] {
			t.Fatalf("%s: element %d of %d is %v, want %v", what, i, len(want), got[i], want[i])
		}
	}
}

func checkTypesAndOps(t *testing.T, g *collectives.Group) {
	var n uint64
	for _, m := range models {
		for _, op := range m.opList() {
			for _, operation := range reductions {
				n++
				m.try(t, g, trial{operation, 133, op, Rank(n) % g.Size(), n})
			}
		}
		for _, operation := range movements {
			n++
			m.try(t, g, trial{operation, 3, 0, Rank(n) % g.Size(), n})
		}
	}
	// MPI's own reductions take over here, and get some of these wrong.
	large := func(m model, size int, op collectives.Op) {
		m.try(t, g, trial{"AllReduce", team.MinNative/size + 3, op, 0, n})
	}
	large(integers[int8](), 1, collectives.Sum)
	large(integers[uint16](), 2, collectives.Sum)
	large(integers[uint](), 8, collectives.Max)
	large(integers[uint32](), 4, collectives.Min)
	large(floats[float32](), 4, collectives.Prod)
	large(models[len(models)-1], 16, collectives.Sum)
}

// thresholds are the sizes in bytes at which the library changes its method.
func thresholds(g *collectives.Group) []int {
	sizes := []int{0, 24, match.MaxCollectiveEager - call.SignatureSize - 8, match.MaxCollectiveEager, msgalgo.MaxInline, shmalgo.StageSize, team.MinNative, msgalgo.Segment}
	for ranks := 1; ranks <= int(g.Size()); ranks++ {
		sizes = append(sizes, shmalgo.SlotPayload(ranks))
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// lengthsAround returns lengths of 8-byte blocks on both sides of each
// threshold, which an operation may apply to one block or to all.
func lengthsAround(g *collectives.Group, operation string) (lengths []int) {
	p := int(g.Size())
	divisors := []int{1}
	switch operation {
	case "AllToAll":
		divisors = append(divisors, p, p*p)
	case "ReduceScatter", "Scan", "AllGather", "Gather", "Scatter":
		divisors = append(divisors, p)
	}
	for _, size := range thresholds(g) {
		for _, d := range divisors {
			// Only ReduceScatter cuts a single one of its many blocks in segments.
			if d == 1 && len(divisors) > 1 && size > shmalgo.StageSize && (p > 3 || operation != "ReduceScatter" && operation != "Scan") {
				continue
			}
			lengths = append(lengths, size/8/d, size/8/d+1)
		}
	}
	slices.Sort(lengths)
	return slices.Compact(lengths)
}

func checkThresholds(t *testing.T, g *collectives.Group) {
	for _, operation := range operations {
		for i, length := range lengthsAround(g, operation) {
			integers[int64]().try(t, g, trial{operation, length, collectives.Sum, Rank(i) % g.Size(), uint64(i)})
		}
	}
}

// checkRandomCalls draws by seed, so that all ranks draw alike.
func checkRandomCalls(t *testing.T, g *collectives.Group) {
	type draw struct {
		model model
		trial trial
	}
	draws := rapid.Custom(func(t *rapid.T) draw {
		m := rapid.SampledFrom(models).Draw(t, "type")
		return draw{m, trial{
			Operation: rapid.SampledFrom(operations).Draw(t, "operation"),
			Length:    rapid.OneOf(rapid.IntRange(0, 300), rapid.IntRange(300, 12000)).Draw(t, "length"),
			Op:        rapid.SampledFrom(m.opList()).Draw(t, "op"),
			Root:      Rank(rapid.IntRange(0, int(g.Size())-1).Draw(t, "root")),
			Seed:      rapid.Uint64().Draw(t, "seed"),
		}}
	})
	for seed := range 60 {
		d := draws.Example(1000*int(g.Size()) + seed)
		d.model.try(t, g, d.trial)
	}
}

func checkOverlappingBuffers(t *testing.T, g *collectives.Group) {
	ctx, m, me, p := t.Context(), integers[int64](), int(g.Rank()), int(g.Size())
	for _, n := range []int{3, 20_000} {
		c := trial{Length: n, Op: collectives.Sum}
		var gathered, mine, transposed []int64
		for i := range g.Size() {
			gathered = append(gathered, m.input(c, i, 0)...)
			mine = append(mine, m.input(c, g.Rank(), i)...)
			transposed = append(transposed, m.input(c, i, g.Rank())...)
		}
		for _, at := range []int{me * n, (p - 1) * n / 2} {
			buf := make([]int64, p*n)
			copy(buf[at:], m.input(c, g.Rank(), 0))
			require.NoError(t, collectives.AllGather(ctx, g, buf, buf[at:at+n]))
			requireSame(t, gathered, buf, "AllGather")

			buf = slices.Clone(mine)
			require.NoError(t, collectives.ReduceScatter(ctx, g, buf[at:at+n], buf, collectives.Sum))
			requireSame(t, m.serial(c, g.Size()-1, g.Rank()), buf[at:at+n], "ReduceScatter")
		}
		require.NoError(t, collectives.AllToAll(ctx, g, mine, mine))
		requireSame(t, transposed, mine, "AllToAll")
	}
}

func checkFloatCorners(t *testing.T, g *collectives.Group) {
	negativeZero := math.Copysign(0, -1)
	for _, n := range []int{3, 3 * team.MinNative / 16} {
		for _, op := range []collectives.Op{collectives.Min, collectives.Max} {
			// Element by element, the odd value moves from rank to rank.
			buf := make([]float64, n)
			for i := range buf {
				odd := Rank(i/3)%g.Size() == g.Rank()
				buf[i] = [3]float64{1, 0, negativeZero}[i%3]
				if odd {
					buf[i] = [3]float64{math.NaN(), negativeZero, 0}[i%3]
				}
			}
			require.NoError(t, collectives.AllReduce(t.Context(), g, buf, op))
			for i, v := range buf {
				negative := op == collectives.Min
				if g.Size() == 1 {
					negative = i%3 == 1
				}
				if i%3 == 0 && !math.IsNaN(v) || i%3 != 0 && (v != 0 || math.Signbit(v) != negative) {
					t.Fatalf("%v of %d: element %d is %v", op, n, i, v)
				}
			}
		}
	}
}

func checkSameBits(t *testing.T, g *collectives.Group) {
	rounding := ordered(func(bits uint64) float64 { return math.Ldexp(float64(int32(bits)), int(bits>>58)-32) })
	for _, n := range []int{7, 1001, 20_001} {
		sum := func() []float64 {
			buf := rounding.input(trial{Length: n}, g.Rank(), 0)
			require.NoError(t, collectives.AllReduce(t.Context(), g, buf, collectives.Sum))
			return buf
		}
		first := sum()
		requireSame(t, first, sum(), "a second run")
		roots := slices.Clone(first)
		require.NoError(t, collectives.Broadcast(t.Context(), g, roots, 0))
		requireSame(t, roots, first, "rank 0's sum")
	}
}

// An affine map composes associatively, but in no other order.
type affine struct {
	Scale, Shift uint64
	Steps        uint32
}

func compose(a, b affine) affine {
	return affine{a.Scale * b.Scale, a.Shift*b.Scale + b.Shift, a.Steps + b.Steps}
}

func checkAllReduceFunc(t *testing.T, g *collectives.Group) {
	of := func(rank Rank, i int) affine { return affine{uint64(2*i + 3), uint64(rank) * uint64(i+1), 1} }
	for _, n := range []int{0, 1, 500, 12_345} {
		buf, want := make([]affine, n), make([]affine, n)
		for i := range buf {
			buf[i], want[i] = of(g.Rank(), i), affine{Scale: 1}
			for rank := range g.Size() {
				want[i] = compose(want[i], of(rank, i))
			}
		}
		require.NoError(t, collectives.AllReduceFunc(t.Context(), g, buf, compose))
		requireSame(t, want, buf, "AllReduceFunc")
	}

	// An element too large to deal through shared memory.
	type histogram [9000]int64
	buf := make([]histogram, 2)
	buf[1][8999] = int64(g.Rank())
	require.NoError(t, collectives.AllReduceFunc(t.Context(), g, buf, func(a, b histogram) histogram {
		a[8999] = max(a[8999], b[8999])
		return a
	}))
	require.EqualValues(t, g.Size()-1, buf[1][8999])
}

type settings struct {
	Name    string
	Bias    float64
	Weights []float32
	Limits  map[string]int
}

func checkValues(t *testing.T, g *collectives.Group) {
	ctx, root := t.Context(), g.Size()-1
	want := settings{"né", math.Copysign(0, -1), make([]float32, 50_000), map[string]int{"a": 1}}
	got := settings{Bias: 7, Limits: map[string]int{"stale": 2}}
	if g.Rank() == root {
		got = want
	}
	require.NoError(t, collectives.BroadcastValue(ctx, g, &got, root))
	require.True(t, reflect.DeepEqual(want, got), "the value is replaced whole")
	require.True(t, math.Signbit(got.Bias))

	type secretive struct {
		Shown  int
		hidden func()
	}
	mine := secretive{int(g.Rank()), func() {}}
	require.ErrorContains(t, collectives.BroadcastValue(ctx, g, &mine, root), "hidden")
	require.EqualValues(t, g.Rank(), mine.Shown)

	var names []string
	for i := range g.Size() {
		names = append(names, string(bytes.Repeat([]byte{'x'}, int(i))))
	}
	all, err := collectives.AllGatherValues(ctx, g, names[g.Rank()])
	require.NoError(t, err)
	require.Equal(t, names, all)

	all, err = collectives.GatherValues(ctx, g, names[g.Rank()], root)
	require.NoError(t, err)
	if g.Rank() != root {
		names = nil
	}
	require.Equal(t, names, all)
}

func checkStartedForLater(t *testing.T, g *collectives.Group) {
	ctx, me, p := t.Context(), int(g.Rank()), int(g.Size())
	large, small, prefix, largest := slices.Repeat([]int{1}, 40_000), []int{me}, []int{1}, []int{me}
	gathered, dealt, share, swapped := make([]int, p), []int{0}, []int{0}, make([]int, p)
	var onRoot, fromRoot []int
	if me == 0 {
		onRoot, fromRoot = make([]int, p), slices.Repeat([]int{9}, p)
	}
	requests := []*collectives.Request{
		collectives.IAllReduce(ctx, g, large, collectives.Sum),
		collectives.IBroadcast(ctx, g, small, g.Size()-1),
		g.IBarrier(ctx),
		collectives.IScan(ctx, g, prefix, collectives.Sum),
		collectives.IReduce(ctx, g, largest, collectives.Max, 0),
		collectives.IAllGather(ctx, g, gathered, []int{me}),
		collectives.IGather(ctx, g, onRoot, []int{me}, 0),
		collectives.IScatter(ctx, g, dealt, fromRoot, 0),
		collectives.IReduceScatter(ctx, g, share, slices.Repeat([]int{2}, p), collectives.Sum),
		collectives.IAllToAll(ctx, g, swapped, slices.Repeat([]int{me}, p)),
	}
	// A blocking call waits its turn, and matches one that was started for later.
	if me%2 == 0 {
		require.NoError(t, g.Barrier(ctx))
	} else {
		require.NoError(t, g.IBarrier(ctx).Wait())
	}
	for _, r := range requests {
		select {
		case <-r.Done():
			require.NoError(t, r.Wait())
		default:
			t.Fatal("a later collective overtook an earlier one")
		}
	}
	requireSame(t, slices.Repeat([]int{p}, len(large)), large, "IAllReduce")
	require.Equal(t, []int{p - 1, me + 1, 9, 2 * p}, []int{small[0], prefix[0], dealt[0], share[0]})
	for i := range p {
		require.Equal(t, []int{i, i}, []int{gathered[i], swapped[i]})
	}
	if me == 0 {
		require.Equal(t, gathered, onRoot)
		require.Equal(t, p-1, largest[0])
	}
}
