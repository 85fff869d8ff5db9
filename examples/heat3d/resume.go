package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint"
	"github.com/tutti-hpc/tutti/collectives/grid"
)

var saveIn = flag.String("checkpoint", "", "`directory` in which to save, and from which to resume on any number of ranks")

const saveEvery = 100 // steps

// repeat brings u to the given step. With -checkpoint it starts from the newest one,
// and saves now and then, at the end, and after a signal.
func repeat(signalled context.Context, g *collectives.Group, u *grid.Array[float64], steps int, step func(context.Context) error) (err error) {
	if *saveIn == "" {
		for i := 0; i < steps && err == nil; i++ {
			err = step(signalled)
		}
		return err
	}
	ctx := context.WithoutCancel(signalled)
	store, err := checkpoint.Open(ctx, g, *saveIn)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()

	done, field := 0, checkpoint.FromGrid("temperature", u)
	if _, err := store.LoadSharded(ctx, &done, nil, field); err != nil {
		return err
	}
	if done > steps {
		return fmt.Errorf("%s is at step %d, past -steps %d", *saveIn, done, steps)
	}
	for done < steps {
		if err := step(ctx); err != nil {
			return err
		}
		done++
		stop, err := g.ShouldStop(signalled)
		if err == nil && (stop || done == steps || done%saveEvery == 0) {
			err = store.SaveSharded(ctx, done, nil, field)
		}
		if err != nil || stop {
			return cmp.Or(err, fmt.Errorf("saved and stopped after step %d", done))
		}
	}
	return nil
}
