package collectives_test

import (
	"context"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// Each call takes over 2 s at 100 Mbit/s. Rank 1 has no traffic of its own in AllGather,
// and so has to ask whether its leader's moves.
func TestHealthyTransferGoesOnPastItsDeadline(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for a short run")
	}
	testjob.NeedMPI(t)
	t.Parallel()
	harness.Processes(t, testjob.Hosts{Ranks: []int{2, 1}}, func(t *testing.T, g *collectives.Group) {
		var err error
		if g.Rank() != 1 {
			err = exec.CommandContext(t.Context(), "/usr/sbin/tc", "qdisc", "add", "dev", "mpi0", "root", "tbf", "rate", "100mbit", "burst", "64kb", "latency", "20ms").Run()
		}
		if err := g.Agree(t.Context(), "to slow the links", err); err != nil {
			t.Skip(err)
		}
		const block = 15 << 20
		src, dst := slices.Repeat([]byte{byte(1 + g.Rank())}, 3*block), make([]byte, 3*block)
		for _, call := range []rankMain{
			func(ctx context.Context, g *collectives.Group) error {
				return collectives.AllGather(ctx, g, dst, src[:block])
			},
			func(ctx context.Context, g *collectives.Group) error { return collectives.AllToAll(ctx, g, dst, src) },
			func(ctx context.Context, g *collectives.Group) error {
				return byRank(func(ctx context.Context, g *collectives.Group) error { return collectives.Recv(ctx, g, dst[block:], 2) }, nothing,
					func(ctx context.Context, g *collectives.Group) error { return collectives.Send(ctx, g, src[block:], 0) })(ctx, g)
			},
		} {
			clear(dst)
			require.NoError(t, g.Barrier(t.Context()))
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			require.NoError(t, call(ctx, g))
			if cancel(); g.Rank() == 0 {
				require.EqualValues(t, 3, dst[len(dst)-1])
			}
		}
	})
}
