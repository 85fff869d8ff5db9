package refine

import (
	"math"
	"slices"
)

const aboveAllFees = 1 << 60

// repair brings all devices within their limits. It doubles the weight of the
// limits in stages, so the moves that give most relief for their fee pay first.
func (s *search) repair() bool {
	s.repairing = true
	end, steps := s.end, s.end-s.meter.Steps()
	s.end += 2 * steps // an unfinished repair is worth nothing
	stage, caution := steps/100, math.Ldexp(0.04, -s.random.Below(3))
	for weight := 1.0; len(s.over) > 0 && s.running(); weight = min(2*weight, aboveAllFees) {
		// Cheap moves often raise the total cost. Its price climbs as the room for
		// it runs out, or they would leave none for the moves that must follow.
		reprice := func() {
			room := 1 - s.totalCost/float64(len(s.held))/s.limit[0].Cost
			s.price = weight * s.unit.Cost * caution / max(room, 0.002)
		}
		s.weigh(weight)
		first := s.random.Below(len(s.Tables))
		for n := 0; n < len(s.Tables) && len(s.over) > 0 && s.running(); n++ {
			t := (first + n) % len(s.Tables)
			if reprice(); s.mayPayToMove(t) {
				s.pickOnly(t)
				s.reinsert(0)
			}
		}
		tries, until := 20*len(s.over), s.meter.Steps()+stage
		if weight == aboveAllFees {
			tries, until = patience*len(s.held), s.end
		}
		for ; tries > 0 && len(s.over) > 0 && s.running() && s.meter.Steps() < until; tries-- {
			reprice()
			s.relieve()
		}
	}
	s.repairing, s.price, s.end = false, 0, max(end, s.meter.Steps()+steps/4)
	return len(s.over) == 0 && s.meter.Err() == nil
}

// mayPayToMove judges a table by one shard: one on a device over a limit, if any.
func (s *search) mayPayToMove(t int) bool {
	layout := &s.layouts[t]
	s.meter.Spend(int64(20 + len(layout.Devices)/4))
	i := max(slices.IndexFunc(layout.Devices, func(d int) bool { return s.overAt[d] != none }), 0)
	d, load, stranger := layout.Devices[i], s.load(s.Tables[t].Cuts[layout.Cut], i), len(s.held)
	relief := s.penalty(d, s.held[d].Minus(load), load) + float64(s.price*(load.Cost-s.Tables[t].leastCost()/float64(len(layout.Devices))))
	return relief > 0 && 2*relief >= s.fee(t, layout.Cut, i, stranger)-s.fee(t, layout.Cut, i, d)
}

func (t *Table) leastCost() float64 {
	least := math.Inf(1)
	for _, cut := range t.Cuts {
		least = min(least, cut.Total.Cost)
	}
	return least
}
