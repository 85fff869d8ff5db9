package place

import (
	"cmp"
	"math"
	"slices"
)

// LowerBound returns a cost that no plan's dearest device is below.
func (m *Model) LowerBound() float64 {
	room := m.room()
	devices := newBins(len(room), func(d int) (float64, Load) { return m.base[d].Cost, room[d] })
	floor := m.base[devices.lightest(anyRoom, nil)].Cost

	bound := (sum(m.base).Cost + m.demand().Cost) / float64(len(room))
	for _, load := range m.base {
		bound = max(bound, load.Cost)
	}
	for _, p := range m.pieces {
		if d := devices.lightest(p.Load, nil); d != None {
			bound = max(bound, m.base[d].Cost+p.Cost)
		}
	}
	crowded, _ := crowd(m.unfixed(), len(room), Load{Cost: 1})
	bound = max(bound, floor+crowded)

	var rowFloors []float64 // what each group adds to every device of its host
	for i := range m.groups {
		g := &m.groups[i]
		lightest, dearest := 0.0, 0.0
		if g.row != nil {
			lightest, dearest = slices.MinFunc(g.row, compareLoads).Cost, slices.MaxFunc(g.row, compareLoads).Cost
		}
		rowFloors = append(rowFloors, lightest)
		crowded, _ := crowd(m.piecesOf(g), m.PerHost, Load{Cost: 1})
		bound = max(bound, floor+max(dearest, lightest+crowded, m.total(g).Cost/float64(m.PerHost)))
	}
	slices.Sort(rowFloors)
	slices.Reverse(rowFloors)
	crowded, _ = pigeonhole(rowFloors, m.Hosts)
	return max(bound, floor+crowded)
}

// demand returns the sum of everything that is not fixed.
func (m *Model) demand() (total Load) {
	for _, p := range m.pieces {
		total = total.Plus(p.Load)
	}
	for _, g := range m.groups {
		total = total.Plus(sum(g.row))
	}
	return total
}

// unfixed lists all that is still to be placed, a row as one piece a device.
func (m *Model) unfixed() []piece {
	pieces := slices.Clone(m.pieces)
	for i, g := range m.groups {
		for _, load := range g.row {
			pieces = append(pieces, piece{load, g.table, i})
		}
	}
	return pieces
}

func (m *Model) piecesOf(g *group) []piece {
	pieces := make([]piece, len(g.pieces))
	for i, p := range g.pieces {
		pieces[i] = m.pieces[p]
	}
	return pieces
}

// crowd returns how much of one resource the fullest of some devices must take
// from these pieces, and the table of the smallest piece that the argument counts.
func crowd(pieces []piece, devices int, kind Load) (need float64, table int) {
	sizes := make([]float64, len(pieces))
	for i, p := range pieces {
		sizes[i] = p.Dot(kind)
	}
	slices.Sort(sizes)
	slices.Reverse(sizes)
	need, last := pigeonhole(sizes, devices)
	if last == None {
		return 0, None
	}
	return need, pieces[slices.IndexFunc(pieces, func(p piece) bool { return p.Dot(kind) == sizes[last] })].table
}

// pigeonhole takes sizes in falling order. Of the largest k*holes+1, some hole
// gets k+1, and so at least the sum of the smallest k+1 of them. It returns the
// best such sum and the index of the last size in it.
func pigeonhole(sizes []float64, holes int) (need float64, last int) {
	const deepest = 64 // beyond this the mean says as much
	last = None
	for k := 0; k < deepest && k*holes < len(sizes); k++ {
		total := 0.0
		for _, size := range sizes[k*holes-k : k*holes+1] {
			total += size
		}
		if total > need {
			need, last = total, k*holes
		}
	}
	return need, last
}

// rounded returns the model that searches work on. Its costs are whole numbers
// that sum to less than 2^52, so moving a piece and back leaves no trace, and
// rows that have no choice of host are part of its base.
func (m *Model) rounded() *Model {
	scale := m.scale()
	round := func(loads []Load) []Load {
		loads = slices.Clone(loads)
		for i := range loads {
			loads[i].Cost = math.Floor(math.Ldexp(loads[i].Cost, scale))
		}
		return loads
	}
	r := *m
	r.base, r.pieces, r.groups = round(m.base), slices.Clone(m.pieces), slices.Clone(m.groups)
	for i := range r.pieces {
		r.pieces[i].Cost = math.Floor(math.Ldexp(r.pieces[i].Cost, scale))
	}
	for i := range r.groups {
		g := &r.groups[i]
		if g.row = round(g.row); m.Hosts == 1 {
			g.pin = 0
		}
		if g.pin != None {
			addTo(r.onHost(r.base, g.pin), g.row)
			g.row = nil
		}
	}
	return &r
}

// scale returns the power of two by which rounded multiplies costs.
func (m *Model) scale() int {
	_, exponent := math.Frexp(sum(m.base).Cost + m.demand().Cost)
	return 51 - exponent
}

// unit returns weights under which each resource of a typical device counts as one.
func (m *Model) unit() Load {
	n := float64(len(m.Capacity))
	cost, capacity := sum(m.base).Cost+m.demand().Cost, sum(m.Capacity)
	return Load{n / max(cost, 1), n / max(capacity.HBM, 1), n / max(capacity.DDR, 1)}
}

// LargestFirst returns the numbers below n by falling size, ties in order.
func LargestFirst(n int, size func(i int) float64) []int {
	sizes := make([]float64, n)
	for i := range sizes {
		sizes[i] = size(i)
	}
	order := indices(n)
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), a-b) })
	return order
}
