package place

import "math"

// Result is an assignment, or the reason why there is none.
type Result struct {
	Assignment *Assignment
	Optimal    bool // no assignment is better
	Shortage   *Shortage
}

// Search returns the best assignment it finds within about the given steps.
// It is never worse than Greedy's, or than start, which may be nil.
func Search(m *Model, start *Assignment, steps int64, meter *Meter) Result {
	if short := m.Disprove(); short != nil {
		return Result{Shortage: short}
	}
	before := meter.Steps()
	if start == nil {
		start = Greedy(m, meter).Assignment
	}
	s := newSearch(m, start, steps, meter)
	// In a huge, tight model the first placements take much of the time allowed.
	if spent := meter.Steps() - before; spent > steps/4 {
		s.budget = max(steps-spent, steps/4)
	}
	s.run(s.budget / 256)
	exhausted := !s.reachedBound() && s.exhaust(s.budget/16)
	if !exhausted {
		s.run(s.budget)
	}
	if s.best == nil {
		short := m.overflowShortage(s.closest)
		if short.Proved = exhausted; exhausted {
			short.Reason = "every placement overfills a device; " + short.Reason
		}
		return Result{Shortage: short}
	}
	if start != nil && m.MaxCost(start) < m.MaxCost(s.best) {
		s.best = start // they differ by rounding alone
	}
	return Result{Assignment: s.best, Optimal: exhausted || s.reachedBound()}
}

const (
	longestStride  = 0.25 // of the gap to the bound
	shortestStride = 1.0 / (1 << 16)
	growth         = 1.3   // of a weight, when its limit stays broken
	fading         = 0.9   // of all weights, after two raises a device
	nearBound      = 1.002 // within this, an eighth of the steps is enough
)

// search lowers a target for the highest cost and repairs the assignment until
// it meets it. A device that no move relieves has the weights of its broken
// limits raised, until pushing the trouble elsewhere pays.
type search struct {
	mover
	began, budget int64
	patience      int64 // the steps after which a target is given up
	unit          Load
	bound         float64
	best          *Assignment // nil until one fits
	bestCost      float64
	closest       *Assignment // the least overfull, while none fits
	closestBytes  float64
	stride        float64 // the part of the gap to the bound that the next target closes
	lastChange    int64   // the step at which the target was set
	raises        int
}

func newSearch(m *Model, start *Assignment, steps int64, meter *Meter) *search {
	r := m.rounded()
	s := &search{budget: steps, unit: r.unit(), bound: r.LowerBound(), bestCost: noTarget, stride: longestStride}
	s.meter, s.random = meter, new(Random)
	s.patience = min(steps/12, 20_000*int64(len(m.pieces)+len(m.groups)))
	if start != nil {
		s.state = newState(r, start)
		s.record()
	}
	if !s.reachedBound() {
		balanced := newState(r, r.balancedStart(meter))
		if start == nil || balanced.overflow.Bytes() == 0 && balanced.maxCost() < s.bestCost {
			s.state = balanced
		}
	}
	s.closest, s.closestBytes = s.clone(), s.overflow.Bytes()
	s.began, s.lastChange = meter.Steps(), meter.Steps()
	return s
}

// noTarget is above the sum of all rounded costs.
const noTarget = 1 << 52

// grain is the least difference between two costs that rounding cannot explain.
func grain(cost float64) float64 { return math.Floor(cost/(1<<32)) + 1 }

func (s *search) reachedBound() bool {
	return s.best != nil && s.bestCost-grain(s.bestCost) < s.bound
}

// goodEnough reports whether more steps would gain too little to be worth the wait.
func (s *search) goodEnough() bool {
	steps := s.meter.Steps() - s.began
	return s.reachedBound() ||
		s.bestCost <= s.bound*nearBound && steps >= s.budget/8 ||
		s.bestCost <= s.bound*(1+1e-6) && steps >= 10e6
}

// run works until the search has taken the given number of steps in all.
func (s *search) run(steps int64) {
	for s.meter.Spend(1) && !s.goodEnough() {
		switch {
		case len(s.over) == 0:
			s.record()
			s.stride = min(2*s.stride, longestStride)
			s.aim()
		case s.meter.Steps()-s.began >= steps:
			s.record()
			return
		case s.meter.Steps()-s.lastChange > s.patience:
			s.record()
			s.stride = max(s.stride/4, shortestStride)
			s.shake()
			s.aim()
		default:
			if d := s.over[s.random.Below(len(s.over))]; !s.relieve(d) && !s.relieveHost(d) {
				s.raise(d)
			}
		}
	}
}

// record keeps the current assignment if it fits and is the best so far.
func (s *search) record() {
	s.meter.Spend(int64(len(s.excess)))
	if cost := s.maxCost(); s.overflow.Bytes() == 0 && cost < s.bestCost {
		s.best, s.bestCost = s.clone(), cost
		s.meter.Spend(int64(len(s.device) / 4))
	}
}

// aim sets the next target.
func (s *search) aim() {
	s.lastChange = s.meter.Steps()
	if s.best != nil {
		s.setTarget(s.bestCost - max(grain(s.bestCost), math.Floor((s.bestCost-s.bound)*s.stride)))
		s.meter.Spend(int64(4 * len(s.excess)))
	}
}

// raise makes the broken limits of a device weigh more. Now and then all
// weights fade, so that old trouble is forgotten.
func (s *search) raise(d int) {
	if s.best == nil && s.overflow.Bytes() < s.closestBytes {
		s.closest, s.closestBytes = s.clone(), s.overflow.Bytes()
		s.meter.Spend(int64(len(s.device) / 4))
	}
	raised := func(weight, excess, unit float64) float64 {
		if excess > 0 {
			return min(float64(weight*growth), float64(unit*(1<<40)))
		}
		return weight
	}
	w, e := s.weight[d], s.excess[d]
	s.weight[d] = Load{raised(w.Cost, e.Cost, s.unit.Cost), raised(w.HBM, e.HBM, s.unit.HBM), raised(w.DDR, e.DDR, s.unit.DDR)}
	if s.raises++; s.raises%(2*len(s.weight)) == 0 {
		for d, w := range s.weight {
			s.weight[d] = w.Times(fading).Max(s.unit)
		}
	}
}

// shake leaves a dead end by forcing a group onto another host, a move that
// seldom pays at once.
func (s *search) shake() {
	for d := range s.weight {
		s.weight[d] = s.unit
	}
	if len(s.groups) == 0 {
		return
	}
	if g := s.random.Below(len(s.groups)); s.groups[g].pin == None {
		g, to, other := s.pickGroupMove(s.host[g])
		s.weighGroupMove(g, to, other)
		s.applyGroupMove(g, to, other)
	}
}
