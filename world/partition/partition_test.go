package partition_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti-hpc/tutti/world"
	"github.com/tutti-hpc/tutti/world/mesh"
	"github.com/tutti-hpc/tutti/world/partition"
)

// must is for calls whose input is known to be good.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

// firstIDs returns up to n ids of the epoch as a lone process reads it.
func firstIDs(s partition.State, n int) []int64 {
	ids := []int64{}
	for sample := range must(partition.New(s, world.World{})).Samples() {
		if ids = append(ids, sample.ID); len(ids) == n {
			break
		}
	}
	return ids
}

func upTo(n int64) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(i)
	}
	return ids
}

type layout struct{ Nodes, RanksPerNode, Workers int }

var layouts = rapid.Custom(func(t *rapid.T) layout {
	return layout{rapid.IntRange(1, 3).Draw(t, "nodes"), rapid.IntRange(1, 4).Draw(t, "ranks"), rapid.IntRange(1, 3).Draw(t, "workers")}
})

var states = rapid.Custom(func(t *rapid.T) partition.State {
	s := partition.State{
		Samples: rapid.Int64Range(0, 300).Draw(t, "samples"), GlobalBatch: rapid.Int64Range(1, 70).Draw(t, "batch"),
		Seed: rapid.Uint64().Draw(t, "seed"), Epoch: rapid.Int64Range(0, 9).Draw(t, "epoch"),
		DropTail: rapid.Bool().Draw(t, "drop"),
	}
	kind := rapid.SampledFrom([]string{"block", "full", "none"}).Draw(t, "shuffle")
	s.Shuffle = kind != "none"
	if kind == "block" {
		s.ShardSize, s.Lanes = rapid.Int64Range(1, 50).Draw(t, "shard"), rapid.Int64Range(1, 40).Draw(t, "lanes")
	}
	return s
})

// globalBatch is what all ranks together read in one step.
type globalBatch struct {
	IDs   []int64 // by rank, without padding
	After partition.State
}

// runJob plays every worker of a job, and checks that its ranks keep in step.
func runJob(t require.TestingT, s partition.State, l layout) []globalBatch {
	ranks := l.Nodes * l.RanksPerNode
	steps := make([][]partition.Batch, must(partition.New(s, world.World{})).Steps())
	for worker := range ranks * l.Workers {
		p := must(partition.New(s, must(world.New(l.Nodes, l.RanksPerNode, l.Workers, worker))))
		var samples []partition.Sample
		for b := range p.Batches() {
			steps[b.Step()] = append(steps[b.Step()], b)
			samples = slices.AppendSeq(samples, b.Samples())
		}
		require.Equal(t, samples, slices.Collect(p.Samples()))
	}
	job := []globalBatch{}
	for _, shares := range steps {
		require.Len(t, shares, ranks)
		job = append(job, merge(t, shares))
	}
	return job
}

func merge(t require.TestingT, shares []partition.Batch) globalBatch {
	global := globalBatch{After: shares[0].StateAfter()}
	var padding []int64
	for _, b := range shares {
		samples := slices.Collect(b.Samples())
		require.Len(t, samples, int(shares[0].Len()))
		require.Equal(t, global.After, b.StateAfter())
		for i, sample := range samples {
			if sample.Padding {
				require.Len(t, samples, i+1)
				padding = append(padding, sample.ID)
			} else {
				global.IDs = append(global.IDs, sample.ID)
			}
		}
	}
	require.Less(t, len(padding), len(shares))
	require.Subset(t, global.IDs, padding)
	return global
}

func sortedIDs(job []globalBatch) []int64 {
	ids := []int64{}
	for _, b := range job {
		ids = append(ids, b.IDs...)
	}
	slices.Sort(ids)
	return ids
}

func TestGlobalBatchesAreTheSameOnAnyLayout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := states.Draw(t, "state")
		require.Equal(t, runJob(t, s, layout{1, 1, 1}), runJob(t, s, layouts.Draw(t, "layout")))
	})
}

func TestDropTailDropsOnlyAShortLastBatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, l := states.Draw(t, "state"), layouts.Draw(t, "layout")
		s.DropTail = false
		whole := runJob(t, s, l)
		require.Equal(t, upTo(s.Samples), sortedIDs(whole))
		s.DropTail = true
		require.Equal(t, sortedIDs(whole[:s.Samples/s.GlobalBatch]), sortedIDs(runJob(t, s, l)))
	})
}

func TestResumeOnAnotherLayout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := states.Filter(func(s partition.State) bool { return s.Samples >= s.GlobalBatch }).Draw(t, "state")
		job := runJob(t, s, layouts.Draw(t, "before"))
		done := rapid.IntRange(1, len(job)).Draw(t, "steps done")
		saved := throughJSON(t, job[done-1].After)
		require.Equal(t, job[done:], runJob(t, saved, layouts.Draw(t, "after")))

		saved.GlobalBatch, saved.DropTail = rapid.Int64Range(1, 70).Draw(t, "new batch"), false
		rest := runJob(t, saved, layouts.Draw(t, "with the new batch"))
		require.Equal(t, upTo(s.Samples), sortedIDs(slices.Concat(job[:done], rest)))
	})
}

func TestTwoSamplesOn64Ranks(t *testing.T) {
	for batch, steps := range map[int64]int{1: 2, 2: 1, 64: 1, 2048: 1} {
		job := runJob(t, partition.State{Samples: 2, GlobalBatch: batch, Shuffle: true}, layout{8, 8, 2})
		assert.Len(t, job, steps)
		assert.Equal(t, upTo(2), sortedIDs(job))
	}
}

func TestExtremeSizesDoNotOverflow(t *testing.T) {
	const most = math.MaxInt64
	for _, s := range []partition.State{
		{Samples: most, GlobalBatch: most, Consumed: most - 5},
		{Samples: most, GlobalBatch: 2, Consumed: most - 5, Shuffle: true, ShardSize: most - 1, Lanes: math.MaxInt32},
	} {
		ids := slices.Compact(sortedIDs(runJob(t, s, layout{1, 3, 2})))
		require.Len(t, ids, 5)
		assert.GreaterOrEqual(t, ids[0], int64(0))
	}
}

func TestReplicasReadTheSameSamples(t *testing.T) {
	s := partition.State{Samples: 100, GlobalBatch: 8, Shuffle: true}
	m := must(mesh.New(12, mesh.Dim{Name: "pp", Size: 2}, mesh.Dim{Name: "dp", Size: 3}, mesh.Dim{Name: "tp", Size: 2}))
	read := func(p *partition.Partition, err error) []partition.Sample {
		return slices.Collect(must(p, err).Samples())
	}
	for rank := range 12 {
		w := must(world.New(3, 4, 2, rank*2+1))
		want := read(partition.New(s, must(world.New(1, 3, 2, rank/2%3*2+1))))
		assert.Equal(t, want, read(partition.OnMesh(s, w, m, "dp")))
		assert.Equal(t, read(partition.New(s, must(w.Replicate(2)))), read(partition.OnMesh(s, w, m, "pp", "dp")))
	}
	require.ErrorIs(t, errorOf(partition.OnMesh(s, must(world.New(1, 13, 1, 12)), m, "dp")), mesh.ErrNotMember)
	require.ErrorContains(t, errorOf(partition.OnMesh(s, world.World{}, m, "ep")), `no dimension "ep"`)
	require.ErrorContains(t, errorOf(partition.OnMesh(s, world.World{}, nil, "dp")), "mesh is nil")
}

func TestIteratorsStopAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := must(partition.New(states.Draw(t, "state"), must(world.New(1, 3, 1, 2))))
		all := slices.Collect(p.Samples())
		n := rapid.IntRange(0, len(all)).Draw(t, "n")
		var got []partition.Sample
		for sample := range p.Samples() {
			if len(got) == n {
				break
			}
			got = append(got, sample)
		}
		require.True(t, slices.Equal(all[:n], got))
	})
}

func TestAllocationsDoNotGrowWithTheSamplesRead(t *testing.T) {
	for _, s := range benchmarkStates {
		p := must(partition.New(s.State, benchmarkWorld))
		few := testing.AllocsPerRun(3, func() { skim(p, 1) })
		assert.InDelta(t, few, testing.AllocsPerRun(3, func() { skim(p, 10_000) }), 0, s.name)
	}
}

func TestRangesTileTheItems(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, size := rapid.Uint64().Draw(t, "n"), rapid.Uint64Range(1, 50).Draw(t, "size")
		var next uint64
		for rank := range size {
			lo, hi, err := partition.Range(n, world.Rank(rank), world.Rank(size))
			require.NoError(t, err)
			want := n / size
			if rank < n%size {
				want++
			}
			require.Equal(t, []uint64{next, want}, []uint64{lo, hi - lo})
			next = hi
		}
		require.Equal(t, n, next)
	})
}

func TestRangeRefusesBadInput(t *testing.T) {
	_, _, err := partition.Range(-1, 0, 1)
	require.ErrorContains(t, err, "negative: -1")
	_, _, err = partition.Range(5, 0, 0)
	require.ErrorContains(t, err, "rank 0 is not below the size 0")
}
