package partition_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/tutti-hpc/tutti/world"
	"github.com/tutti-hpc/tutti/world/partition"
)

func shuffled(n int64, seed uint64) partition.State {
	return partition.State{Samples: n, GlobalBatch: 256, Shuffle: true, Seed: seed}
}

func TestShuffleIsAPermutation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The grid changes shape, and the rounds change number, at powers of two.
		n := max(1, int64(1)<<rapid.IntRange(0, 17).Draw(t, "bits")+rapid.Int64Range(-40, 40).Draw(t, "off"))
		s := shuffled(n, rapid.Uint64().Draw(t, "seed"))
		if rapid.Bool().Draw(t, "block") {
			s.ShardSize, s.Lanes = rapid.Int64Range(1, n+5).Draw(t, "shard"), rapid.Int64Range(1, 300).Draw(t, "lanes")
		}
		ids := firstIDs(s, int(n)+1)
		slices.Sort(ids)
		require.True(t, slices.Equal(upTo(n), ids))
	})
}

// chance is the probability that fair draws from equally likely outcomes would
// be as uneven as counts. Seeds are fixed, so no test here can flake.
func chance[K comparable](counts map[K]int, outcomes int) float64 {
	total := 0
	for _, n := range counts {
		total += n
	}
	expected := float64(total) / float64(outcomes)
	chiSquared := float64(outcomes-len(counts)) * expected
	for _, n := range counts {
		chiSquared += (float64(n) - expected) * (float64(n) - expected) / expected
	}
	return distuv.ChiSquared{K: float64(outcomes - 1)}.Survival(chiSquared)
}

func assertFair[K comparable](t *testing.T, what string, counts map[K]int, outcomes int) {
	t.Helper()
	p := chance(counts, outcomes)
	assert.Greater(t, p, 1e-4, "%s: too uneven", what)
	assert.Less(t, p, 1-1e-4, "%s: too even", what)
}

func TestEveryOrderOfASmallSetIsEquallyLikely(t *testing.T) {
	orders := 1
	for n := 2; n <= 6; n++ {
		orders *= n
		counts := map[[6]int64]int{}
		for seed := range uint64(20_000) {
			var order [6]int64
			copy(order[:], firstIDs(shuffled(int64(n), seed), n))
			counts[order]++
		}
		assertFair(t, fmt.Sprint(n, " samples"), counts, orders)
	}
}

// pairs counts which sixteenths of 0..n-1 hold a[i] and b[i].
func pairs(a, b []int64, n int64) map[[2]int64]int {
	counts := map[[2]int64]int{}
	for i := range min(len(a), len(b)) {
		counts[[2]int64{a[i] * 16 / n, b[i] * 16 / n}]++
	}
	return counts
}

func TestShuffleMixes(t *testing.T) {
	const draws = 40_000
	for _, n := range []int64{100_000_000, 1<<32 + 1, trillion} {
		ids := firstIDs(shuffled(n, 0), draws)
		lowBits, stride := map[[2]int64]int{}, []int64{}
		for i, id := range ids {
			lowBits[[2]int64{int64(i % 16), id % 16}]++
			s := shuffled(n, 0)
			s.GlobalBatch, s.Consumed = 1, n/draws*int64(i)
			stride = append(stride, firstIDs(s, 1)...)
		}
		position := upTo(draws)
		for i := range position {
			position[i] *= n / draws
		}
		for what, counts := range map[string]map[[2]int64]int{
			"position and id":         pairs(position, stride, n),
			"their low bits":          lowBits,
			"neighbours":              pairs(ids, ids[1:], n),
			"ids 256 apart":           pairs(ids, ids[256:], n),
			"adjacent seeds":          pairs(ids, firstIDs(shuffled(n, 1), draws), n),
			"adjacent epochs":         pairs(ids, firstIDs(shuffled(n, 0).NextEpoch(), draws), n),
			"seed and epoch in trade": pairs(firstIDs(shuffled(n, 1), draws), firstIDs(shuffled(n, 0).NextEpoch(), draws), n),
		} {
			assertFair(t, fmt.Sprint(n, " samples, ", what), counts, 256)
		}
	}
}

// A Feistel network with too few rounds keeps neighbours at a telling distance.
func TestDistanceBetweenNeighboursIsUniform(t *testing.T) {
	for _, n := range []int64{17, 257, 1000, 65_537} {
		counts := map[int64]int{}
		for seed := range uint64(20_000) {
			ids := firstIDs(shuffled(n, seed), 32)
			for i := 0; i+1 < len(ids); i += 2 {
				counts[(ids[i]-ids[i+1]+n)%n]++
			}
		}
		assertFair(t, fmt.Sprint(n, " samples"), counts, int(n-1))
	}
}

func TestBlockShuffleCanStartWithAnySample(t *testing.T) {
	first, last := map[int64]int{}, map[int64]int{}
	for seed := range uint64(20_000) {
		s := shuffled(43, seed)
		s.ShardSize, s.Lanes = 8, 1
		ids := firstIDs(s, 43)
		if ids[0] < 40 {
			first[ids[0]]++
		}
		last[ids[42]/8]++
	}
	assertFair(t, "first id", first, 40)
	assertFair(t, "last shard, the short one included", last, 6)
}

func TestBlockShuffleKeepsReadsLocal(t *testing.T) {
	const ranks, shards, shardSize, lanes = 4, 201, 100, 8
	s := partition.State{Samples: shards*shardSize - 37, GlobalBatch: 64, Shuffle: true, ShardSize: shardSize, Lanes: lanes}
	opened := 0
	for rank := range ranks {
		p := must(partition.New(s, must(world.New(1, ranks, 1, rank))))
		var previous map[int64]bool
		for b := range p.Batches() {
			if b.Step() == p.Steps()-1 {
				break // a short batch splits the lanes unevenly
			}
			open := map[int64]bool{}
			for sample := range b.Samples() {
				open[sample.ID/shardSize] = true
			}
			require.LessOrEqual(t, len(open), 2*lanes/ranks)
			for shard := range open {
				if !previous[shard] {
					opened++
				}
			}
			previous = open
		}
	}
	// The job opens each shard once, but for those that two lanes share.
	assert.InDelta(t, shards, opened, lanes)
}
