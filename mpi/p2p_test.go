//go:build cgo && !nompi

package mpi_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
)

func checkMessages(t *testing.T, c *mpi.Comm) {
	for _, n := range lengths {
		checkRing(t, c, n, 8, stamps)
		checkRing(t, c, n, 40, particles)
	}

	// A buffer within a struct that also holds pointers must pass cgo's checks.
	holder := &struct {
		name    *string
		in, out [2]int32
	}{name: new(string), out: [2]int32{7, 8}}
	left, right := neighbours(c)
	r := must(mpi.Irecv(c, holder.in[:], left, mpi.MaxTag()))
	require.NoError(t, mpi.Send(c, holder.out[:], right, mpi.MaxTag()))
	require.Equal(t, mpi.MaxTag(), must(r.Wait()).Tag)
	require.Equal(t, holder.out, holder.in)
}

func checkRing[T comparable](t *testing.T, c *mpi.Comm, n, width int, data source[T]) {
	left, right := neighbours(c)
	out, want := data(n, c.Rank(), right), data(n, left, c.Rank())
	status := func(tag int) mpi.Status { return mpi.Status{Source: left, Tag: tag, Count: n, Bytes: n * width} }

	var sends []*mpi.Request
	for tag := range 4 {
		sends = append(sends, must(mpi.Isend(c, out, right, tag)))
	}
	exact, roomy, later := make([]T, n), make([]T, n+3), make([]T, n+1)
	require.Equal(t, status(0), must(mpi.Recv(c, exact, left, 0)))
	same(t, want, exact, "Recv")
	require.Equal(t, status(1), must(mpi.Recv(c, roomy, mpi.AnySource, mpi.AnyTag)))
	same(t, append(want, make([]T, 3)...), roomy, "Recv with room to spare")
	fresh, got, err := mpi.RecvNew[T](c, mpi.AnySource, 2)
	require.NoError(t, err)
	require.Equal(t, status(2), got)
	same(t, want, fresh, "RecvNew")
	require.Equal(t, status(3), must(must(mpi.Irecv(c, later, left, 3)).Wait()))
	same(t, want, later[:n], "Irecv")
	require.NoError(t, mpi.WaitAll(sends...))

	clear(exact)
	require.Equal(t, status(4), must(mpi.Sendrecv(c, exact, left, 4, out, right, 4)))
	same(t, want, exact, "Sendrecv")
	require.Equal(t, status(5), must(mpi.Sendrecv(c, out, left, 5, out, right, 5)))
	same(t, want, out, "Sendrecv within one slice")
}

// Given the short buffer itself, Open MPI would write the long sizes past it.
func checkWrongSizes(t *testing.T, c *mpi.Comm) {
	left, right := neighbours(c)
	for _, n := range []int{17, 8 << 10, 256 << 10} {
		long, memory := bytes.Repeat([]byte{1}, n), make([]byte, n)
		sends := []*mpi.Request{must(mpi.Isend(c, long, right, 0)), must(mpi.Isend(c, []byte("next"), right, 0))}

		status, err := mpi.Recv(c, memory[:16], left, 0)
		require.ErrorIs(t, err, mpi.ErrTruncate)
		require.Equal(t, mpi.Status{Source: left, Count: n, Bytes: n}, status)
		same(t, make([]byte, n), memory, "Recv")

		next := make([]byte, 4)
		must(mpi.Recv(c, next, left, 0))
		require.Equal(t, "next", string(next))
		require.NoError(t, mpi.WaitAll(sends...))

		_, err = mpi.Sendrecv(c, memory[:16], left, 1, long, right, 1)
		require.ErrorIs(t, err, mpi.ErrTruncate)
		same(t, make([]byte, n), memory, "Sendrecv")
	}

	ragged := []byte{1, 2, 3, 4, 5}
	sends := []*mpi.Request{must(mpi.Isend(c, ragged, right, 2)), must(mpi.Isend(c, ragged, right, 2))}
	words := make([]int32, 2)
	_, err := mpi.Recv(c, words, left, 2)
	require.ErrorIs(t, err, mpi.ErrType)
	require.Equal(t, []int32{0, 0}, words)
	_, _, err = mpi.RecvNew[int32](c, left, 2)
	require.ErrorIs(t, err, mpi.ErrType)
	_, found, err := mpi.Iprobe[byte](c, left, 2)
	require.NoError(t, err)
	require.False(t, found, "both were consumed")
	require.NoError(t, mpi.WaitAll(sends...))
}

func checkProbes(t *testing.T, c *mpi.Comm) {
	left, right := neighbours(c)
	send := must(mpi.Isend(c, stamps(3, 0, 0), right, 9))
	want := mpi.Status{Source: left, Tag: 9, Count: 3, Bytes: 24}
	require.Equal(t, want, must(mpi.Probe[int64](c, mpi.AnySource, mpi.AnyTag)))

	status, found, err := mpi.Iprobe[int64](c, left, 9)
	require.NoError(t, err)
	require.True(t, found)
	require.Equal(t, want, status)
	_, found, err = mpi.Iprobe[int64](c, left, 8)
	require.NoError(t, err)
	require.False(t, found)

	require.Equal(t, want, must(mpi.Recv(c, make([]int64, 3), left, 9)))
	must(send.Wait())
}

func checkProcNull(t *testing.T, c *mpi.Comm) {
	buf, nobody := []int{7}, mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}
	require.NoError(t, mpi.Send(c, buf, mpi.ProcNull, 0))
	wait(t)(mpi.Isend(c, buf, mpi.ProcNull, 0))
	require.Equal(t, nobody, must(mpi.Recv(c, buf, mpi.ProcNull, 0)))
	require.Equal(t, nobody, must(must(mpi.Irecv(c, buf, mpi.ProcNull, 0)).Wait()))
	require.Equal(t, nobody, must(mpi.Sendrecv(c, buf, mpi.ProcNull, 0, buf, mpi.ProcNull, 0)))
	require.Equal(t, nobody, must(mpi.Probe[int](c, mpi.ProcNull, 0)))
	require.Equal(t, []int{7}, buf)
}

func checkSsend(t *testing.T, c *mpi.Comm) {
	sent := make(chan error, 1)
	go func() { sent <- mpi.Ssend(c, []int{1}, c.Rank(), 0) }()
	must(mpi.Probe[int](c, c.Rank(), 0))
	select {
	case err := <-sent:
		t.Fatal("Ssend returned before its message was received:", err)
	case <-time.After(5 * time.Millisecond):
	}
	must(mpi.Recv(c, []int{0}, c.Rank(), 0))
	require.NoError(t, <-sent)
}

// Each message, of a length of its own, must reach exactly one goroutine whole.
func checkCompetingReceivers(t *testing.T, c *mpi.Comm) {
	const receivers, each = 4, 20
	left, right := neighbours(c)
	var sends []*mpi.Request
	for n := range receivers * each {
		sends = append(sends, must(mpi.Isend(c, stamps(n, 0, 0), right, 0)))
	}
	lengths := make(chan int, len(sends))
	for receiver := range receivers {
		go func() {
			for range each {
				got := make([]int64, len(sends))
				switch receiver {
				case 0:
					got = got[:must(must(mpi.Irecv(c, got, left, 0)).Wait()).Count]
				case 1:
					r := must(mpi.RecvInit(c, got, left, 0))
					assert.NoError(t, r.Start())
					got = got[:must(r.Wait()).Count]
					assert.NoError(t, r.Free())
				default:
					got, _, _ = mpi.RecvNew[int64](c, left, mpi.AnyTag)
				}
				assert.Equal(t, stamps(len(got), 0, 0), got)
				lengths <- len(got)
			}
		}()
	}
	require.ElementsMatch(t, tabulate(len(sends), func(n int) int { return n }), tabulate(len(sends), func(int) int { return <-lengths }))
	require.NoError(t, mpi.WaitAll(sends...))
}
