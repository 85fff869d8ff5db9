//go:build large

package collectives_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// TestLargeBuffers needs 14 GiB of memory.
func TestLargeBuffers(t *testing.T) {
	for _, shm := range []string{"on", "off"} {
		t.Run("shm "+shm, func(t *testing.T) {
			onEachLauncher(t, 2, func(t *testing.T, l testjob.Launcher) {
				harness.Processes(t, l, checkLargeBuffers, "TUTTI_SHM="+shm)
			})
		})
	}
	t.Run("in-process", func(t *testing.T) { harness.Goroutines(t, []int{0, 1}, checkLargeBuffers) })
}

func checkLargeBuffers(t *testing.T, g *collectives.Group) {
	const n = 1<<31 + 12345
	ctx, me := t.Context(), byte(g.Rank())
	buf, both := bytes.Repeat([]byte{me + 1}, n), make([]byte, 2*n)
	holds := func(b []byte, want byte) {
		t.Helper()
		require.Equal(t, n, bytes.Count(b, []byte{want}))
	}

	require.NoError(t, collectives.AllGather(ctx, g, both, buf))
	holds(both[:n], 1)
	holds(both[n:], 2)
	require.NoError(t, collectives.AllReduce(ctx, g, buf, collectives.Sum))
	holds(buf, 3)
	require.NoError(t, collectives.ReduceScatter(ctx, g, buf, both, collectives.Sum))
	holds(buf, 2*(me+1))
	require.NoError(t, collectives.Broadcast(ctx, g, buf, 1))
	holds(buf, 4)
	if me == 0 {
		require.NoError(t, collectives.Send(ctx, g, both[:n], 1))
	} else {
		require.NoError(t, collectives.Recv(ctx, g, buf, 0))
		holds(buf, 1)
	}
}
