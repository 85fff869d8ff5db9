package shmalgo

import (
	"math"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/inproc"
	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/world"
)

// newHosts returns ranks whose waits sleep at once, with their counters at start.
func newHosts(t *testing.T, ranks int, start uint32) (hosts []*Host) {
	var members []world.Rank
	domains := make([]shm.Domains, ranks)
	for i := range ranks {
		members, domains[i][1] = append(members, world.Rank(i)), uint16(i%3)
	}
	each, rest := ControlSize(ranks, apart)
	var heap shm.Heap
	control, _, err := heap.Create(ranks*each + rest)
	require.NoError(t, err)
	stages, _, err := heap.Create(ranks*StagesPerRank + PipelineSize(ranks))
	require.NoError(t, err)
	for me, net := range inproc.NewJob(len(members)) {
		endpoint := match.NewEndpoint(net, new(progress.Policy))
		t.Cleanup(func() {
			assert.NoError(t, net.Close(true))
			endpoint.Close()
		})
		waiter := &match.Waiter{Context: endpoint.Open(1, members, match.Options{})}
		waiter.Begin(t.Context())
		h := NewHost(control, members, domains, me, apart, waiter)
		h.UseStages(stages)
		for h.calls = start - slots; h.calls != start; {
			h.Begin()
			h.slot(me).calls.Store(h.calls)
			h.slot(lastOwner(h)).calls.Store(h.calls)
		}
		h.steps = start
		h.counters(me).steps.Store(start)
		h.counters(lastOwner(h)).steps.Store(start)
		hosts = append(hosts, h)
	}
	return hosts
}

func lastOwner(h *Host) int {
	if h.Flat() {
		return h.me
	}
	return h.root()
}

func agree(h *Host, s *call.Signature) (bool, error) {
	h.Begin()
	h.Post(s, nil, 0)
	if h.Flat() {
		return h.Matches(s, 0, len(h.members))
	}
	if last, same := h.Climb(s); last && same {
		h.Release(s)
	} else if last {
		h.Release(new(call.Signature))
	}
	return h.Released()
}

// The ranks come one after the other, each when those before it are asleep. So a
// wait that ends early gives a wrong sum, and a lost wake-up a deadlock.
func TestSleepersAreWokenWhileCountersWrap(t *testing.T) {
	for _, ranks := range []int{3, 70} {
		sleepAndWake(t, ranks)
	}
}

func sleepAndWake(t *testing.T, n int) {
	synctest.Test(t, func(t *testing.T) {
		hosts, sum := newHosts(t, n, math.MaxUint32-5), kernel.For(reflect.Int, kernel.Sum)
		for round := range 12 {
			var ranks sync.WaitGroup
			for i := range hosts {
				h := hosts[(i+round)%len(hosts)]
				ranks.Go(func() {
					s := &call.Signature{Pattern: call.AllReduce, Count: int64(round)}
					same, err := agree(h, s)
					assert.NoError(t, err)
					assert.True(t, same, "round %d", round)

					buf := slices.Repeat([]int{round + h.me}, 1000)
					assert.NoError(t, h.Reduce(elem.Bytes(buf), elem.Bytes(buf), 8, sum, AnyOrder))
					assert.Equal(t, slices.Repeat([]int{n*round + n*(n-1)/2}, len(buf)), buf)
				})
				synctest.Wait()
			}
			ranks.Wait()
		}
		for _, h := range hosts {
			assert.Zero(t, h.sleepers(lastOwner(h))[h.me/64].Load())
		}
	})
}
