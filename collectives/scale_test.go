package collectives_test

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/collectives/internal/shmalgo"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
)

// hostsOf places ranks on hosts of one size.
func hostsOf(ranks, perHost int) []int {
	hosts := make([]int, ranks)
	for i := range hosts {
		hosts[i] = i / perHost
	}
	return hosts
}

// countingNet counts the frames with a payload that each rank sends. A slow
// machine adds others, which ask whether a peer has left.
type countingNet struct {
	transport.Transport
	sent []atomic.Int64
}

func (n countingNet) Send(to Rank, head, body []byte) {
	if len(body) > 0 {
		n.sent[n.Rank()].Add(1)
	}
	n.Transport.Send(to, head, body)
}

// counting also switches off what a long wait sends, since on a slow machine any wait may be long.
func counting(sent []atomic.Int64) collectives.Option {
	return func(s *setup.Settings) { s.Net, s.NoSearch, s.WarnAfter = countingNet{s.Net, sent}, true, 0 }
}

func TestThousandRanks(t *testing.T) {
	if testing.Short() {
		t.Skip("too many goroutines for a short run")
	}
	const ranks = 1000
	for _, perHost := range []int{1, 128} {
		t.Run(fmt.Sprint(perHost, " a host"), func(t *testing.T) {
			sent := make([]atomic.Int64, ranks)
			harness.Goroutines(t, hostsOf(ranks, perHost), func(t *testing.T, g *collectives.Group) {
				ctx, me := t.Context(), g.Rank()
				before, sum := sent[me].Load(), []int{int(me)}
				require.NoError(t, collectives.AllReduce(ctx, g, sum, collectives.Sum))
				require.Equal(t, ranks*(ranks-1)/2, sum[0])
				if frames := int(sent[me].Load() - before); int(me)%perHost == 0 {
					require.Positive(t, frames)
					require.LessOrEqual(t, frames, bits.Len(uint((ranks+perHost-1)/perHost)), "frames for a small AllReduce")
				} else {
					require.Zero(t, frames, "only leaders use the transport")
				}

				for _, operation := range []string{"Reduce", "Broadcast", "AllGather", "Scan", "Scatter", "Gather"} {
					integers[int16]().try(t, g, trial{operation, 1, collectives.Sum, 777, 1})
				}
				large := slices.Repeat([]int{1}, 9000)
				require.NoError(t, collectives.AllReduce(ctx, g, large, collectives.Sum))
				requireSame(t, slices.Repeat([]int{ranks}, len(large)), large, "a large AllReduce")

				err := collectives.Broadcast(ctx, g, sum, me/999)
				require.ErrorIs(t, err, collectives.ErrMismatch)
				require.ErrorContains(t, err, "and 983 more called Broadcast of 1 int with root 0; rank 999 called")
				checkCancelledReceive(t, g)
			}, counting(sent))
		})
	}
}

func TestWorkOfARankDoesNotGrowWithTheHost(t *testing.T) {
	const size = 1 << 20
	for _, ranks := range []int{4, 16, 128} {
		harness.Goroutines(t, make([]int, ranks), func(t *testing.T, g *collectives.Group) {
			buf := slices.Repeat([]float32{1}, size/4)
			work := func(call func() error) int64 {
				before := collectives.Moved(g)
				require.NoError(t, call())
				return collectives.Moved(g) - before
			}
			// One pass each to deal the payload out, to combine and to collect.
			moved := work(func() error { return collectives.AllReduce(t.Context(), g, buf, collectives.Sum) })
			require.EqualValues(t, ranks, buf[len(buf)-1])
			assert.InDelta(t, 2.5*size, moved, 0.5*size, "AllReduce on %d ranks", ranks)
			assert.EqualValues(t, size, work(func() error { return collectives.Broadcast(t.Context(), g, buf, 1) }))
		})
	}
}

// meteredMemory adds up what is created, and can refuse to attach.
type meteredMemory struct {
	shm.Source
	created *atomic.Int64
	refuses func(size int) bool
}

func (m meteredMemory) CreateSparse(size int) (*shm.Region, shm.Address, error) {
	m.created.Add(int64(size))
	return m.Source.CreateSparse(size)
}

func (m meteredMemory) Attach(a shm.Address, size int) (*shm.Region, error) {
	if m.refuses != nil && m.refuses(size) {
		return nil, errors.New("no memory")
	}
	return m.Source.Attach(a, size)
}

func TestSharedMemoryIsBoundedPerRank(t *testing.T) {
	const forMessages = 1 << 20
	for _, c := range []struct{ ranks, groups, limit int }{
		{ranks: 128, groups: 0, limit: 514<<10 + forMessages},
		{ranks: 2, groups: 1000, limit: 49<<20 + forMessages},
	} {
		var created atomic.Int64
		harness.Goroutines(t, make([]int, c.ranks), func(t *testing.T, g *collectives.Group) {
			use := func(g *collectives.Group) {
				buf := slices.Repeat([]int{1}, 1000)
				require.NoError(t, collectives.AllReduce(t.Context(), g, buf, collectives.Sum))
				require.True(t, g.SharedMemory())
				require.Equal(t, c.ranks, buf[0])
			}
			use(g)
			for range c.groups {
				use(subgroup(t, g, everyone(g)))
			}
		}, func(s *setup.Settings) { s.Memory = meteredMemory{Source: s.Memory, created: &created} })
		perRank := int(created.Load()) / c.ranks
		t.Logf("%d ranks in %d groups map %d KiB each", c.ranks, c.groups+1, perRank>>10)
		assert.LessOrEqual(t, perRank, c.limit)
	}
}

func TestRanksAgreeToDoWithoutMemoryThatOneCannotHave(t *testing.T) {
	for name, least := range map[string]int{"none at all": 0, "none for large payloads": shmalgo.StagesPerRank} {
		t.Run(name, func(t *testing.T) {
			harness.Goroutines(t, []int{0, 0, 1, 1}, sharing(least > 0, func(t *testing.T, g *collectives.Group) {
				for _, operation := range operations {
					integers[int]().try(t, g, trial{operation, 20_000, collectives.Sum, 3, 0})
				}
				require.Zero(t, collectives.Moved(g))
			}), func(s *setup.Settings) {
				s.Memory = meteredMemory{s.Memory, new(atomic.Int64), func(size int) bool { return s.Net.Rank() == 3 && size >= least }}
			})
		})
	}
}

func TestOneRankTurnsSharedMemoryOffForAll(t *testing.T) {
	harness.Goroutines(t, make([]int, 3), sharing(false, func(t *testing.T, g *collectives.Group) {
		require.NoError(t, g.Barrier(context.Background()))
	}), func(s *setup.Settings) {
		if s.Net.Rank() == 1 {
			s.Memory = nil
		}
	})
}
