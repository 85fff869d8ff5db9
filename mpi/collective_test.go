//go:build cgo && !nompi

package mpi_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
)

// A source makes the n elements that one rank has for another.
type source[T any] func(n int, from, to mpi.Rank) []T

// joined puts one block for each rank end to end.
func joined[T any](c *mpi.Comm, block func(r mpi.Rank) []T) []T {
	return slices.Concat(tabulate(int(c.Size()), func(r int) []T { return block(mpi.Rank(r)) })...)
}

func checkEvenCollectives(t *testing.T, c *mpi.Comm) {
	for _, n := range lengths {
		checkEven(t, c, n, stamps, false)
		checkEven(t, c, n, particles, true)
	}
	checkEven(t, c, 2, func(n int, _, _ mpi.Rank) []struct{} { return make([]struct{}, n) }, false)
}

func checkEven[T comparable](t *testing.T, c *mpi.Comm, n int, data source[T], inPlace bool) {
	me, size, root := c.Rank(), int(c.Size()), c.Size()/2
	all := joined(c, func(r mpi.Rank) []T { return data(n, r, 0) })
	own := func(whole []T) []T { return whole[int(me)*n:][:n] }
	gathering := func() (dst, src []T) {
		dst, src = make([]T, size*n), data(n, me, 0)
		if inPlace {
			src = append(own(dst)[:0], src...)
		}
		return dst, src
	}
	exchanging := func() (dst, src []T) {
		src = joined(c, func(r mpi.Rank) []T { return data(n, me, r) })
		if inPlace {
			return src, src
		}
		return make([]T, size*n), src
	}
	exchanged := joined(c, func(r mpi.Rank) []T { return data(n, r, me) })

	buf := data(n, me, 0)
	require.NoError(t, mpi.Bcast(c, buf, root))
	same(t, data(n, root, 0), buf, "Bcast")
	buf = data(n, me, 1)
	wait(t)(mpi.Ibcast(c, buf, root))
	same(t, data(n, root, 1), buf, "Ibcast")

	dst, src := gathering()
	require.NoError(t, mpi.Allgather(c, dst, src))
	same(t, all, dst, "Allgather")
	dst, src = gathering()
	wait(t)(mpi.Iallgather(c, dst, src))
	same(t, all, dst, "Iallgather")

	dst, src = exchanging()
	require.NoError(t, mpi.Alltoall(c, dst, src))
	same(t, exchanged, dst, "Alltoall")
	dst, src = exchanging()
	wait(t)(mpi.Ialltoall(c, dst, src))
	same(t, exchanged, dst, "Ialltoall")

	dst, src = gathering()
	wait(t)(mpi.Igather(c, dst, src, root))
	if me == root {
		same(t, all, dst, "Igather")
	}
	buf = make([]T, n)
	wait(t)(mpi.Iscatter(c, buf, dst, root))
	same(t, data(n, me, 0), buf, "Iscatter")

	dst, src = gathering()
	buf = make([]T, n)
	if me != root {
		require.NoError(t, mpi.Gather(c, nil, src, root))
		require.NoError(t, mpi.Scatter(c, buf, nil, root))
	} else {
		require.NoError(t, mpi.Gather(c, dst, src, root))
		same(t, all, dst, "Gather")
		if inPlace {
			buf = own(dst)
		}
		require.NoError(t, mpi.Scatter(c, buf, dst, root))
	}
	same(t, data(n, me, 0), buf, "Scatter")
}

func checkUnevenCollectives(t *testing.T, c *mpi.Comm) {
	for _, scale := range []int{0, 1, 3001} {
		checkUneven(t, c, scale, stamps, false)
		checkUneven(t, c, scale, particles, true)
		checkReduceScatter(t, c, scale)
	}
}

// MPICH ignores the offset when there is one rank.
func checkAllgathervOffset(t *testing.T, c *mpi.Comm) {
	size := int(c.Size())
	layout := mpi.Layout{Counts: evenly(c, 1).Counts, Offsets: tabulate(size, func(r int) int { return 2 + r })}
	want := append([]int32{0, 0}, slices.Repeat([]int32{7}, size)...)
	blocking, nonblocking := make([]int32, 2+size), make([]int32, 2+size)
	require.NoError(t, mpi.Allgatherv(c, blocking, layout, []int32{7}))
	wait(t)(mpi.Iallgatherv(c, nonblocking, layout, []int32{7}))
	require.Equal(t, [][]int32{want, want}, [][]int32{blocking, nonblocking})
}

func checkNonblockingScans(t *testing.T, c *mpi.Comm) {
	me := int(c.Rank())
	through, before := []int{-1}, []int{me + 1}
	require.NoError(t, mpi.WaitAll(must(mpi.Iscan(c, through, []int{me + 1}, mpi.Sum)), must(mpi.Iexscan(c, before, before, mpi.Sum))))
	require.Equal(t, []int{(me + 1) * (me + 2) / 2, me * (me + 1) / 2}, append(through, before...))
}

// backwards lays blocks out last first, with a gap after each.
func backwards(counts []int) (layout mpi.Layout, length int) {
	layout = mpi.Layout{Counts: counts, Offsets: make([]int, len(counts))}
	for r, n := range slices.Backward(counts) {
		layout.Offsets[r], length = length, length+n+1
	}
	return layout, length
}

// With odd set, blocks lie backwards and each call is in place.
func checkUneven[T comparable](t *testing.T, c *mpi.Comm, scale int, data source[T], odd bool) {
	me, root := c.Rank(), c.Size()/2
	count := func(from, to mpi.Rank) int { return scale * int((2*from+to+1)%3) }
	arrange := func(block func(r mpi.Rank) []T) ([]T, mpi.Layout) {
		counts := tabulate(int(c.Size()), func(r int) int { return len(block(mpi.Rank(r))) })
		if !odd {
			return joined(c, block), mpi.Layout{Counts: counts}
		}
		layout, length := backwards(counts)
		whole := make([]T, length)
		for r, offset := range layout.Offsets {
			copy(whole[offset:], block(mpi.Rank(r)))
		}
		return whole, layout
	}
	block := func(r mpi.Rank) []T { return data(count(r, 0), r, 0) }
	all, layout := arrange(block)
	gathering := func() (dst, src []T) {
		dst, src = make([]T, len(all)), block(me)
		if odd {
			src = append(dst[layout.Offsets[me]:][:0], src...)
		}
		return dst, src
	}

	dst, src := gathering()
	require.NoError(t, mpi.Allgatherv(c, dst, layout, src))
	same(t, all, dst, "Allgatherv")

	// All at once, so that each must keep a layout of its own.
	dst, src = gathering()
	atRoot, own := gathering()
	dealt := make([]T, len(src))
	require.NoError(t, mpi.WaitAll(must(mpi.Iallgatherv(c, dst, layout, src)),
		must(mpi.Igatherv(c, atRoot, layout, own, root)), must(mpi.Iscatterv(c, dealt, all, layout, root))))
	same(t, all, dst, "Iallgatherv")
	same(t, block(me), dealt, "Iscatterv")
	if me == root {
		same(t, all, atRoot, "Igatherv")
	}

	dst, src = gathering()
	back := make([]T, len(src))
	if me != root {
		require.NoError(t, mpi.Gatherv(c, nil, mpi.Layout{}, src, root))
		require.NoError(t, mpi.Scatterv(c, back, nil, mpi.Layout{}, root))
	} else {
		require.NoError(t, mpi.Gatherv(c, dst, layout, src, root))
		same(t, all, dst, "Gatherv")
		if odd {
			back = src
		}
		require.NoError(t, mpi.Scatterv(c, back, dst, layout, root))
	}
	same(t, block(me), back, "Scatterv")

	out, outLayout := arrange(func(r mpi.Rank) []T { return data(count(me, r), me, r) })
	want, inLayout := arrange(func(r mpi.Rank) []T { return data(count(r, me), r, me) })
	in := make([]T, len(want))
	require.NoError(t, mpi.Alltoallv(c, in, inLayout, out, outLayout))
	same(t, want, in, "Alltoallv")
	clear(in)
	wait(t)(mpi.Ialltoallv(c, in, inLayout, out, outLayout))
	same(t, want, in, "Ialltoallv")

	buf, evenLayout := arrange(func(r mpi.Rank) []T { return data(scale, me, r) })
	want, _ = arrange(func(r mpi.Rank) []T { return data(scale, r, me) })
	require.NoError(t, mpi.Alltoallv(c, buf, evenLayout, buf, evenLayout))
	same(t, want, buf, "Alltoallv within one slice")
}

func checkReduceScatter(t *testing.T, c *mpi.Comm, scale int) {
	me := c.Rank()
	sumFor := func(n int) []int64 {
		return fold(c.Size(), func(r mpi.Rank) []int64 { return stamps(n, r, me) }, func(a, b int64) int64 { return a + b })
	}
	counts := tabulate(int(c.Size()), func(r int) int { return scale * ((r + 1) % 3) })
	dst := make([]int64, counts[me])
	src := joined(c, func(r mpi.Rank) []int64 { return stamps(counts[r], me, r) })
	require.NoError(t, mpi.ReduceScatter(c, dst, src, counts, mpi.Sum))
	same(t, sumFor(counts[me]), dst, "ReduceScatter")
	clear(dst)
	wait(t)(mpi.IreduceScatter(c, dst, src, counts, mpi.Sum))
	same(t, sumFor(counts[me]), dst, "IreduceScatter")

	src = joined(c, func(r mpi.Rank) []int64 { return stamps(scale, me, r) })
	dst = src[int(me)*scale:][:scale]
	require.NoError(t, mpi.ReduceScatter(c, dst, src, nil, mpi.Sum))
	same(t, sumFor(scale), dst, "ReduceScatter of equal blocks, in place")
}

// The last rank enters the barrier only after hearing that rank 0 is stuck in it.
func checkBarrier(t *testing.T, c *mpi.Comm) {
	last := c.Size() - 1
	if c.Rank() == last && last > 0 {
		must(mpi.Recv[byte](c, nil, 0, 0))
	}
	r := must(c.Ibarrier())
	if c.Rank() == 0 && last > 0 {
		_, done, err := r.Test()
		require.NoError(t, err)
		require.False(t, done)
		require.NoError(t, mpi.Send[byte](c, nil, last, 0))
	}
	must(r.Wait())

	// After the barrier every Ssend has returned, and so has matched its receive.
	arrived := must(mpi.Irecv[byte](c, nil, c.Rank().Shift(-1, c.Size()), 1))
	require.NoError(t, mpi.Ssend[byte](c, nil, c.Rank().Shift(1, c.Size()), 1))
	require.NoError(t, c.Barrier())
	require.False(t, must(arrived.Cancel()))
}
