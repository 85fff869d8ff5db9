package bench

import (
	"context"
	"fmt"
	"runtime"

	"github.com/tutti-hpc/tutti/collectives"
)

// A Plan says how much to measure.
type Plan struct {
	Sizes        []int // in bytes, of each rank's block
	Runs, Rounds int
	Progress     func(done float64)
}

// Run measures each case at each of its sizes. It sweeps over them all Runs
// times, so that the runs of one lie apart. The probe is a barrier.
func (p Plan) Run(cases []Case, probe Timer, enter func(c Case, bytes int) ([]Contender, error)) ([]*Series, error) {
	var series []*Series
	var caseOf []Case
	for _, c := range cases {
		for _, size := range c.sizes(p.Sizes) {
			series, caseOf = append(series, &Series{Case: c.String(), Bytes: size}), append(caseOf, c)
		}
	}
	steps := p.Runs * len(series)
	for step := range steps {
		p.Progress(float64(step) / float64(steps))
		s := series[step%len(series)]
		contenders, err := enter(caseOf[step%len(series)], s.Bytes)
		if err == nil {
			err = s.Race(contenders, probe, p.Rounds)
		}
		if err != nil {
			return nil, fmt.Errorf("%s of %d bytes: %w", s.Case, s.Bytes, err)
		}
		runtime.GC() // now, not during the next race
	}
	return series, nil
}

// InJob measures cases on g, under MPI beside a C loop in the same processes.
// It is collective.
func InJob(ctx context.Context, g *collectives.Group, cases []Case, p Plan) ([]*Series, error) {
	for _, c := range cases {
		if c.Binding && (g.Transport() != "mpi" || g.Size() < 2) {
			return nil, fmt.Errorf("%v needs a job of at least 2 ranks under an MPI launcher", c)
		}
		if (c.Call == "pingpong" || c.Call == "overlap") && g.Size() < 2 {
			return nil, fmt.Errorf("%v needs a job of at least 2 ranks", c)
		}
	}
	barriers := Repeat(func() error { return g.Barrier(ctx) })
	probe := slowest(ctx, g, func(times int) (float64, error) { return barriers.Time(ctx, g, nil, times) })
	return p.Run(cases, probe, func(c Case, bytes int) ([]Contender, error) {
		contenders, err := enter[c.Type](ctx, g, c, bytes, g.Transport() == "mpi")
		for i := range contenders {
			contenders[i].Time = slowest(ctx, g, contenders[i].Time)
		}
		return contenders, err
	})
}

// Alone returns this rank's timer for a case of package collectives. Both it
// and the timer are collective.
func Alone(ctx context.Context, g *collectives.Group, c Case, bytes int) (Timer, error) {
	contenders, err := enter[c.Type](ctx, g, c, bytes, false)
	if err != nil {
		return nil, err
	}
	return contenders[0].Time, nil
}

// slowest makes one rank's timer into the job's.
func slowest(ctx context.Context, g *collectives.Group, own Timer) Timer {
	return func(times int) (float64, error) {
		seconds, err := own(times)
		if err != nil {
			return 0, err
		}
		most := []float64{seconds}
		err = collectives.AllReduce(ctx, g, most, collectives.Max)
		return most[0], err
	}
}
