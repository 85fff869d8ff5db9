package refine

import (
	"math"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

// Search is the form of Lower, LeastTotal and Even. The cost is the bound of the
// first, and the limit of the others.
type Search func(p *Problem, start []Layout, cost float64, steps int64, meter *place.Meter) []Layout

// growth is that of a weight, each time that its limit stays broken.
const growth = 1.1

// search repairs and improves a state, a few tables at a time.
type search struct {
	inserter
	end       int64 // the step at which to stop
	repairing bool  // a change must gain more than the fees that it saves
	frozen    int   // a table that must stay as it is, or none

	picked []int
	before []Layout // of the tables picked
}

func newSearch(p *Problem, typicalCost float64, steps int64, meter *place.Meter) *search {
	s := &search{frozen: none, end: meter.Steps() + steps}
	s.state, s.meter = newState(p, max(typicalCost, 1e-100)), meter
	s.random.Seed(uint64(meter.Steps()))
	return s
}

func (s *search) running() bool { return s.meter.Spend(1) && s.meter.Steps() < s.end }

// start takes over the given layouts. It inserts the tables that have none,
// those with a home first, and then the largest.
func (s *search) start(layouts []Layout) {
	var unplaced []int
	for t, layout := range layouts {
		if s.layouts[t].set(layout); len(layout.Devices) == 0 {
			unplaced = append(unplaced, t)
			continue
		}
		s.put(t)
		s.accept(t, nil)
		s.meter.Spend(int64(40 + 10*len(layout.Devices)))
	}
	order := place.LargestFirst(len(unplaced), func(i int) float64 {
		t := unplaced[i]
		if len(s.Tables[t].Homes) == 0 {
			return -1 / s.size(t)
		}
		return s.size(t)
	})
	for _, i := range order {
		if s.meter.Err() != nil {
			return
		}
		t := unplaced[i]
		s.keepCuts = s.Tables[t].Settled
		s.insert(t, math.Inf(1))
		s.accept(t, nil)
	}
	s.keepCuts = false
	s.keep()
}

// reinsert takes the picked tables out and inserts them in turn. It undoes that
// unless the objective falls by more than gain.
func (s *search) reinsert(gain float64) bool {
	for len(s.before) < len(s.picked) {
		s.before = append(s.before, Layout{})
	}
	loss, paid, freed := s.loss, s.paid, 0.0
	s.vacated = s.vacated[:0]
	for i, t := range s.picked {
		s.before[i].set(s.layouts[t])
		s.vacated = append(s.vacated, s.layouts[t].Devices...)
		freed += s.take(t)
	}
	s.meter.Spend(int64(60*len(s.picked) + 14*len(s.vacated)))
	left, inserted := float64(freed*(1-1e-12))-gain, 0 // rounding must not pass for a gain
	for ; inserted < len(s.picked); inserted++ {
		added, ok := s.insert(s.picked[inserted], left)
		if !ok {
			break
		}
		left -= added
	}
	if inserted < len(s.picked) || s.repairing && paid-s.paid > left {
		s.undo(inserted)
		s.loss = loss
		return false
	}
	for i, t := range s.picked {
		s.accept(t, s.before[i].Devices)
	}
	return len(s.picked) > 0
}

// undo returns the picked tables, of which some are inserted, to where they were.
func (s *search) undo(inserted int) {
	for _, t := range s.picked[:inserted] {
		s.take(t)
	}
	for i, t := range s.picked {
		s.layouts[t].set(s.before[i])
		s.put(t)
	}
}

// weigh gives every limit the same weight.
func (s *search) weigh(weight float64) {
	s.setWeights(weight)
	s.meter.Spend(int64(len(s.held)))
}

// relieve tries once to help a device that is over a limit. If that fails, the
// device's broken limits weigh more from then on, until pushing the trouble
// elsewhere pays.
func (s *search) relieve() {
	d := s.over[s.random.Below(len(s.over))]
	if s.pickAround(s.tableOn(d)); s.reinsert(0) {
		return
	}
	raised := func(weight, excess float64) float64 {
		if excess > 0 {
			return min(float64(weight*growth), forbidding)
		}
		return weight
	}
	w, e := s.weight[d], s.excess(d)
	s.weight[d] = place.Load{Cost: raised(w.Cost, e.Cost), HBM: raised(w.HBM, e.HBM), DDR: raised(w.DDR, e.DDR)}
}
