// Sort is a sample sort: it leaves each rank with a sorted run of the keys, and
// the runs in rank order.
//
//	mpirun -n 4 sort -n 1000000
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tutti-hpc/tutti/collectives"
)

func main() {
	n := flag.Uint("n", 100_000, "number of keys on each rank")
	flag.Parse()
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		random := rand.New(rand.NewPCG(1, uint64(g.Rank())))
		keys := make([]uint32, *n)
		for i := range keys {
			keys[i] = random.Uint32()
		}
		run, err := sampleSort(ctx, g, keys)
		if err != nil {
			return err
		}
		summary := "no keys"
		if len(run) > 0 {
			summary = fmt.Sprintf("%d keys from %d to %d", len(run), run[0], run[len(run)-1])
		}
		summaries, err := collectives.GatherValues(ctx, g, summary, 0)
		for rank, s := range summaries {
			fmt.Printf("rank %d: %s\n", rank, s)
		}
		return err
	})
}

// samples is how many keys each rank offers. More give evener runs.
const samples = 64

// sampleSort is collective. It reorders keys, and returns this rank's run.
func sampleSort(ctx context.Context, g *collectives.Group, keys []uint32) ([]uint32, error) {
	slices.Sort(keys)
	offered := make([]uint32, min(samples, len(keys)))
	for i := range offered {
		offered[i] = keys[i*len(keys)/len(offered)]
	}
	offers, err := collectives.AllGatherV(ctx, g, offered)
	if err != nil {
		return nil, err
	}
	sample := slices.Concat(offers...)
	slices.Sort(sample)

	// Every rank has the same sample, and so cuts its keys at the same values.
	parts := make([][]uint32, g.Size())
	for i := 1; i < len(parts) && len(keys) > 0; i++ {
		cut, _ := slices.BinarySearch(keys, sample[i*len(sample)/len(parts)])
		parts[i-1], keys = keys[:cut], keys[cut:]
	}
	parts[len(parts)-1] = keys

	received, err := collectives.AllToAllV(ctx, g, parts)
	run := slices.Concat(received...)
	slices.Sort(run)
	return run, err
}
