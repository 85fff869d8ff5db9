package place

import (
	"math"
	"slices"
)

func (m *Model) small() bool {
	const mostChoices, mostDevices = 48, 64
	return len(m.pieces)+len(m.groups) <= mostChoices && len(m.base) <= mostDevices
}

// Bound raises floor as far as the given steps can prove that every assignment
// costs more, or to infinity if none costs less than ceiling. It also returns
// the best assignment that it met, or nil.
func Bound(m *Model, floor, ceiling float64, steps int64, meter *Meter) (float64, *Assignment) {
	if floor = max(floor, m.LowerBound()); floor >= ceiling || m.Disprove() != nil {
		return math.Inf(1), nil
	}
	if !m.small() {
		return floor, nil
	}
	s := &search{bound: math.Ldexp(floor, m.scale()), bestCost: min(math.Ldexp(ceiling, m.scale()), noTarget)}
	s.meter, s.state = meter, &state{Model: m.rounded()}
	switch finished := s.exhaust(steps); {
	case !finished || s.reachedBound():
		return floor, s.best
	case s.best == nil:
		return math.Inf(1), nil
	}
	return max(floor, math.Ldexp(s.bestCost-grain(s.bestCost), -m.scale())), s.best
}

// exhaust tries every assignment of a small model that could beat the best so
// far, and reports whether it got through them all within the given steps.
func (s *search) exhaust(steps int64) bool {
	if !s.small() {
		return false
	}
	e := &exhaustive{search: s, plan: s.newAssignment(), end: s.meter.Steps() + steps, held: slices.Clone(s.base), lastTied: None}
	e.order = LargestFirst(len(s.pieces), func(p int) float64 { return s.pieces[p].Dot(s.unit) })
	e.rest, e.smallest = make([]Load, len(e.order)+1), make([]Load, len(e.order))
	for i, p := range slices.Backward(e.order) {
		piece := s.pieces[p]
		e.rest[i], e.smallest[i] = e.rest[i+1].Plus(piece.Load), piece.Load
		if i+1 < len(e.order) {
			next := e.smallest[i+1]
			e.smallest[i] = Load{min(piece.Cost, next.Cost), min(piece.HBM, next.HBM), min(piece.DDR, next.DDR)}
		}
		if piece.group != None {
			e.lastTied = max(e.lastTied, i)
		}
	}
	before := s.bestCost
	finished := e.placeGroup(0) || s.reachedBound()
	if s.bestCost < before {
		s.state = newState(s.Model, s.best)
	}
	s.lastChange = s.meter.Steps()
	return finished
}

// exhaustive is a depth-first search: hosts for the groups, then devices for
// the pieces. Its methods return false when the steps run out, or the bound is reached.
type exhaustive struct {
	*search
	plan           *Assignment
	end            int64
	held           []Load
	order          []int
	rest, smallest []Load // the sum and the least of the pieces from each place in order on
	lastTied       int    // the last place in order whose piece is tied to a host
}

func (e *exhaustive) spend() bool {
	return e.meter.Spend(int64(4*len(e.held))) && e.meter.Steps() < e.end
}

// left returns what a device can still take in a plan better than the best.
func (e *exhaustive) left(d int) Load {
	return e.Capacity[d].Plus(Load{Cost: e.bestCost - grain(e.bestCost)}).Minus(e.held[d])
}

func within(need, left Load) bool { return need.Cost <= left.Cost && need.FitsIn(left) }

// hopeful reports whether no device is over a limit, and those that can take
// another piece have room for all from place i on.
func (e *exhaustive) hopeful(i int) bool {
	var usable Load
	for d := range e.held {
		left := e.left(d)
		if !within(Load{}, left) {
			return false
		}
		if i < len(e.order) && within(e.smallest[i], left) {
			usable = usable.Plus(left)
		}
	}
	return within(e.rest[i], usable)
}

func (e *exhaustive) placeGroup(g int) bool {
	if g == len(e.groups) {
		return e.placePiece(0)
	}
	if !e.spend() {
		return false
	}
	if !e.hopeful(0) {
		return true
	}
	first, end := e.hostsFor(&e.groups[g])
	for h := first; h < end; h++ {
		if e.hasTwinHost(h) {
			continue
		}
		e.plan.host[g] = h
		addTo(e.onHost(e.held, h), e.groups[g].row)
		finished := e.placeGroup(g + 1)
		takeFrom(e.onHost(e.held, h), e.groups[g].row)
		if !finished {
			return false
		}
	}
	return true
}

func (e *exhaustive) placePiece(i int) bool {
	if !e.spend() {
		return false
	}
	if !e.hopeful(i) {
		return true
	}
	if i == len(e.order) {
		e.best, e.bestCost = e.plan.clone(), slices.MaxFunc(e.held, compareLoads).Cost
		return !e.reachedBound()
	}
	p := e.order[i]
	piece := e.pieces[p]
	first, end := 0, len(e.held)
	if piece.group != None {
		first = e.plan.host[piece.group] * e.PerHost
		end = first + e.PerHost
	}
	if i > 0 && e.pieces[e.order[i-1]].Load == piece.Load && e.pieces[e.order[i-1]].group == piece.group {
		first = e.plan.device[e.order[i-1]] // equal pieces go in order of device
	}
	for d := first; d < end; d++ {
		if !within(piece.Load, e.left(d)) || e.hasTwin(d, i) {
			continue
		}
		e.plan.device[p], e.held[d] = d, e.held[d].Plus(piece.Load)
		finished := e.placePiece(i + 1)
		e.held[d] = e.held[d].Minus(piece.Load)
		if !finished {
			return false
		}
	}
	return true
}

// hasTwin reports whether an earlier device would serve the pieces from place
// i on exactly as d does.
func (e *exhaustive) hasTwin(d, i int) bool {
	first := 0
	if i <= e.lastTied {
		first = d - d%e.PerHost
	}
	for twin := first; twin < d; twin++ {
		if e.held[twin] == e.held[d] && e.Capacity[twin] == e.Capacity[d] {
			return true
		}
	}
	return false
}

// hasTwinHost reports whether an earlier host would serve all that is still to
// be placed exactly as h does.
func (e *exhaustive) hasTwinHost(h int) bool {
	if e.lastTied != None || slices.ContainsFunc(e.groups, func(g group) bool { return g.pin != None }) {
		return false
	}
	for twin := range h {
		if slices.Equal(e.onHost(e.held, twin), e.onHost(e.held, h)) && slices.Equal(e.onHost(e.Capacity, twin), e.onHost(e.Capacity, h)) {
			return true
		}
	}
	return false
}
