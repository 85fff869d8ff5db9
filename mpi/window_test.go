//go:build cgo && !nompi

package mpi_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
)

// A memory says where a window's elements live.
type memory string

const fromMPI, fromGo memory = "MPI's memory", "a slice"

func newWindow[T any](c *mpi.Comm, m memory, n int) *mpi.Window[T] {
	if m == fromGo {
		return must(mpi.CreateWindow(c, make([]T, n+1)[1:], nil)) // not aligned beyond its elements
	}
	return must(mpi.AllocateWindow[T](c, n, mpi.Info{"accumulate_ordering": "rar,raw,war,waw"}))
}

func TestWindows(t *testing.T) {
	checks := namedChecks{"shared": checkSharedWindow, "refused by one rank": checkWindowRefusals, "no locks": checkFencesWithNoLocks}
	for name, check := range map[string]func(*testing.T, *mpi.Comm, memory){
		"fences": checkFences, "locks": checkLocks, "atomics": checkAtomics, "ops": checkWindowOps,
		"goroutines": checkWindowGoroutines, "mistakes": refuseOnWindow,
	} {
		for _, m := range []memory{fromMPI, fromGo} {
			checks[fmt.Sprint(name, " on ", m)] = func(t *testing.T, c *mpi.Comm) { check(t, c, m) }
		}
	}
	onSeveralLayouts(t, checks)
}

func checkFences(t *testing.T, c *mpi.Comm, m memory) {
	checkPutAndGet(t, c, m, 3, particles)
	checkPutAndGet(t, c, m, 20001, stamps)
}

// The parts differ in length, and that of rank 1 is empty.
func checkPutAndGet[T comparable](t *testing.T, c *mpi.Comm, m memory, scale int, data source[T]) {
	me := c.Rank()
	left, right := neighbours(c)
	length := func(r mpi.Rank) int { return scale * ((int(r) + 2) % 3) }
	written := func(r mpi.Rank) []T { // all but the first element, by the rank on its left
		return append(make([]T, 1), data(max(length(r)-1, 0), r.Shift(-1, c.Size()), r)...)[:length(r)]
	}
	w := newWindow[T](c, m, length(me))
	require.Equal(t, length(right), w.Len(right))
	same(t, make([]T, length(me)), w.Local())

	skip, got := min(length(right), 1), make([]T, length(left))
	require.NoError(t, cmp.Or(w.Fence(), mpi.Put(w, written(right)[skip:], right, skip), w.Fence()))
	same(t, written(me), w.Local(), "Put")
	require.NoError(t, cmp.Or(mpi.Get(w, got, left, 0), mpi.Get(w, got, mpi.ProcNull, 9), w.Fence()))
	same(t, written(left), got, "Get")

	// One by one, which soon outgrows the room for copies.
	want := data(min(length(right), 100), me, 9)
	for i := range want {
		require.NoError(t, mpi.Put(w, want[i:i+1], right, i))
	}
	require.NoError(t, w.Fence())
	n := min(length(me), 100)
	same(t, data(n, left, 9), w.Local()[:n], "short Puts")
	require.NoError(t, w.Free())
}

// Goroutines race to make the first call of each epoch.
func checkFencesWithNoLocks(t *testing.T, c *mpi.Comm) {
	w := must(mpi.CreateWindow(c, make([]int, c.Size()), mpi.Info{"no_locks": "true"}))
	refused(t, w.Lock(0, mpi.LockShared), mpi.ErrRMASync, "no_locks")
	for round := 1; round <= 10; round++ {
		require.NoError(t, w.Fence())
		var running sync.WaitGroup
		for r := range c.Size() {
			running.Go(func() { assert.NoError(t, mpi.Put(w, []int{round}, r, int(c.Rank()))) })
		}
		running.Wait()
		require.NoError(t, w.Fence())
		require.Equal(t, slices.Repeat([]int{round}, int(c.Size())), w.Local())
	}
	require.NoError(t, w.Free())
}

// A read, then a write: only the lock keeps the count right.
func checkLocks(t *testing.T, c *mpi.Comm, m memory) {
	const rounds = 10
	w, last, count := newWindow[int32](c, m, 1+int(c.Size())), c.Size()-1, []int32{0}
	for range rounds {
		require.NoError(t, w.WithLock(last, mpi.LockExclusive, func() error {
			err := cmp.Or(mpi.Get(w, count, last, 0), w.Flush(last))
			return cmp.Or(err, mpi.Put(w, []int32{count[0] + 1}, last, 0))
		}))
	}
	require.NoError(t, c.Barrier())

	require.NoError(t, w.Lock(mpi.AllRanks, mpi.LockShared))
	for r := range c.Size() {
		require.NoError(t, mpi.Put(w, []int32{int32(r)}, r, 1+int(c.Rank())))
	}
	require.NoError(t, cmp.Or(mpi.Get(w, count, last, 0), w.Flush(mpi.AllRanks), c.Barrier(), w.Sync()))
	require.Equal(t, rounds*int32(c.Size()), count[0])
	require.Equal(t, slices.Repeat([]int32{int32(c.Rank())}, int(c.Size())), w.Local()[1:])
	require.NoError(t, cmp.Or(w.Unlock(mpi.AllRanks), c.Barrier()))

	failed := errors.New("failed")
	require.Equal(t, failed, w.WithLock(0, mpi.LockExclusive, func() error { return failed }))
	require.Panics(t, func() { _ = w.WithLock(0, mpi.LockExclusive, func() error { panic(failed) }) })
	require.NoError(t, w.Lock(0, mpi.LockExclusive), "both have unlocked")
	require.NoError(t, w.Free(), "it unlocks, or the other ranks would never get here")
}

func checkAtomics(t *testing.T, c *mpi.Comm, m memory) {
	checkAtomicsOn[int64](t, c, m) // Open MPI's rdma component crashes on these
	checkAtomicsOn[uint32](t, c, m)
	checkFetch(t, c, m, int8(1)) // and its ucx component gets these wrong
	checkFetch(t, c, m, 0.5)
	checkFetch(t, c, m, complex128(1i))

	// Swaps on a rank's own part race with the others' swaps on it.
	const rounds = 30
	w := newWindow[int64](c, m, 1)
	require.NoError(t, w.Lock(0, mpi.LockShared))
	for won, seen := 0, int64(0); won < rounds; {
		before := must(mpi.CompareAndSwap(w, seen, seen+1, 0, 0))
		if before == seen {
			won++
		}
		seen = before
	}
	require.NoError(t, c.Barrier())
	require.Equal(t, rounds*int64(c.Size()), must(mpi.FetchAndOp(w, 0, 0, 0, mpi.NoOp)))
	require.NoError(t, w.Free())
}

func checkAtomicsOn[T int64 | uint32](t *testing.T, c *mpi.Comm, m memory) {
	w, me, size := newWindow[T](c, m, 3), T(c.Rank()), int(c.Size())
	require.NoError(t, w.Lock(mpi.AllRanks, mpi.LockShared))
	mine := []T{must(mpi.FetchAndOp(w, 1, 0, 1, mpi.Sum)), must(mpi.CompareAndSwap(w, 0, me+1, 0, 2))}
	all := make([]T, 2*size)
	require.NoError(t, mpi.Allgather(c, all, mine))

	winner := must(mpi.FetchAndOp(w, 0, 0, 2, mpi.NoOp))
	require.ElementsMatch(t, tabulate(size, func(i int) T { return T(i) }), tabulate(size, func(r int) T { return all[2*r] }))
	for r := range size {
		require.Equal(t, T(r+1) == winner, all[2*r+1] == 0)
		require.Contains(t, []T{0, winner}, all[2*r+1])
	}
	require.Zero(t, must(mpi.FetchAndOp(w, 9, c.Rank(), 0, mpi.Replace)))
	require.Equal(t, T(9), must(mpi.FetchAndOp(w, 0, c.Rank(), 0, mpi.NoOp)))
	require.NoError(t, cmp.Or(w.Unlock(mpi.AllRanks), w.Free()))
}

func checkFetch[T int8 | float64 | complex128](t *testing.T, c *mpi.Comm, m memory, step T) {
	w, sum := newWindow[T](c, m, 2), step
	want, got := make([]T, c.Size()), make([]T, c.Size())
	for r := 1; r < len(want); r++ {
		want[r], sum = sum, sum+step
	}
	require.NoError(t, w.Lock(0, mpi.LockShared))
	require.NoError(t, mpi.Allgather(c, got, []T{must(mpi.FetchAndOp(w, step, 0, 1, mpi.Sum))}))
	require.ElementsMatch(t, want, got)
	require.Equal(t, sum, must(mpi.FetchAndOp(w, 0, 0, 1, mpi.NoOp)))
	require.NoError(t, w.Free())
}

func checkWindowOps(t *testing.T, c *mpi.Comm, m memory) {
	// Open MPI would saturate the narrow sums.
	checkAccumulate(t, c, m, mpi.Sum, func(a, b int8) int8 { return a + b }, 100, 100)
	checkAccumulate(t, c, m, mpi.Sum, func(a, b uint16) uint16 { return a + b }, 60000, 60000)
	checkAccumulate(t, c, m, mpi.Sum, func(a, b complex128) complex128 { return a + b }, 1i, 2+3i)
	checkAccumulate(t, c, m, mpi.Min, func(a, b float32) float32 { return min(a, b) }, 1, -2.5)
	checkAccumulate(t, c, m, mpi.LogicalXor, func(a, b bool) bool { return a != b }, true, true)
	checkAccumulate(t, c, m, mpi.Replace, func(_, b float64) float64 { return b }, 1, 2)
	checkAccumulate(t, c, m, mpi.Max, func(a, b uint64) uint64 { return max(a, b) }, 1, 1<<63)
	checkAccumulate(t, c, m, mpi.Min, func(a, b uint8) uint8 { return min(a, b) }, 200, 1)
}

func checkAccumulate[T element](t *testing.T, c *mpi.Comm, m memory, op mpi.Op, combine func(a, b T) T, start, value T) {
	w := newWindow[T](c, m, 1+vectorAndTail)
	copy(w.Local(), slices.Repeat([]T{start}, 1+vectorAndTail))
	require.NoError(t, w.Fence())
	err := mpi.Accumulate(w, slices.Repeat([]T{value}, vectorAndTail), 0, 1, op)
	require.NoError(t, w.Fence())
	if err != nil && linkedMPICH() {
		require.Contains(t, []string{"uint8", "uint64"}, fmt.Sprintf("%T", value))
		refused(t, err, mpi.ErrOp, "use a signed type")
	} else if require.NoError(t, err); c.Rank() == 0 {
		want := start
		for range c.Size() {
			want = combine(want, value)
		}
		same(t, append([]T{start}, slices.Repeat([]T{want}, vectorAndTail)...), w.Local(), op, value)
	}
	require.NoError(t, w.Free())
}

func checkWindowGoroutines(t *testing.T, c *mpi.Comm, m memory) {
	const goroutines, rounds = 3, 6
	w := newWindow[int](c, m, 1)
	require.NoError(t, w.Lock(mpi.AllRanks, mpi.LockShared))
	var running sync.WaitGroup
	for range goroutines {
		running.Go(func() {
			for range rounds {
				for r := range c.Size() {
					assert.NoError(t, cmp.Or(errOf(mpi.FetchAndOp(w, 1, r, 0, mpi.Sum)), mpi.Accumulate(w, []int{1}, r, 0, mpi.Sum)))
				}
				assert.NoError(t, w.Flush(mpi.AllRanks))
			}
		})
	}
	running.Wait()
	require.NoError(t, cmp.Or(w.Unlock(mpi.AllRanks), w.Fence()))
	require.Equal(t, []int{2 * goroutines * rounds * int(c.Size())}, w.Local())
	require.NoError(t, w.Free())
}

func checkSharedWindow(t *testing.T, c *mpi.Comm) {
	host := must(c.SplitByHost())
	if host.Size() < c.Size() {
		refused(t, errOf(mpi.AllocateSharedWindow[int](c, 1, nil)), mpi.ErrWin, "several hosts")
	}
	length := func(r mpi.Rank) int { return 3 * ((int(r) + 2) % 3) }
	left, right := neighbours(host)
	w := must(mpi.AllocateSharedWindow[particle](host, length(host.Rank()), nil))
	copy(must(w.Shared(right)), particles(length(right), host.Rank(), right))
	require.NoError(t, w.Fence())
	same(t, particles(length(host.Rank()), left, host.Rank()), w.Local())
	for r := range host.Size() {
		same(t, particles(length(r), r.Shift(-1, host.Size()), r), must(w.Shared(r)))
	}
	refused(t, errOf(w.Shared(host.Size())), mpi.ErrRank, "out of range")
	require.NoError(t, w.Free())
	refused(t, errOf(w.Shared(0)), mpi.ErrWin, "freed")
	require.NoError(t, host.Free())
}

func checkWindowRefusals(t *testing.T, c *mpi.Comm) {
	last := c.Size() - 1
	if err := errOf(mpi.AllocateWindow[int](c, int(last-c.Rank())-1, nil)); c.Rank() == last {
		refused(t, err, mpi.ErrCount, "-1 elements")
	} else {
		refused(t, err, mpi.ErrWin, fmt.Sprintf("rank %d cannot make its part", last))
	}
	refused(t, errOf(mpi.CreateWindow(c, []*int{nil}, nil)), mpi.ErrType, "pointer")
	refused(t, errOf(mpi.AllocateWindow[int](c, 1, mpi.Info{"key": ""})), mpi.ErrInfo, "empty")
	if c.Rank() > 0 {
		refused(t, errOf(mpi.AllocateWindow[int32](c, 1, nil)), mpi.ErrType, "4 bytes here, but 8 on rank 0")
	} else if last > 0 {
		refused(t, errOf(mpi.AllocateWindow[int64](c, 1, nil)), mpi.ErrType, "8 bytes here, but 4 on rank 1")
	}
}

func refuseOnWindow(t *testing.T, c *mpi.Comm, m memory) {
	w, last, two := newWindow[int](c, m, 1+int(c.Rank())), c.Size()-1, []int{1, 2}
	refused(t, mpi.Put(w, two[:1], 0, 0), mpi.ErrRMASync, "no epoch")
	refused(t, w.Flush(0), mpi.ErrRMASync, "needs a lock")
	refused(t, w.Sync(), mpi.ErrRMASync, "needs a lock")
	refused(t, w.Unlock(0), mpi.ErrRMASync, "no Lock")
	refused(t, w.Lock(mpi.AllRanks, mpi.LockExclusive), mpi.ErrArg, "for one rank")
	refused(t, w.Lock(0, 0), mpi.ErrArg, "mode")
	refused(t, errOf(w.Shared(0)), mpi.ErrWin, "not from AllocateSharedWindow")

	require.NoError(t, w.Lock(0, mpi.LockShared))
	refused(t, w.Lock(0, mpi.LockShared), mpi.ErrRMASync, "already holds")
	refused(t, w.Lock(mpi.AllRanks, mpi.LockShared), mpi.ErrRMASync, "already holds")
	refused(t, w.Unlock(mpi.AllRanks), mpi.ErrRMASync, "no Lock")
	refused(t, mpi.Put(w, two, 0, 0), mpi.ErrRMARange, "2 elements at offset 0 are not within the 1 of rank 0")
	refused(t, mpi.Get(w, two[:1], 0, -1), mpi.ErrRMARange, "offset -1")
	refused(t, mpi.Accumulate(w, two[:1], 0, 1<<61, mpi.Sum), mpi.ErrRMARange, "not within")
	refused(t, errOf(mpi.CompareAndSwap(w, 0, 1, 0, 1)), mpi.ErrRMARange, "not within")
	refused(t, mpi.Put(w, two, c.Size(), 0), mpi.ErrRank, "out of range")
	refused(t, mpi.Put(w, two, mpi.AllRanks, 0), mpi.ErrRank, "only for locking")
	refused(t, mpi.Accumulate(w, two[:1], 0, 0, mpi.NoOp), mpi.ErrOp, "only for FetchAndOp")
	refused(t, errOf(mpi.FetchAndOp(w, 1, 0, 0, mpi.MinLoc)), mpi.ErrOp, "does not apply")
	if last > 0 {
		refused(t, mpi.Put(w, two, last, 0), mpi.ErrRMASync, "no epoch")
	}
	require.NoError(t, cmp.Or(w.Unlock(0), w.Fence(), mpi.Get(w, two[:1], 0, 0)))
	refused(t, w.Lock(0, mpi.LockShared), mpi.ErrRMASync, "call Fence again")
	refused(t, errOf(mpi.FetchAndOp(w, 1, 0, 0, mpi.Sum)), mpi.ErrRMASync, "needs a lock")
	require.NoError(t, w.Fence())
	require.Equal(t, make([]int, 1+c.Rank()), w.Local())
	require.NoError(t, cmp.Or(c.Barrier(), w.Lock(0, mpi.LockShared), w.Unlock(0)))
	refused(t, mpi.Put(w, two[:1], 0, 0), mpi.ErrRMASync, "no epoch")

	require.NoError(t, w.Free())
	require.Nil(t, w.Local())
	for _, err := range append(everyWindowCall(w), w.Free()) {
		refused(t, err, mpi.ErrWin, "freed")
	}
	for _, err := range append(everyWindowCall(nil), everyWindowCall(new(mpi.Window[int]))...) {
		refused(t, err, mpi.ErrWin, "nil")
	}
}

func everyWindowCall(w *mpi.Window[int]) []error {
	one := []int{1}
	return []error{
		mpi.Put(w, one, 0, 0), mpi.Get(w, one, 0, 0), mpi.Accumulate(w, one, 0, 0, mpi.Sum),
		errOf(mpi.FetchAndOp(w, 1, 0, 0, mpi.Sum)), errOf(mpi.CompareAndSwap(w, 0, 1, 0, 0)),
		w.Fence(), w.Lock(0, mpi.LockShared), w.Unlock(mpi.AllRanks), w.Flush(0), w.Sync(),
	}
}
