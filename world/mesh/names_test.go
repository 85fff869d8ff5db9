package mesh_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/world"
	"github.com/tutti-hpc/tutti/world/mesh"
)

// The digits are those of sha256sum, and must never change.
func TestGroupNameIsStable(t *testing.T) {
	assert.Equal(t, "5-109c528b8a5ba1fbdcb7bb83f795cc56", must(mesh.GroupName([]world.Rank{0, 5, 3, 7, 1})))
	assert.Equal(t, "2-1130da7c2c0e24761e16f09f0c82bd03", must(mesh.GroupName([]world.Rank{10, 2})))
}

func TestRegistryHoldsTheWholeJob(t *testing.T) {
	job := []world.Rank{5, 3, 1}
	r := must(mesh.NewRegistry(job))
	name := must(r.Add([]world.Rank{1, 3, 5}))
	assert.Equal(t, []string{name, mesh.WorldName}, must(r.Names(job)))
	assert.Equal(t, job, must(r.Ranks(name)))
	assert.Equal(t, job, must(r.Ranks(mesh.WorldName)))
}

func TestEachNameKeepsItsFirstOrder(t *testing.T) {
	r := must(mesh.NewRegistry(upTo(4)))
	up, down := []world.Rank{1, 2}, []world.Rank{2, 1}
	require.NoError(t, r.AddNamed("up", up))
	require.NoError(t, r.AddNamed("down", down))
	require.NoError(t, r.AddNamed("up", down))
	assert.Equal(t, up, must(r.Ranks("up")))
	assert.Equal(t, down, must(r.Ranks("down")))
	assert.Equal(t, []string{must(mesh.GroupName(up)), "up", "down"}, must(r.Names(down)))
}

func TestRefusedNamesRecordNothing(t *testing.T) {
	r := must(mesh.NewRegistry(upTo(4)))
	pair := []world.Rank{1, 2}
	require.ErrorContains(t, r.AddNamed("", pair), "cannot be empty")
	require.ErrorContains(t, r.AddNamed(mesh.WorldName, pair), "already stands for another group")
	require.ErrorContains(t, r.AddNamed(must(mesh.GroupName(upTo(2))), pair), "is reserved")
	assert.Empty(t, must(r.Names(pair)))
}

func TestOneGoroutineWinsAName(t *testing.T) {
	r := must(mesh.NewRegistry(upTo(16)))
	winners := make(chan world.Rank, 16)
	var wg sync.WaitGroup
	for _, rank := range upTo(16) {
		wg.Go(func() {
			if r.AddNamed("first", []world.Rank{rank}) == nil {
				winners <- rank
			}
		})
	}
	wg.Wait()
	require.Len(t, winners, 1)
	assert.Equal(t, []world.Rank{<-winners}, must(r.Ranks("first")))
}
