package planner

import (
	"slices"

	"github.com/tutti-hpc/tutti/planner/internal/place"
	"github.com/tutti-hpc/tutti/planner/internal/refine"
)

// joint is a problem as package refine sees it. That moves whole tables, so
// given shards that are free of each other become a table each.
type joint struct {
	refine.Problem
	parts []part
}

// part is the run of a table's shards that one refine.Table stands for.
type part struct {
	table, first int
	single       bool
}

func (c *chooser) jointProblem() *joint {
	if c.joint != nil {
		return c.joint
	}
	j := &joint{Problem: refine.Problem{Cluster: c.cluster, MostShards: MaxShards}}
	for i := range c.Tables {
		t := &c.Tables[i]
		table := refine.Table{Constraints: t.constraints()}
		if t.Placement == OnDevices && len(t.Shards) > 1 && len(t.PinDevices) == 0 && t.PinHost == nil && t.SameHost+t.SameDevice == "" {
			for n := range t.Shards {
				table.Cuts = []*refine.Cut{new(cutInto(t.Shards[n:n+1], place.Anywhere))}
				j.Tables, j.parts = append(j.Tables, table), append(j.parts, part{i, n, true})
			}
			continue
		}
		table.Cuts = make([]*refine.Cut, len(c.cuts[i]))
		for k := range table.Cuts {
			table.Cuts[k] = &c.cuts[i][k].Cut
		}
		j.Tables, j.parts = append(j.Tables, table), append(j.parts, part{table: i})
	}
	c.joint = j
	return j
}

// layouts leaves unplaced the tables for which k has no devices.
func (j *joint) layouts(k *candidate) []refine.Layout {
	layouts := make([]refine.Layout, len(j.parts))
	for n, p := range j.parts {
		layouts[n].Cut = k.choice[p.table]
		if k.devices == nil || k.devices[p.table] == nil {
			continue
		}
		if layouts[n].Devices = k.devices[p.table]; p.single {
			layouts[n].Devices = layouts[n].Devices[p.first:][:1]
		}
	}
	return layouts
}

// candidateOf is the inverse of layouts. It returns nil for nil.
func (c *chooser) candidateOf(layouts []refine.Layout) *candidate {
	if layouts == nil {
		return nil
	}
	k := &candidate{choice: make([]int, len(c.Tables)), devices: make([][]int, len(c.Tables))}
	costs := make([]float64, len(c.cluster.Capacity))
	for n, p := range c.joint.parts {
		k.choice[p.table], k.devices[p.table] = layouts[n].Cut, append(k.devices[p.table], layouts[n].Devices...)
		for i, d := range layouts[n].Devices {
			costs[d] += c.joint.Tables[n].Cuts[layouts[n].Cut].Shard(i).Cost
		}
	}
	k.cost = slices.Max(costs)
	return k
}

// refine applies one of that package's searches to a candidate.
func (c *chooser) refine(search refine.Search, from *candidate, cost float64, steps int64) *candidate {
	j := c.jointProblem()
	return c.candidateOf(search(&j.Problem, j.layouts(from), cost, steps, c.meter))
}

// lower changes the cuts and devices of a candidate, which may be incomplete, to
// lower its highest cost towards a bound. It returns nil if it finds nothing that fits.
func (c *chooser) lower(from *candidate, bound float64, steps int64) *candidate {
	k := c.refine(refine.Lower, from, bound, steps)
	c.consider(k)
	return k
}

// Unless a tolerance is given, the highest cost may rise by nearTie if the total
// falls by largeSaving. A copy of a tiny table adds a little to every device, the
// dearest too, so under a strict limit it would be cut, at many times the cost.
const (
	nearTie     = 0.01
	largeSaving = 0.1
)

// leastTotal lowers the total cost of the best candidate within a tolerance, or
// within the default if that is nil.
func (c *chooser) leastTotal(tolerance *float64, steps int64) *candidate {
	within := func(from *candidate, tolerance float64) *candidate {
		return c.refine(refine.LeastTotal, from, float64(c.best.cost*(1+tolerance)), steps)
	}
	if tolerance != nil {
		return within(c.best, *tolerance)
	}
	strict := within(c.best, 0)
	if strict == nil {
		return nil
	}
	cheapest := make([]int, len(c.cuts))
	for i := range cheapest {
		cheapest[i] = c.cheapestCut(i, place.Load{Cost: 1})
	}
	goal := float64(c.usage(strict.choice).Cost * (1 - largeSaving))
	if c.usage(cheapest).Cost > goal {
		return strict
	}
	if near := within(strict, nearTie); near != nil && c.usage(near.choice).Cost <= goal {
		return near
	}
	return strict
}

// breakTies returns the best candidate with its total cost lowered and then its
// memory evened.
func (c *chooser) breakTies(tolerance *float64) *candidate {
	k, steps := c.best, c.tieSteps
	if c.strategy == Greedy {
		return k
	}
	end := c.meter.Steps() + steps
	if slices.ContainsFunc(c.cuts, func(cuts []cut) bool { return len(cuts) > 1 }) {
		k = c.leastTotal(tolerance, steps/2)
	}
	// Only refine takes a table to another host whole. Trading shards is far quicker.
	if k != nil && slices.ContainsFunc(c.Tables, func(t Table) bool { return t.Placement != OnDevices || t.SameHost != "" }) {
		k = c.refine(refine.Even, k, k.cost, steps/6)
	}
	if k == nil {
		return nil
	}
	if model, err := c.model(k.choice, c.usage(k.choice)); err == nil {
		k.place(model, place.Even(model, k.assignment(model), max(end-c.meter.Steps(), steps/2), c.meter))
	}
	return k
}
