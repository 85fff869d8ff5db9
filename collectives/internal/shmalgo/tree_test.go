package shmalgo

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
)

func TestTreeLeavesEachDomainOnce(t *testing.T) {
	// 2 sockets, 4 nodes and 16 caches, with ranks placed on the caches in turn.
	domains := make([]shm.Domains, 128)
	for rank := range domains {
		cache := uint16(rank % 16)
		domains[rank] = shm.Domains{1 + cache/8, 1 + cache/4, 1 + cache}
	}
	tree := buildTree(domains)
	for rank, mine := range domains {
		path := pathFrom(rank, tree)
		require.Len(t, path, 4)
		for other, theirs := range domains {
			for level := range mine {
				meet := pathFrom(other, tree)[2-level].id == path[2-level].id
				require.Equal(t, mine[level] == theirs[level], meet, "ranks %d and %d at level %d", rank, other, level)
			}
		}
	}
}

func TestTreeOfUnboundRanksIsShallow(t *testing.T) {
	for ranks, depth := range map[int]int{9: 2, 64: 2, 65: 3, 512: 3} {
		tree := buildTree(make([]shm.Domains, ranks))
		assert.Less(t, len(tree), ranks)
		for rank := range ranks {
			path := pathFrom(rank, tree)
			assert.LessOrEqual(t, len(path), depth)
			assert.Equal(t, tree[len(tree)-1], path[len(path)-1])
		}
	}
}

// The ranks come in each rotation, so the odd one is the last at its node in some.
func TestTreeFindsAnyRankThatDiffers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hosts := newHosts(t, 12, 0)
		for round := range len(hosts) * len(hosts) {
			var ranks sync.WaitGroup
			for i := range hosts {
				h, s := hosts[(i+round)%len(hosts)], &call.Signature{Pattern: call.Barrier}
				if h.me == round/len(hosts) {
					s.Detail = 1
				}
				ranks.Go(func() {
					same, err := agree(h, s)
					assert.NoError(t, err)
					assert.False(t, same, "round %d", round)
				})
				synctest.Wait()
			}
			ranks.Wait()
		}
	})
}
