package place

import "slices"

// state is an assignment under repair. Each device has a limit on each
// resource: its memory, and the target for cost. The penalty of a state is the
// weighted sum of everything over a limit.
type state struct {
	*Model
	*Assignment
	target   float64
	excess   []Load  // for each device, what it holds less its limits
	weight   []Load  // for each device, what a unit of excess costs
	onDevice [][]int // pieces
	inHost   [][]int // groups that may move
	slot     []int   // each piece's place in onDevice
	over     []int   // the devices that are over a limit
	overAt   []int   // each device's place in over, or None
	overflow Load    // the sum of all excess above zero
}

func newState(m *Model, a *Assignment) *state {
	n := len(m.Capacity)
	s := &state{
		Model: m, Assignment: a.clone(), target: noTarget,
		excess: make([]Load, n), weight: slices.Repeat([]Load{m.unit()}, n),
		onDevice: make([][]int, n), inHost: make([][]int, m.Hosts),
		slot: make([]int, len(m.pieces)), overAt: slices.Repeat([]int{None}, n),
	}
	for d := range n {
		s.add(d, m.base[d].Minus(m.Capacity[d]).Minus(Load{Cost: noTarget}))
	}
	for p, d := range a.device {
		s.putPiece(p, d)
	}
	for g, h := range a.host {
		if m.groups[g].pin == None {
			s.putGroup(g, h)
		}
	}
	return s
}

// add changes what a device holds.
func (s *state) add(d int, load Load) {
	before := s.excess[d].Surplus()
	s.excess[d] = s.excess[d].Plus(load)
	after := s.excess[d].Surplus()
	s.overflow = s.overflow.Minus(before).Plus(after)
	switch at := s.overAt[d]; {
	case after != Load{} && at == None:
		s.overAt[d] = len(s.over)
		s.over = append(s.over, d)
	case after == Load{} && at != None:
		last := s.over[len(s.over)-1]
		s.over[at], s.overAt[last] = last, at
		s.over, s.overAt[d] = s.over[:len(s.over)-1], None
	}
}

func (s *state) setTarget(target float64) {
	for d := range s.excess {
		s.add(d, Load{Cost: s.target - target})
	}
	s.target = target
}

func (s *state) maxCost() float64 {
	return s.target + slices.MaxFunc(s.excess, compareLoads).Cost
}

func (s *state) putPiece(p, d int) {
	s.device[p], s.slot[p] = d, len(s.onDevice[d])
	s.onDevice[d] = append(s.onDevice[d], p)
	s.add(d, s.pieces[p].Load)
}

func (s *state) movePiece(p, to int) {
	from := s.device[p]
	held := s.onDevice[from]
	last := held[len(held)-1]
	held[s.slot[p]], s.slot[last] = last, s.slot[p]
	s.onDevice[from] = held[:len(held)-1]
	s.add(from, Load{}.Minus(s.pieces[p].Load))
	s.putPiece(p, to)
}

func (s *state) putGroup(g, h int) {
	s.host[g] = h
	s.inHost[h] = append(s.inHost[h], g)
	for local, load := range s.groups[g].row {
		s.add(h*s.PerHost+local, load)
	}
}

// moveGroup moves a group, and its pieces to the given devices of the new host.
func (s *state) moveGroup(g, to int, devices []int) {
	from := s.host[g]
	at := slices.Index(s.inHost[from], g)
	s.inHost[from] = slices.Delete(s.inHost[from], at, at+1)
	for local, load := range s.groups[g].row {
		s.add(from*s.PerHost+local, Load{}.Minus(load))
	}
	s.putGroup(g, to)
	for i, p := range s.groups[g].pieces {
		s.movePiece(p, devices[i])
	}
}

func penalty(excess, weight Load) float64 { return excess.Surplus().Dot(weight) }
