//go:build cgo && !nompi && large

package mpi_test

import (
	"bytes"
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/mpitest"
)

// These tests need about 16 GB of memory.

const huge = 1<<31 + 12345

// period is prime, so a piece that lands in the wrong place breaks the pattern.
const period = 251

// fill writes the pattern scale*i + shift.
func fill(buf []byte, scale, shift byte) []byte {
	for i := range period {
		buf[i] = scale*byte(i) + shift
	}
	for n := period; n < len(buf); n *= 2 {
		copy(buf[n:], buf[:n])
	}
	return buf
}

func requireFilled(t *testing.T, buf []byte, scale, shift byte) {
	t.Helper()
	require.Equal(t, fill(make([]byte, period), scale, shift), buf[:period])
	require.True(t, bytes.Equal(buf[period:], buf[:len(buf)-period]), "the pattern breaks")
}

func TestLargeMessages(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		buf, want := make([]byte, huge), mpi.Status{Count: huge, Bytes: huge}
		if c.Rank() == 0 {
			require.NoError(t, mpi.Send(c, fill(buf, 1, 1), 1, 0))
			wait(t)(mpi.Isend(c, fill(buf, 1, 2), 1, 0))
			require.NoError(t, mpi.Ssend(c, fill(buf, 1, 3), 1, 0))
			require.NoError(t, mpi.Send(c, buf, 1, 0))
			require.NoError(t, mpi.Send(c, elem.As[[5]byte](buf), 1, 0))
			must(mpi.Sendrecv(c, nil, mpi.ProcNull, 0, fill(buf, 1, 4), 1, 0))
			return
		}
		require.Equal(t, want, must(mpi.Probe[byte](c, 0, 0)))
		require.Equal(t, want, must(mpi.Recv(c, buf, 0, 0)))
		requireFilled(t, buf, 1, 1)
		require.Equal(t, want, must(must(mpi.Irecv(c, buf, 0, 0)).Wait()))
		requireFilled(t, buf, 1, 2)
		fresh, status, err := mpi.RecvNew[byte](c, 0, 0)
		require.NoError(t, err)
		require.Equal(t, want, status)
		requireFilled(t, fresh, 1, 3)
		_, err = mpi.Recv(c, buf[:huge-1], 0, 0)
		require.ErrorIs(t, err, mpi.ErrTruncate)
		require.Equal(t, huge/5, must(mpi.Recv(c, elem.As[[5]byte](buf), 0, 0)).Count)
		requireFilled(t, buf[:huge/5*5], 1, 3)
		require.Equal(t, want, must(mpi.Sendrecv(c, buf, 0, 0, nil, mpi.ProcNull, 0)))
		requireFilled(t, buf, 1, 4)
	})
}

func TestLargeBcast(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		buf, me := make([]byte, huge/8*8), byte(c.Rank())
		require.NoError(t, mpi.Bcast(c, fill(buf, 1, me), 1))
		requireFilled(t, buf, 1, 1)
		wait(t)(mpi.Ibcast(c, elem.As[[2]int32](fill(buf, 3, me)), 0))
		requireFilled(t, buf, 3, 0)
		// Few enough elements for one call, but too many bytes for an int.
		require.NoError(t, mpi.Bcast(c, elem.As[int64](fill(buf, 5, me)), 1))
		requireFilled(t, buf, 5, 1)
	})
}

func TestLargeReductions(t *testing.T) {
	buf := func(c *mpi.Comm, into []byte) []byte { return fill(into, 1, byte(c.Rank())) }
	for name, check := range map[string]func(t *testing.T, c *mpi.Comm, b []byte){
		"Allreduce": func(t *testing.T, c *mpi.Comm, b []byte) {
			require.NoError(t, mpi.Allreduce(c, b, buf(c, b), mpi.Sum))
			requireFilled(t, b, 2, 1)
			wait(t)(mpi.Iallreduce(c, b, buf(c, b), mpi.Sum))
			requireFilled(t, b, 2, 1)
			words := elem.As[uint64](fill(b, byte(c.Rank()), 0)) // one call, of too many bytes for an int
			require.NoError(t, mpi.Allreduce(c, words, words, mpi.BitOr))
			requireFilled(t, b[:8*len(words)], 1, 0)
		},
		"Reduce": func(t *testing.T, c *mpi.Comm, b []byte) {
			dst := make([]byte, int(c.Rank())*huge)
			require.NoError(t, mpi.Reduce(c, dst, buf(c, b), mpi.Sum, 1))
			wait(t)(mpi.Ireduce(c, b, b, mpi.Sum, 0))
			requireFilled(t, [][]byte{b, dst}[c.Rank()], 2, 1)
		},
		"Scan": func(t *testing.T, c *mpi.Comm, b []byte) {
			me := byte(c.Rank())
			require.NoError(t, mpi.Scan(c, b, buf(c, b), mpi.Sum))
			requireFilled(t, b, 1+me, me)
			require.NoError(t, mpi.Exscan(c, b, buf(c, b), mpi.Sum))
			requireFilled(t, b, me, 0)
		},
		"ReduceScatter": func(t *testing.T, c *mpi.Comm, b []byte) {
			counts := []int{4 * period, huge - 4*period}
			dst := make([]byte, counts[c.Rank()])
			require.NoError(t, mpi.ReduceScatter(c, dst, buf(c, b), counts, mpi.Sum))
			requireFilled(t, dst, 2, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) { check(t, c, make([]byte, huge)) })
		})
	}
}

// Just below the limit on elements, these calls move more bytes than an int counts.
func TestLargeBlocks(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		const block = 1<<30 + 4096
		me, all := c.Rank(), make([]byte, 2*block)
		own := fill(all[int(me)*block:][:block], 1, byte(me))
		require.NoError(t, mpi.Allgather(c, elem.As[int64](all), elem.As[int64](own)))
		requireFilled(t, all[:block], 1, 0)
		requireFilled(t, all[block:], 1, 1)

		swapped := make([]byte, 2*block)
		require.NoError(t, mpi.Alltoall(c, elem.As[int64](swapped), elem.As[int64](all)))
		requireFilled(t, swapped[:block], 1, byte(me))
		requireFilled(t, swapped[block:], 1, byte(me))

		layout := mpi.Layout{Counts: []int{block, block}}
		for _, err := range []error{
			mpi.Allgather(c, all, own), mpi.Gather(c, all, own, 0), mpi.Scatter(c, own, all, 0),
			mpi.Alltoall(c, all, all), mpi.Allgatherv(c, all, layout, own),
			mpi.Allgather(c, elem.As[[8]byte](all), elem.As[[8]byte](own)),
		} {
			refused(t, err, mpi.ErrCount, "the limit is")
		}
	})
}

func TestLargeViewsAndWindows(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		buf := make([]byte, huge)
		if c.Rank() == 0 {
			r := must(mpi.SendInit(c, fill(buf, 1, 1), 1, 0))
			require.NoError(t, cmp.Or(r.Start(), mpi.WaitAll(r), r.Free()))
		} else {
			require.Equal(t, huge, must(mpi.ViewOf(buf, mpi.Strided(0, 1, huge, huge)).Recv(c, 0, 0)).Count)
			requireFilled(t, buf, 1, 1)
		}

		w := must(mpi.CreateWindow(c, buf[:huge*int(c.Rank())], nil))
		require.NoError(t, w.Fence())
		if c.Rank() == 0 {
			require.NoError(t, mpi.Put(w, fill(buf, 3, 2), 1, 0))
		}
		require.NoError(t, cmp.Or(w.Fence(), w.Free()))
		requireFilled(t, buf, 3, 2)
	})
}

func TestLargeFiles(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		buf, at := make([]byte, []int{huge, period}[c.Rank()]), huge*int64(c.Rank())
		f := must(mpi.OpenFile(c, scratch("large"), create, nil))
		require.NoError(t, cmp.Or(mpi.WriteAtAll(f, fill(buf, 1, 1), at), settle(f, c)))
		require.Equal(t, len(buf), must(mpi.ReadAt(f, fill(buf, 0, 0), at)))
		requireFilled(t, buf, 1, 1)
		require.NoError(t, mpi.WriteAt(f, fill(buf, 1, 2), at))
		require.Equal(t, len(buf), must(mpi.ReadAtAll(f, fill(buf, 0, 0), at)))
		requireFilled(t, buf, 1, 2)
		require.NoError(t, f.Close())
	})
}
