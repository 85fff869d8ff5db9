package planner

import (
	"cmp"
	"context"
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
	strategy Strategy
	effort   float64
	progress func(done float64)
}

// WithStrategy chooses the strategy.
func WithStrategy(s Strategy) Option { return func(o *settings) { o.strategy = s } }

// WithEffort multiplies the steps that [Search] may take, by 0.001 to 10,000.
// At 1, the default, a few thousand shards take under a second.
func WithEffort(factor float64) Option { return func(o *settings) { o.effort = factor } }

// WithProgress has Solve call report often, on the caller's goroutine, with the
// part of its steps that it has used, from 0 to 1. Solve may finish before 1.
func WithProgress(report func(done float64)) Option {
	return func(o *settings) { o.progress = report }
}

// The steps of a search at an effort of 1: the larger of these two.
const (
	leastSteps    = 80e6
	stepsPerShard = 2000
)

// Solve returns a plan that [Validate] accepts. If nothing fits, the error is an
// [*InfeasibleError]. If ctx ends first it returns the context's error and no
// plan, since an unfinished one would differ from rank to rank.
func Solve(ctx context.Context, p Problem, opts ...Option) (Plan, error) {
	set := settings{strategy: Search, effort: 1}
	for _, opt := range opts {
		opt(&set)
	}
	err := cmp.Or(oneOf("strategy", set.strategy, []Strategy{Search, Greedy}), inRange("effort", set.effort, 0.001, 10_000), p.check())
	if err != nil {
		return Plan{}, err
	}
	shards := 0
	for i := range p.Tables {
		shards += cmp.Or(len(p.Tables[i].Shards), 16) // a shape has cuts to weigh
	}
	steps := set.effort * max(leastSteps, stepsPerShard*float64(shards))
	meter := place.NewMeter(ctx, func(used int64) {
		if set.progress != nil {
			set.progress(min(float64(used)/steps, 1))
		}
	})

	c := &chooser{Problem: &p, strategy: set.strategy, steps: int64(steps), meter: meter}
	err = c.choose()
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return Plan{}, err
	}
	plan, err := p.validate(c.plan())
	if err != nil {
		return Plan{}, fmt.Errorf("the planner broke a rule, which is a bug: %w", err)
	}
	return plan, nil
}

// plan spells out the best candidate, leaving the loads to the validator.
func (c *chooser) plan() Plan {
	best := c.best
	plan := Plan{
		MaxCost: best.cost, LowerBound: c.bound,
		Devices: make(map[string][]world.Rank, len(c.Tables)),
	}
	if c.reachedBound() {
		plan.LowerBound = best.cost
	}
	for i := range c.Tables {
		t, cut := &c.Tables[i], &c.cuts[i][best.choice[i]]
		devices := make([]world.Rank, cut.count)
		for shard, d := range best.model.Devices(best.assignment, i) {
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
	return plan
}

func (c *cut) layout(t *Table) Layout {
	layout := Layout{c.sharding, c.storage, make([]Block, c.count)}
	for i := range layout.Shards {
		layout.Shards[i].Offsets, layout.Shards[i].Sizes = c.block(t, i)
	}
	return layout
}
