//go:build cgo && !nompi

package mpi_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
)

// sections come with the indices that they pick from 24 elements, and their period in a file.
var sections = []struct {
	section mpi.Section
	picks   []int
	period  int
}{
	{mpi.Section{}, tabulate(24, func(i int) int { return i }), 24},
	{mpi.Strided(5, 4, 1, 6), []int{5, 11, 17, 23}, 24},
	{mpi.Strided(1, 3, 2, 5), []int{1, 2, 6, 7, 11, 12}, 15},
	{mpi.Strided(3, 2, 2, 2), []int{3, 4, 5, 6}, 4},
	{mpi.Strided(20, 1, 3, 7), []int{20, 21, 22}, 7},
	{mpi.Strided(99, 0, 1, 1), nil, 1},
	{mpi.Subarray([]int{2, 3, 4}, []int{0, 1, 1}, []int{2, 2, 2}), []int{5, 6, 9, 10, 17, 18, 21, 22}, 24},
	{mpi.Subarray([]int{2, 3, 4}, []int{0, 0, 3}, []int{2, 3, 1}), []int{3, 7, 11, 15, 19, 23}, 24},
	{mpi.Subarray([]int{2, 3, 4}, []int{0, 2, 0}, []int{2, 1, 4}), []int{8, 9, 10, 11, 20, 21, 22, 23}, 24},
	{mpi.Subarray([]int{4, 6}, []int{3, 0}, []int{1, 6}), []int{18, 19, 20, 21, 22, 23}, 24},
	{mpi.Subarray([]int{4, 6}, []int{4, 2}, []int{0, 2}), nil, 24},
}

func pick[T any](from []T, indices []int) []T {
	return tabulate(len(indices), func(i int) T { return from[indices[i]] })
}

// spread is the reverse of pick, into 24 elements.
func spread[T any](values []T, indices []int) []T {
	whole := make([]T, 24)
	for i, v := range values {
		whole[indices[i]] = v
	}
	return whole
}

func TestViews(t *testing.T) {
	onSeveralLayouts(t, namedChecks{
		"numbers":     func(t *testing.T, c *mpi.Comm) { checkViews(t, c, stamps) },
		"structs":     func(t *testing.T, c *mpi.Comm) { checkViews(t, c, particles) },
		"wrong sizes": checkViewSizes,
		"long":        checkLongView,
		"mistakes":    refuseViews,
	})
}

func checkViews[T comparable](t *testing.T, c *mpi.Comm, data source[T]) {
	left, right := neighbours(c)
	for i, tc := range sections {
		src, want := mpi.ViewOf(data(24, c.Rank(), 1), tc.section), pick(data(24, left, 1), tc.picks)

		plain := make([]T, len(want))
		r := must(mpi.Irecv(c, plain, left, 0))
		require.NoError(t, src.Send(c, right, 0))
		must(r.Wait())
		same(t, want, plain, "Send", i)

		whole := make([]T, 24)
		dst := mpi.ViewOf(whole, tc.section)
		r = must(src.Isend(c, right, 0))
		require.Equal(t, len(want), must(dst.Recv(c, left, 0)).Count)
		must(r.Wait())
		same(t, spread(want, tc.picks), whole, "Recv", i)

		clear(whole)
		half := len(want) / 2
		r = must(dst.Irecv(c, left, 0))
		require.NoError(t, mpi.Send(c, pick(data(24, c.Rank(), 1), tc.picks[:half]), right, 0))
		require.Equal(t, half, must(r.Wait()).Count)
		same(t, spread(want[:half], tc.picks), whole, "Irecv of fewer", i)

		both := []*mpi.Request{must(dst.RecvInit(c, left, 0)), must(src.SendInit(c, right, 0))}
		for range 2 {
			clear(whole)
			require.NoError(t, mpi.StartAll(both...))
			require.NoError(t, mpi.WaitAll(both...))
			same(t, spread(want, tc.picks), whole, "persistent", i)
		}
		require.NoError(t, both[0].Free())
		require.NoError(t, both[1].Free())
	}
}

func checkViewSizes(t *testing.T, c *mpi.Comm) {
	me, whole := c.Rank(), make([]int64, 24)
	column := mpi.ViewOf(whole, mpi.Strided(0, 4, 1, 6))
	long, odd := must(mpi.Isend(c, stamps(9000, 1, 1), me, 0)), must(mpi.Isend(c, []int32{1, 2, 3}, me, 0))
	refused(t, errOf(column.Recv(c, me, 0)), mpi.ErrTruncate, "the buffer holds 32")
	refused(t, errOf(column.Recv(c, me, 0)), mpi.ErrType, "not a whole number")
	require.NoError(t, mpi.WaitAll(long, odd))
	require.Equal(t, mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}, must(column.Recv(c, mpi.ProcNull, 0)))
	require.NoError(t, column.Send(c, mpi.ProcNull, 0))
	require.Equal(t, make([]int64, 24), whole)
}

// It is too long to be sent at once, so MPI needs the datatype after the call has freed it.
func checkLongView(t *testing.T, c *mpi.Comm) {
	const n = 50000
	left, right := neighbours(c)
	got := make([]int64, 2*n)
	require.NoError(t, mpi.WaitAll(must(mpi.ViewOf(stamps(3*n, c.Rank(), 0), mpi.Strided(2, n, 1, 3)).Isend(c, right, 0)),
		must(mpi.ViewOf(got, mpi.Strided(1, n, 1, 2)).Irecv(c, left, 0))))
	sent := stamps(3*n, left, 0)
	same(t, tabulate(2*n, func(i int) int64 { return sent[i/2*3+2] * int64(i%2) }), got)
}

func refuseViews(t *testing.T, c *mpi.Comm) {
	send := func(s mpi.Section) error { return mpi.ViewOf(make([]int, 24), s).Send(c, 0, 0) }
	refused(t, send(mpi.Strided(6, 4, 1, 6)), mpi.ErrCount, "needs a slice of 25 elements, but this one has 24")
	refused(t, send(mpi.Strided(-1, 1, 1, 1)), mpi.ErrArg, "negative")
	refused(t, send(mpi.Strided(0, 2, 3, 2)), mpi.ErrArg, "overlap")
	refused(t, send(mpi.Strided(0, 5, 1, math.MaxInt/2)), mpi.ErrCount, "too long")
	refused(t, send(mpi.Strided(math.MaxInt, 1, 1, 1)), mpi.ErrCount, "too long")
	refused(t, send(mpi.Strided(0, 1<<31, 1, 2)), mpi.ErrCount, "the limit is")
	refused(t, send(mpi.Subarray([]int{5, 5}, []int{0, 0}, []int{1, 1})), mpi.ErrCount, "needs a slice of 25")
	refused(t, send(mpi.Subarray([]int{4, 6}, []int{0, 4}, []int{1, 3})), mpi.ErrArg, "not within dimension 1")
	refused(t, send(mpi.Subarray([]int{4, 6}, []int{0}, []int{1, 3})), mpi.ErrDims, "1 starts")
	refused(t, send(mpi.Subarray(slices.Repeat([]int{1 << 32}, 2), []int{0, 0}, []int{1, 1})), mpi.ErrCount, "too long")
	refused(t, errOf(mpi.ViewOf([]string{""}, mpi.Section{}).Irecv(c, 0, 0)), mpi.ErrType, "pointer")
	refused(t, errOf(mpi.ViewOf([]int{0}, mpi.Section{}).Recv(c, c.Size(), 0)), mpi.ErrRank, "out of range")
}
