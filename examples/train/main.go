// Train fits a small neural network to generated samples, with each batch divided
// among the ranks and Adam's moments sharded over them. After SIGTERM or SIGINT it
// saves and exits with status 75, and it resumes on any number of ranks.
//
//	tutti run -n 3 -- train -checkpoint saved -pause 100
//	tutti run -n 5 -- train -checkpoint saved
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint"
	"github.com/tutti-hpc/tutti/world/partition"
)

var (
	saveIn = flag.String("checkpoint", "train.checkpoints", "`directory` in which to save, and from which to resume")
	epochs = flag.Int64("epochs", 5, "passes over the samples")
	pause  = flag.Int("pause", 0, "stop after this `step`, as after a signal")
)

const (
	saveEvery = 50 // steps
	tryAgain  = 75 // EX_TEMPFAIL of sysexits.h
)

var status int

// progress is the global state. It says nothing of the number of ranks.
type progress struct {
	Steps int
	Data  partition.State
}

func main() {
	flag.Parse()
	collectives.Main(train)
	os.Exit(status)
}

func train(signalled context.Context, g *collectives.Group) error {
	// Only ShouldStop hears of a signal. Any other call would give up at once.
	ctx := context.WithoutCancel(signalled)
	store, err := checkpoint.Open(ctx, g, *saveIn)
	if err != nil {
		return err
	}
	defer store.Close() //nolint:errcheck // all that was saved is on disk

	done := progress{Data: partition.State{Samples: samples, GlobalBatch: 64, Shuffle: true, Seed: 1}}
	opt := newAdam(g, initialWeights())
	// Every rank reads all the weights, but only its own share of the moments.
	if _, err := store.LoadSharded(ctx, &done, nil, opt.shards(0, parameters)...); err != nil {
		return err
	}
	if done.Steps > 0 && g.Rank() == 0 {
		fmt.Fprintf(os.Stderr, "train: resuming after step %d on %d ranks\n", done.Steps, g.Size())
	}
	save := func() error { return store.SaveSharded(ctx, &done, nil, opt.shards(opt.lo, opt.hi)...) }

	w, err := g.World()
	if err != nil {
		return err
	}
	for ; done.Data.Epoch < *epochs; done.Data = done.Data.NextEpoch() {
		share, err := partition.New(done.Data, w)
		if err != nil {
			return err
		}
		for batch := range share.Batches() {
			after := batch.StateAfter()
			for sample := range batch.Samples() {
				if !sample.Padding {
					addGradient(opt.gradient, opt.weights, sample.ID)
				}
			}
			if err := opt.step(ctx, done.Steps+1, after.Consumed-done.Data.Consumed); err != nil {
				return err
			}
			done = progress{done.Steps + 1, after}

			stop, err := g.ShouldStop(signalled)
			if err != nil {
				return err
			}
			if stop || done.Steps == *pause {
				status = tryAgain
				return save()
			}
			if done.Steps%saveEvery == 0 {
				if err := save(); err != nil {
					return err
				}
			}
		}
	}
	if g.Rank() == 0 {
		fmt.Printf("%d steps, loss %.15g\n", done.Steps, meanLoss(opt.weights))
	}
	return save()
}
