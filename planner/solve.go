package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tutti-hpc/tutti/planner/internal/place"
	"github.com/tutti-hpc/tutti/world"
)

// Strategy is a method of placing shards.
type Strategy string

// The strategies.
const (
	// Search, the default, improves on Greedy by local search, and solves small
	// problems exactly.
	Search Strategy = "search"
	// Greedy is TorchRec's partitioner of 2022, with every rule enforced.
	Greedy Strategy = "greedy"
)

// Option changes how [Solve] works.
type Option func(*settings)

type settings struct {
	strategy  Strategy
	effort    float64
	tolerance *float64 // nil for the default
	lost      []int
	progress  func(done float64)
}

// WithStrategy chooses the strategy.
func WithStrategy(s Strategy) Option { return func(o *settings) { o.strategy = s } }

// WithEffort multiplies the steps that [Search] may take, by 0.001 to 10,000.
// At 1, the default, a few thousand shards take under a second, and tables given
// by shape a second or two.
func WithEffort(factor float64) Option { return func(o *settings) { o.effort = factor } }

// WithTolerance lets the highest cost exceed the lowest found by a fraction of
// it, from 0 to 100. [Replan] spends that on moving fewer bytes, and allows 0.05
// by default. [Solve] spends it on a lower total cost. By default it allows 0.01
// if that saves a tenth of the total, and otherwise none.
func WithTolerance(fraction float64) Option { return func(o *settings) { o.tolerance = &fraction } }

// WithProgress has Solve call report often, on the caller's goroutine, with the
// part of its steps that it has used, from 0 to 1. Solve may finish before 1.
func WithProgress(report func(done float64)) Option {
	return func(o *settings) { o.progress = report }
}

// The steps of a search at an effort of 1.
const (
	leastSteps           = 80e6
	leastStepsWithShapes = 180e6
	stepsPerShard        = 2000
	mostTieSteps         = 60e6 // on top of those, and at most a fifth of them
)

// Solve returns a plan that [Validate] accepts. Among plans of one highest cost
// [Search] prefers a lower total cost, and then more even memory. For a much
// lower total it accepts a slightly higher cost: see [WithTolerance].
//
// If nothing fits, the error is an [*InfeasibleError]. If ctx ends first it
// returns the context's error and no plan, since an unfinished one would differ
// from rank to rank.
func Solve(ctx context.Context, p Problem, opts ...Option) (Plan, error) {
	set, err := newSettings(opts)
	if err = cmp.Or(err, p.check()); err != nil {
		return Plan{}, err
	}
	if len(set.lost) > 0 {
		return Plan{}, errors.New("lost hosts: only a re-plan has a saved plan to lose them from")
	}
	c := newChooser(ctx, &p, set, 1)
	if err = c.choose(); err != nil {
		return Plan{}, cmp.Or(ctx.Err(), err)
	}
	return c.plan(ctx, c.breakTies(set.tolerance))
}

func (s settings) toleranceOr(fallback float64) float64 { return *cmp.Or(s.tolerance, &fallback) }

func newSettings(opts []Option) (settings, error) {
	set := settings{strategy: Search, effort: 1}
	for _, opt := range opts {
		opt(&set)
	}
	return set, cmp.Or(
		oneOf("strategy", set.strategy, []Strategy{Search, Greedy}),
		inRange("effort", set.effort, 0.001, 10_000),
		inRange("tolerance", set.toleranceOr(0), 0, maxTolerance),
	)
}

// newChooser measures progress against the given number of searches.
func newChooser(ctx context.Context, p *Problem, set settings, searches float64) *chooser {
	shards, least := 0, leastSteps
	for i := range p.Tables {
		shards += cmp.Or(len(p.Tables[i].Shards), 16) // a shape has cuts to weigh
		if p.Tables[i].hasShape() {
			least = leastStepsWithShapes
		}
	}
	steps := set.effort * max(least, stepsPerShard*float64(shards))
	ties := min(steps/5, float64(set.effort*mostTieSteps))
	meter := place.NewMeter(ctx, func(used int64) {
		if set.progress != nil {
			set.progress(min(float64(used)/(float64(steps*searches)+ties), 1))
		}
	})
	return &chooser{Problem: p, strategy: set.strategy, steps: int64(steps), tieSteps: int64(ties), meter: meter}
}

// plan spells out a candidate, which is nil only if ctx has ended.
func (c *chooser) plan(ctx context.Context, k *candidate) (Plan, error) {
	if err := ctx.Err(); err != nil {
		return Plan{}, err
	}
	plan := Plan{MaxCost: k.cost, LowerBound: c.bound, Devices: make(map[string][]world.Rank, len(c.Tables))}
	if k.cost <= c.bound*(1+1e-9) {
		plan.LowerBound = k.cost
	}
	for i := range c.Tables {
		t, cut := &c.Tables[i], &c.cuts[i][k.choice[i]]
		devices := make([]world.Rank, cut.Count)
		for shard, d := range k.devices[i] {
			devices[shard] = world.Rank(d)
		}
		plan.Devices[t.Name] = devices
		if t.hasShape() {
			if plan.Layouts == nil {
				plan.Layouts = map[string]Layout{}
			}
			plan.Layouts[t.Name] = cut.layout(t)
		}
	}
	plan, err := c.validate(plan)
	if err != nil {
		return Plan{}, fmt.Errorf("the planner broke a rule, which is a bug: %w", err)
	}
	return plan, nil
}

func (c *cut) layout(t *Table) Layout {
	layout := Layout{c.sharding, c.storage, make([]Block, c.Count)}
	for i := range layout.Shards {
		layout.Shards[i] = c.blockAt(t, i)
	}
	return layout
}
