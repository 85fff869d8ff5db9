package collectives_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/collectives/internal/shmalgo"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// These tests have too many ranks on a host for the whole conformance suite, and
// enough for trees, rounds and packed blocks.

// onCaches pretends that the ranks are bound to so many caches in turn, two to a node.
func onCaches(n int) collectives.Option {
	return func(s *setup.Settings) {
		cache := uint16(int(s.Net.Rank()) % n)
		s.Domains = shm.Domains{1, 1 + cache/2, 1 + cache}
	}
}

func checkCrowd(t *testing.T, g *collectives.Group) {
	p := int(g.Size())
	lengths := []int{1, 5, team.MaxPackedBlock / 8, team.MaxPackedBlock/8 + 1, team.MaxPacked / 8 / p, team.MaxPacked/8/p + 1, 2500}
	for i, length := range lengths {
		for j, operation := range operations {
			integers[int64]().try(t, g, trial{operation, length, collectives.Sum, Rank((5*i + j) % p), uint64(i)})
		}
	}
	for _, operation := range []string{"AllReduce", "Reduce", "Scan"} {
		integers[int64]().try(t, g, trial{operation, 100_003, collectives.Sum, 2, 0})
	}
	if !testing.Short() { // across hosts, a pipeline of three segments
		summing(2*shmalgo.MaxSegment+8)(t, g)
	}
	inOrder(t, g, checkAllReduceFunc, checkUneven, checkSparse)

	for odd := range g.Size() {
		buf := []int{1, 1}
		if g.Rank() == odd {
			buf = buf[:1]
		}
		require.ErrorIs(t, collectives.AllReduce(t.Context(), g, buf, collectives.Sum), collectives.ErrMismatch)
		require.Equal(t, 1, buf[0])
		buf = buf[:1]
		require.NoError(t, collectives.IAllReduce(t.Context(), g, buf, collectives.Sum).Wait())
		require.Equal(t, p, buf[0])
	}
}

func TestCrowdedHosts(t *testing.T) {
	layouts := map[string][]int{"one host": make([]int, 19)}
	if !testing.Short() {
		layouts["three teams"] = make([]int, 35)
		layouts["uneven"] = slices.Concat([]int{0, 1, 2}, make([]int, 19), []int{1, 3, 3, 4, 3})
	}
	for name, hosts := range layouts {
		t.Run(name, func(t *testing.T) { harness.Goroutines(t, hosts, sharing(true, checkCrowd), withoutNaps, onCaches(3)) })
	}
	t.Run("small hosts", func(t *testing.T) { harness.Goroutines(t, roundRobin(11, 6), checkCrowd, withoutNaps) })
	t.Run("unshared", func(t *testing.T) { harness.Goroutines(t, make([]int, 11), checkCrowd, withoutSharedMemory) })
}

func TestCrowdOfProcesses(t *testing.T) {
	if testing.Short() {
		t.Skip("too many ranks for a short run")
	}
	harness.Processes(t, testjob.Any(18), sharing(true, checkCrowd))
}

func TestTreeNoticesAnyRankThatClosed(t *testing.T) {
	for closes := range Rank(10) {
		harness.Goroutines(t, make([]int, 10), func(t *testing.T, g *collectives.Group) {
			if g.Rank() != closes {
				require.ErrorContains(t, g.Barrier(t.Context()), fmt.Sprintf("rank %d closed the group", closes))
			}
		}, withoutNaps)
	}
}

// Whichever rank comes last calls the function for all.
func TestPanicInTheTreeBreaksTheGroup(t *testing.T) {
	var panics atomic.Int32
	harness.Goroutines(t, make([]int, 10), func(t *testing.T, g *collectives.Group) {
		defer func() {
			if recover() != nil {
				panics.Add(1)
			}
		}()
		err := collectives.AllReduceFunc(t.Context(), g, []int{1}, func(_, _ int) int { panic("boom") })
		require.ErrorContains(t, err, "panicked on rank")
	}, withoutNaps)
	assert.EqualValues(t, 1, panics.Load())
}

// An affine map does not divide a segment, and the last segment has only one.
func TestPipelineKeepsRankOrder(t *testing.T) {
	hosts := append(make([]int, 10), 1, 2, 2)
	of := func(rank Rank) affine { return affine{3, uint64(rank), 1} }
	n := shmalgo.MaxSegment/int(unsafe.Sizeof(affine{})) + 1
	harness.Goroutines(t, hosts, func(t *testing.T, g *collectives.Group) {
		buf, want := slices.Repeat([]affine{of(g.Rank())}, n), affine{Scale: 1}
		for rank := range g.Size() {
			want = compose(want, of(rank))
		}
		require.NoError(t, collectives.AllReduceFunc(t.Context(), g, buf, compose))
		require.Equal(t, []affine{want}, slices.Compact(buf))
	}, withoutNaps)
}

// slowTransfers delays the end of each transfer that comes in.
type slowTransfers struct {
	transport.Transport
	delay func() time.Duration
}

func (n slowTransfers) Pull(from Rank, dst []byte, done func()) (uint32, transport.Transfer) {
	return n.Transport.Pull(from, dst, func() { time.AfterFunc(n.delay(), done) })
}

// News that data moves takes a while for each rank that passes it on.
func TestCrowdOutlastsItsContextWhileItsLeaderReceives(t *testing.T) {
	if testing.Short() {
		t.Skip("too many ranks for a short run")
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		began := sync.OnceValue(time.Now)
		delay := func() time.Duration {
			if cancel(); time.Since(began()) > 2*match.Grace {
				return 0
			}
			return match.Grace / 5
		}
		harness.InBubble(t, append([]int{1}, make([]int, 40)...), func(t *testing.T, g *collectives.Group) {
			buf := make([]byte, 3<<20)
			if g.Rank() == 0 {
				buf[len(buf)-1] = 7
			}
			require.NoError(t, collectives.Broadcast(ctx, g, buf, 0))
			require.EqualValues(t, 7, buf[len(buf)-1])
		}, func(s *setup.Settings) { s.Net = slowTransfers{s.Net, delay} })
		assert.Greater(t, time.Since(began()), 2*match.Grace)
	})
}

func TestBitsDoNotDependOnTheTopology(t *testing.T) {
	rounding := ordered(func(bits uint64) float64 { return math.Ldexp(float64(int32(bits)), int(bits>>58)-32) })
	var first sync.Map // by length
	for _, caches := range []int{1, 3, 7} {
		harness.Goroutines(t, make([]int, 20), func(t *testing.T, g *collectives.Group) {
			for _, n := range []int{3, 100, 30_000} {
				buf := rounding.input(trial{Length: n}, g.Rank(), 0)
				require.NoError(t, collectives.AllReduce(t.Context(), g, buf, collectives.Sum))
				want, _ := first.LoadOrStore(n, buf)
				requireSame(t, want.([]float64), buf, "the sum")
			}
		}, onCaches(caches))
	}
}

// reservations records the parts of each region, by who reserved them.
type reservations struct {
	shm.Source
	record func(a shm.Address, offset, size int) error
}

func (r reservations) Reserve(a shm.Address, offset, size int) error {
	return r.record(a, offset, size)
}

func (r reservations) CreateSparse(size int) (*shm.Region, shm.Address, error) {
	region, a, err := r.Source.CreateSparse(size)
	_ = r.record(a, size, 0) // marks the end
	return region, a, err
}

func TestEachRankReservesItsOwnPages(t *testing.T) {
	type part struct{ offset, size, rank int }
	var mu sync.Mutex
	regions := map[shm.Address][]part{}
	large := func(t *testing.T, g *collectives.Group) {
		integers[int]().try(t, g, trial{"AllReduce", 20_000, collectives.Sum, 0, 0})
	}
	harness.Goroutines(t, roundRobin(20, 2), sharing(true, large), func(s *setup.Settings) {
		s.Memory = reservations{s.Memory, func(a shm.Address, offset, size int) error {
			mu.Lock()
			defer mu.Unlock()
			regions[a] = append(regions[a], part{offset, size, int(s.Net.Rank()) / 2})
			return nil
		}}
	})
	require.Len(t, regions, 6, "for messages, slots and stages on each host")
	for _, parts := range regions {
		slices.SortFunc(parts, func(a, b part) int { return a.offset - b.offset })
		end := 0
		for i, p := range parts {
			assert.Equal(t, end, p.offset, "a page that nobody reserved could raise SIGBUS")
			if end += p.size; i < 10 {
				assert.Equal(t, part{i * p.size, p.size, i}, p)
			}
		}
	}

	harness.Goroutines(t, make([]int, 3), sharing(false, large), func(s *setup.Settings) {
		if s.Net.Rank() == 2 {
			s.Memory = reservations{s.Memory, func(shm.Address, int, int) error { return assert.AnError }}
		}
	})
}
