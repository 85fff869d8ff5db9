package collectives_test

import (
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
)

// nativeNet has collectives of its own, which do nothing and are slow to make.
type nativeNet struct {
	transport.Transport
	transport.Native
	creating, created, overlaps *atomic.Int32
}

func (n nativeNet) NewNative([]Rank) (transport.Native, error) {
	if n.creating.Add(1) > 1 {
		n.overlaps.Add(1)
	}
	defer n.creating.Add(-1)
	time.Sleep(50 * time.Millisecond)
	n.created.Add(1)
	return n, nil
}

func (nativeNet) ReducesRight(reflect.Kind, kernel.Op) bool { return false }
func (nativeNet) Broadcast([]byte, int) error               { return nil }
func (nativeNet) Free() error                               { return nil }

// MPI could not tell two creations among the same ranks apart.
func TestNativeCollectivesAreMadeOneAtATime(t *testing.T) {
	var created, overlaps atomic.Int32
	harness.Goroutines(t, []int{0, 1}, func(t *testing.T, g *collectives.Group) {
		var callers sync.WaitGroup
		for _, sub := range []*collectives.Group{subgroup(t, g, everyone(g)), subgroup(t, g, reversed(everyone(g))), g} {
			callers.Go(func() { assert.NoError(t, collectives.Broadcast(t.Context(), sub, make([]byte, team.MinNative), 0)) })
		}
		callers.Wait()
	}, func(s *setup.Settings) {
		s.Net = nativeNet{Transport: s.Net, creating: new(atomic.Int32), created: &created, overlaps: &overlaps}
	})
	assert.EqualValues(t, 2*3, created.Load())
	assert.Zero(t, overlaps.Load())
}
