package bench

import (
	"context"
	"time"

	"github.com/tutti-hpc/tutti/collectives"
)

// A Loop makes a call several times.
type Loop func(times int) error

// Repeat makes a Loop of one call.
func Repeat(call func() error) Loop {
	return func(times int) (err error) {
		for i := 0; i < times && err == nil; i++ {
			err = call()
		}
		return err
	}
}

// Time warms up, and returns this rank's seconds for each call. If there is a
// rewrite, it comes before each call, and is not timed.
func (loop Loop) Time(ctx context.Context, g *collectives.Group, rewrite func(), times int) (mean float64, err error) {
	if err := loop((times + 2) / 4); err != nil {
		return 0, err
	}
	if rewrite == nil {
		return loop.together(ctx, g, times)
	}
	for range times {
		rewrite()
		seconds, err := loop.together(ctx, g, 1)
		if err != nil {
			return 0, err
		}
		mean += seconds / float64(times)
	}
	return mean, nil
}

// together times calls that all ranks start at once.
func (loop Loop) together(ctx context.Context, g *collectives.Group, times int) (float64, error) {
	if err := g.Barrier(ctx); err != nil {
		return 0, err
	}
	start := time.Now()
	err := loop(times)
	return time.Since(start).Seconds() / float64(times), err
}
