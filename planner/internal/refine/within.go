package refine

import (
	"math"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

// slight is a price that only breaks the ties of a price of one.
const slight = 1e-6

// LeastTotal lowers the total cost of layouts that fit, while no device's cost
// rises above limit. It returns nil only if the meter has stopped.
func LeastTotal(p *Problem, start []Layout, limit float64, steps int64, meter *place.Meter) []Layout {
	return within(p, start, limit, steps, meter, func(s *search) {
		s.setPrices(1, 0, slight*slight)
		s.improve(slight)
	})
}

// Even is like LeastTotal, but keeps the cuts and makes devices equally full.
func Even(p *Problem, start []Layout, limit float64, steps int64, meter *place.Meter) []Layout {
	return within(p, start, limit, steps, meter, func(s *search) {
		s.keepCuts = true
		s.setPrices(0, 0, 1)
		s.descendAll()
		s.keep()
	})
}

func within(p *Problem, start []Layout, limit float64, steps int64, meter *place.Meter, work func(*search)) []Layout {
	s := newSearch(p, limit, steps, meter)
	if s.start(start); meter.Err() != nil {
		return nil
	}
	s.setTarget(max(limit, s.highestCost()))
	work(s)
	return s.kept
}

// LeastFees returns the layouts of least fees that it finds within the memory
// and a limit on each device's cost, or nil. Fees are whole numbers, and lower
// costs break their ties. It stops early at a floor that the fees cannot be below.
func LeastFees(p *Problem, start []Layout, fees Fee, floor, limit, typicalCost float64, steps int64, meter *place.Meter) []Layout {
	s := newSearch(p, typicalCost, steps, meter)
	s.fees = fees
	s.setPrices(0, 0.01, 0.0001)
	s.setTarget(limit)
	s.weigh(slight)
	if s.start(start); !s.repair() {
		return nil
	}
	if s.paid <= floor {
		s.end = min(s.end, meter.Steps()+steps/16)
	}
	s.improve(0.5)
	return s.kept
}

// descendAll gives a few tables more rounds than many, since one says little.
func (s *search) descendAll() {
	s.descend(place.LargestFirst(len(s.Tables), s.size), 2+2000/max(len(s.Tables), 1))
}

// descend reinserts some tables, alone and with others, within the limits and
// until the given number of rounds in a row have gained nothing.
func (s *search) descend(tables []int, rounds int) {
	s.weigh(forbidding)
	for idle := 0; idle < rounds; idle++ {
		for _, t := range tables {
			if !s.running() {
				return
			}
			s.pickOnly(t)
			gained := s.reinsert(0)
			if s.pickAround(t); s.reinsert(0) || gained {
				idle = 0
			}
		}
	}
}

// improve lowers the objective of a state within its limits. Where no small
// change does, it gives one table the layout that would be best without limits,
// has the others make way, and keeps the result if it is better. A gain below
// worthwhile is not worth that.
func (s *search) improve(worthwhile float64) {
	end := s.end
	s.end -= (end - s.meter.Steps()) / 2
	s.descendAll()
	s.keep()
	s.end = end
	for idle := 0; idle < 200*len(s.Tables) && s.running(); idle++ {
		t := s.dearTable()
		s.weigh(0)
		if s.pickOnly(t); !s.reinsert(worthwhile) {
			continue
		}
		if s.makeWay(t) {
			s.descend(s.changed, 2)
		}
		if len(s.over) > 0 || s.loss >= 0 {
			s.rollBack()
			continue
		}
		if s.loss < -worthwhile {
			idle = 0
		}
		s.keep()
	}
}

// dearTable draws a table, favouring those that pay more than they might.
func (s *search) dearTable() (dearest int) {
	most := -1.0
	for range 1 << s.random.Below(6) {
		t := s.random.Below(len(s.Tables))
		table, layout := &s.Tables[t], &s.layouts[t]
		paid := float64(s.price * (table.Cuts[layout.Cut].Total.Cost - table.leastCost()))
		for i, d := range layout.Devices {
			paid += s.fee(t, layout.Cut, i, d)
		}
		if s.meter.Spend(int64(len(table.Cuts) + 3*len(layout.Devices))); paid > most {
			dearest, most = t, paid
		}
	}
	return dearest
}

// makeWay brings all devices within their limits without moving table t, and
// gives up when that takes long or loses much more than t has gained.
func (s *search) makeWay(t int) bool {
	gain := -s.loss
	s.frozen = t
	s.weigh(math.Ldexp(gain, s.random.Below(8)-3))
	for tries := 20 << s.random.Below(6); tries > 0 && len(s.over) > 0 && s.loss < gain && s.running(); tries-- {
		s.relieve()
	}
	s.frozen = none
	return len(s.over) == 0
}
