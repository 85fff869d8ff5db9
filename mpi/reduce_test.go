//go:build cgo && !nompi

package mpi_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/world"
)

// vectorAndTail elements fill the widest vector register and leave some over.
const vectorAndTail = 67

// fold is the serial answer: the inputs of ranks 0 to n-1, combined in order.
func fold[T any](n mpi.Rank, input func(mpi.Rank) []T, combine func(a, b T) T) []T {
	total := input(0)
	for r := mpi.Rank(1); r < n; r++ {
		for i, v := range input(r) {
			total[i] = combine(total[i], v)
		}
	}
	return total
}

type element interface {
	mpi.Reducible
	comparable
}

func checkOpsOn[T element](t *testing.T, c *mpi.Comm, draw func(*rand.Rand) T, ops map[mpi.Op]func(a, b T) T) {
	t.Helper()
	input := func(r mpi.Rank) []T {
		random := rand.New(rand.NewPCG(1, uint64(r)))
		return tabulate(vectorAndTail, func(int) T { return draw(random) })
	}
	var (
		requests []*mpi.Request
		results  = map[mpi.Op][]T{}
	)
	for op := mpi.Op(0); op <= mpi.MaxLoc+1; op++ {
		got := make([]T, vectorAndTail)
		if ops[op] == nil {
			require.ErrorIs(t, mpi.Allreduce(c, got, input(c.Rank()), op), mpi.ErrOp, "%v of %T", op, got)
			continue
		}
		requests, results[op] = append(requests, must(mpi.Iallreduce(c, got, input(c.Rank()), op))), got
	}
	require.NoError(t, mpi.WaitAll(requests...))
	for op, got := range results {
		same(t, fold(c.Size(), input, ops[op]), got, fmt.Sprintf("%v of %T", op, got))
	}
}

// checkInteger draws from the whole range, so sums overflow and top bits are
// set: Open MPI saturates the narrow sums, and MPICH misorders the unsigned.
func checkInteger[T world.Integer](t *testing.T, c *mpi.Comm) {
	checkOpsOn(t, c, func(r *rand.Rand) T { return T(r.Uint64() * min(r.Uint64N(4), 1)) }, map[mpi.Op]func(a, b T) T{
		mpi.Sum:        func(a, b T) T { return a + b },
		mpi.Prod:       func(a, b T) T { return a * b },
		mpi.Min:        func(a, b T) T { return min(a, b) },
		mpi.Max:        func(a, b T) T { return max(a, b) },
		mpi.BitOr:      func(a, b T) T { return a | b },
		mpi.BitAnd:     func(a, b T) T { return a & b },
		mpi.BitXor:     func(a, b T) T { return a ^ b },
		mpi.LogicalOr:  func(a, b T) T { return truth[T](a != 0 || b != 0) },
		mpi.LogicalAnd: func(a, b T) T { return truth[T](a != 0 && b != 0) },
		mpi.LogicalXor: func(a, b T) T { return truth[T]((a != 0) != (b != 0)) },
	})
}

func truth[T world.Integer](b bool) T {
	if b {
		return 1
	}
	return 0
}

// Floats are small multiples of a half, whose sums and products are exact in any order.
func checkFloat[T ~float32 | ~float64](t *testing.T, c *mpi.Comm) {
	checkOpsOn(t, c, func(r *rand.Rand) T { return T(r.IntN(9)-4) / 2 }, map[mpi.Op]func(a, b T) T{
		mpi.Sum:  func(a, b T) T { return a + b },
		mpi.Prod: func(a, b T) T { return a * b },
		mpi.Min:  func(a, b T) T { return min(a, b) },
		mpi.Max:  func(a, b T) T { return max(a, b) },
	})
}

func checkComplex[T ~complex64 | ~complex128](t *testing.T, c *mpi.Comm) {
	draw := func(r *rand.Rand) T { return T(complex(float64(r.IntN(5)-2), float64(r.IntN(5)-2))) }
	checkOpsOn(t, c, draw, map[mpi.Op]func(a, b T) T{
		mpi.Sum:  func(a, b T) T { return a + b },
		mpi.Prod: func(a, b T) T { return a * b },
	})
}

type celsius float32

func checkOps(t *testing.T, c *mpi.Comm) {
	for _, check := range []func(*testing.T, *mpi.Comm){
		checkInteger[int8], checkInteger[int16], checkInteger[int32], checkInteger[int64], checkInteger[int],
		checkInteger[uint8], checkInteger[uint16], checkInteger[uint32], checkInteger[uint64], checkInteger[uint],
		checkInteger[uintptr], checkInteger[time.Duration],
		checkFloat[float32], checkFloat[float64], checkFloat[celsius],
		checkComplex[complex64], checkComplex[complex128],
	} {
		check(t, c)
	}
	checkOpsOn(t, c, func(r *rand.Rand) bool { return r.IntN(2) == 0 }, map[mpi.Op]func(a, b bool) bool{
		mpi.LogicalOr:  func(a, b bool) bool { return a || b },
		mpi.LogicalAnd: func(a, b bool) bool { return a && b },
		mpi.LogicalXor: func(a, b bool) bool { return a != b },
	})
}

func checkLoc[L element, V int | int32 | int64 | float32 | float64](t *testing.T, c *mpi.Comm) {
	pick := func(sign V) func(a, b L) L {
		return func(a, b L) L {
			x, y := any(a).(mpi.Loc[V]), any(b).(mpi.Loc[V])
			if sign*x.Value < sign*y.Value || x.Value == y.Value && x.Index < y.Index {
				return a
			}
			return b
		}
	}
	draw := func(r *rand.Rand) L { return any(mpi.Loc[V]{Value: V(r.IntN(5) - 2), Index: r.Int32()}).(L) }
	checkOpsOn(t, c, draw, map[mpi.Op]func(a, b L) L{mpi.MinLoc: pick(1), mpi.MaxLoc: pick(-1)})
}

func checkLocations(t *testing.T, c *mpi.Comm) {
	checkLoc[mpi.Loc[int], int](t, c)
	checkLoc[mpi.Loc[int32], int32](t, c)
	checkLoc[mpi.Loc[int64], int64](t, c)
	checkLoc[mpi.Loc[float32], float32](t, c)
	checkLoc[mpi.Loc[float64], float64](t, c)
}

// lengths lie on both sides of the libraries' limits for eager messages.
var lengths = []int{0, 1, vectorAndTail, 9001}

func checkReductions(t *testing.T, c *mpi.Comm) {
	for _, n := range lengths {
		for _, inPlace := range []bool{false, true} {
			checkReductionsOf[int16](t, c, n, inPlace) // Open MPI runs our own op for these
		}
		checkReductionsOf[float64](t, c, n, n%2 == 0)
	}
}

func checkReductionsOf[T int16 | float64](t *testing.T, c *mpi.Comm, n int, inPlace bool) {
	me, root := c.Rank(), c.Size()-1
	input := func(r mpi.Rank) []T { return tabulate(n, func(i int) T { return T(20000 + 3*int(r) + i%100) }) }
	sumOf := func(ranks mpi.Rank) []T { return fold(ranks, input, func(a, b T) T { return a + b }) }
	try := func(name string, want []T, call func(dst, src []T) error) {
		t.Helper()
		src, dst := input(me), tabulate(n, func(int) T { return -1 })
		if inPlace {
			dst = src
		}
		if want == nil {
			want = slices.Clone(dst)
		}
		require.NoError(t, call(dst, src), name)
		same(t, want, dst, name, inPlace)
		if !inPlace {
			same(t, input(me), src, name)
		}
	}
	var onRoot []T
	if me == root {
		onRoot = sumOf(c.Size())
	}
	below := make([]T, n)
	if me > 0 {
		below = sumOf(me)
	}
	try("Allreduce", sumOf(c.Size()), func(dst, src []T) error { return mpi.Allreduce(c, dst, src, mpi.Sum) })
	try("Iallreduce", sumOf(c.Size()), func(dst, src []T) error {
		return mpi.WaitAll(must(mpi.Iallreduce(c, dst, src, mpi.Sum)))
	})
	try("Reduce", onRoot, func(dst, src []T) error { return mpi.Reduce(c, dst, src, mpi.Sum, root) })
	try("Ireduce", onRoot, func(dst, src []T) error {
		return mpi.WaitAll(must(mpi.Ireduce(c, dst, src, mpi.Sum, root)))
	})
	try("Scan", sumOf(me+1), func(dst, src []T) error { return mpi.Scan(c, dst, src, mpi.Sum) })
	try("Exscan", below, func(dst, src []T) error { return mpi.Exscan(c, dst, src, mpi.Sum) })
}
