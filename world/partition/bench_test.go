package partition_test

import (
	"testing"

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

var benchmarkWorld = must(world.New(8, 8, 8, 301))

// lastID keeps the compiler from dropping the work.
var lastID int64

// skim reads n ids.
func skim(p *partition.Partition, n int) {
	for sample := range p.Samples() {
		lastID = sample.ID
		if n--; n == 0 {
			break
		}
	}
}

func BenchmarkFirstBatch(b *testing.B) {
	for _, s := range benchmarkStates {
		b.Run(s.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				skim(must(partition.New(s.State, benchmarkWorld)), int(s.GlobalBatch)/int(benchmarkWorld.Size()))
			}
		})
	}
}

func BenchmarkID(b *testing.B) {
	for _, s := range benchmarkStates {
		b.Run(s.name, func(b *testing.B) {
			b.ReportAllocs()
			skim(must(partition.New(s.State, benchmarkWorld)), b.N)
		})
	}
}
