package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/planner/internal/refine"
)

// explore searches among more choices of cuts than can be tried. It gathers
// starts from the proposals and from branching on the large tables, and then
// works on fewer and fewer of them for longer and longer.
func (c *chooser) explore() {
	brief := c.steps / 400
	var starts []*candidate
	add := func(k *candidate) {
		if k != nil && k.devices != nil {
			starts = append(starts, k)
		}
	}
	for choice := range c.proposals() {
		if c.reachedBound() || c.meter.Err() != nil {
			return
		}
		add(c.try(&candidate{choice: choice}, brief))
	}
	if c.strategy == Greedy || c.best == nil && c.closest == nil {
		return
	}
	add(c.polish(c.steps / 16))
	if c.mayGain(0.002) {
		add(c.lower(&candidate{choice: cmp.Or(c.best, c.closest).choice}, c.bound, 4*brief))
		for k := range c.branch(c.steps / 4) {
			add(c.lower(k, k.bound, brief))
		}
	}
	if c.best == nil && !math.IsInf(c.bound, 1) {
		add(c.lower(&candidate{choice: c.closest.choice}, c.bound, c.steps/4))
	}
	share := max(c.steps-c.meter.Steps(), c.steps/2) / 8
	counts := []int{16, 6, 2, 1}
	if c.mayGain(0.08) { // devices hold few shards each, so searches end far apart
		counts = []int{16, 16, 8, 8, 4, 4, 2, 1}
	}
	for _, count := range counts {
		// A search is of no use unless it can come to each table several times.
		count = min(count, 1+int(share/10_000)/len(c.Tables))
		slices.SortStableFunc(starts, func(a, b *candidate) int { return cmp.Compare(a.cost, b.cost) })
		round := slices.CompactFunc(starts, func(a, b *candidate) bool { return a.cost == b.cost })
		round, starts = round[:min(count, len(round))], nil
		for _, k := range round {
			if steps := share / int64(len(round)); c.mayGain(0.01) {
				k = cmp.Or(c.lower(k, c.bound, steps), k)
				add(k)
				add(c.try(k, steps/4))
			}
		}
	}
	// Cheaper cuts may need a higher cost for a while, until all is placed anew.
	for _, slack := range []float64{0.1, 0.03, 0.01} {
		if c.best != nil && c.mayGain(0.002) {
			if k := c.refine(refine.LeastTotal, c.best, float64(c.best.cost*(1+slack)), share/2); k != nil {
				c.try(k, share/4)
			}
		}
	}
	c.polish(share)
}

// mayGain reports whether a plan could still be cheaper by more than a fraction.
func (c *chooser) mayGain(fraction float64) bool {
	return c.meter.Err() == nil && c.bestCost() > c.bound*(1+fraction)
}
