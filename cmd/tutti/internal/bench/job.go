package bench

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/tutti-hpc/tutti/collectives"
)

// A Plan says how much to measure.
type Plan struct {
	Sizes        []int // in bytes, of each rank's block
	Runs, Rounds int
	Progress     func(done float64)
}

// Run sweeps over all series Runs times, so that a series' runs lie apart.
func (p Plan) Run(series []*Series, race func(i int) error) error {
	steps := p.Runs * len(series)
	for step := range steps {
		p.Progress(float64(step) / float64(steps))
		s := series[step%len(series)]
		if err := race(step % len(series)); err != nil {
			return fmt.Errorf("%s of %d bytes: %w", s.Case, s.Bytes, err)
		}
		runtime.GC() // now, not during the next race
	}
	return nil
}

// InJob measures cases on g, under MPI beside a C loop in the same processes.
// It is collective.
func InJob(ctx context.Context, g *collectives.Group, cases []Case, p Plan) ([]*Series, error) {
	var series []*Series
	var caseOf []Case
	for _, c := range cases {
		if c.Binding && (g.Transport() != "mpi" || g.Size() < 2) {
			return nil, fmt.Errorf("%v needs a job of at least 2 ranks under an MPI launcher", c)
		}
		sizes := p.Sizes
		if c.Call == "barrier" {
			sizes = []int{0}
		}
		for _, size := range sizes {
			series, caseOf = append(series, &Series{Case: c.String(), Bytes: size}), append(caseOf, c)
		}
	}
	probe := timer(ctx, g, Repeat(func() error { return g.Barrier(ctx) }))
	return series, p.Run(series, func(i int) error {
		contenders, err := enter[caseOf[i].Type](ctx, g, caseOf[i], series[i].Bytes)
		if err != nil {
			return err
		}
		return series[i].Race(contenders, probe, p.Rounds)
	})
}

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

// Time warms up, and returns this rank's seconds for each call of a loop that
// all ranks start together.
func (loop Loop) Time(ctx context.Context, g *collectives.Group, times int) (float64, error) {
	if err := loop((times + 2) / 4); err != nil {
		return 0, err
	}
	if err := g.Barrier(ctx); err != nil {
		return 0, err
	}
	start := time.Now()
	err := loop(times)
	return time.Since(start).Seconds() / float64(times), err
}

// timer goes by the slowest rank.
func timer(ctx context.Context, g *collectives.Group, loop Loop) Timer {
	return func(times int) (float64, error) {
		seconds, err := loop.Time(ctx, g, times)
		if err != nil {
			return 0, err
		}
		slowest := []float64{seconds}
		err = collectives.AllReduce(ctx, g, slowest, collectives.Max)
		return slowest[0], err
	}
}
