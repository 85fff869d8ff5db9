package partition_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/world"
	"github.com/tutti-hpc/tutti/world/partition"
)

const trillion = 1_000_000_000_000

// Each is read by one worker of 8 nodes x 8 ranks x 8 workers.
var benchmarkStates = []struct {
	name string
	partition.State
}{
	{"in-order", partition.State{Samples: trillion, GlobalBatch: 64 * 32}},
	{"shuffle", partition.State{Samples: trillion, GlobalBatch: 64 * 32, Shuffle: true}},
	{"shuffle-resumed", partition.State{Samples: trillion, GlobalBatch: 64 * 32, Shuffle: true, Consumed: trillion / 2}},
	{"shuffle-batch-of-1", partition.State{Samples: trillion, GlobalBatch: 64, Shuffle: true}},
	{"block", partition.State{Samples: trillion, GlobalBatch: 64 * 32, Shuffle: true, ShardSize: 10_000, Lanes: 64}},
	{"block-lane-per-sample", partition.State{Samples: trillion, GlobalBatch: 64 * 32, Shuffle: true, ShardSize: 10_000, Lanes: 64 * 32}},
}

func benchmarkWorld(tb testing.TB) world.World {
	w, err := world.New(8, 8, 8, 301)
	require.NoError(tb, err)
	return w
}

func readFirstBatch(tb testing.TB, s partition.State, w world.World) (sum int64) {
	p, err := partition.New(s, w)
	if err != nil {
		tb.Fatal(err)
	}
	for batch := range p.Batches() {
		for sample := range batch.Samples() {
			sum += sample.ID
		}
		break
	}
	return sum
}

func BenchmarkFirstBatch(b *testing.B) {
	w := benchmarkWorld(b)
	for _, s := range benchmarkStates {
		b.Run(s.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				readFirstBatch(b, s.State, w)
			}
		})
	}
}

func BenchmarkID(b *testing.B) {
	for _, s := range benchmarkStates {
		b.Run(s.name, func(b *testing.B) {
			p, err := partition.New(s.State, benchmarkWorld(b))
			require.NoError(b, err)
			b.ReportAllocs()
			b.ResetTimer()
			for left := b.N; left > 0; {
				for range p.Samples() {
					if left--; left == 0 {
						break
					}
				}
			}
		})
	}
}
