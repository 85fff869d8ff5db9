package refine

import (
	"math"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

const (
	longestStride  = 0.02 // from the best cost to the next target, as a part of it
	shortestStride = 0.001
	patience       = 80 // tries for each device, after which a target is given up
)

// Lower lowers the highest cost towards a bound on it, for about the given
// steps. It returns the best layouts that fit in memory, or nil.
func Lower(p *Problem, start []Layout, bound float64, steps int64, meter *place.Meter) []Layout {
	s := newSearch(p, bound, steps, meter)
	s.setPrices(0.03, 0.05, 0.001)
	s.weigh(1)
	s.setTarget(bound)
	if s.start(start); meter.Err() != nil {
		return nil
	}
	best, stride := s.highestCost(), longestStride
	for best > bound*(1+1e-9) && s.running() {
		// A low price on total cost suits large shards, which must fit together,
		// and a high one small shards, which always do.
		s.setPrices(math.Ldexp(0.03, 2*s.random.Below(4)), 0.05, 0.001)
		s.setTarget(max(float64(best*(1-stride)), bound))
		meter.Spend(int64(4 * len(s.held)))
		for tries := patience * len(s.held); tries > 0 && len(s.over) > 0 && s.running(); tries-- {
			if s.relieve(); s.beats(best) {
				best = s.highestCost()
				s.keep()
			}
		}
		if len(s.over) == 0 {
			if cost := s.highestCost(); cost < best {
				best = cost
				s.keep()
			}
			stride = min(2*stride, longestStride)
			continue
		}
		// The search goes on from where it is: back at the best it would only stick again.
		if stride /= 4; stride < shortestStride {
			stride = longestStride
		}
		s.weigh(1)
	}
	if math.IsInf(best, 1) {
		return nil
	}
	return s.kept
}

// beats reports whether the state fits in memory and is cheaper than a cost,
// which is above the target.
func (s *search) beats(cost float64) bool {
	for _, d := range s.over {
		if s.held[d].Cost >= cost || !s.held[d].FitsIn(s.limit[d]) {
			return false
		}
	}
	s.meter.Spend(int64(len(s.held)))
	return true
}
