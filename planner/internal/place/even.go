package place

// Even trades shards between devices to make them equally full, for at most
// about the given steps. It keeps within memory and the highest cost of start.
func Even(m *Model, start *Assignment, steps int64, meter *Meter) *Assignment {
	r := m.rounded()
	e := evener{mover{state: newState(r, start), meter: meter, random: new(Random)}, r.unit()}
	e.setTarget(e.maxCost())
	devices := len(e.excess)
	end := meter.Steps() + steps
	for idle := 0; idle < 64*devices && meter.Spend(20) && meter.Steps() < end; idle++ {
		d, partner := e.random.Below(devices), e.random.Below(devices)
		if e.random.Below(4) == 0 {
			partner = d - d%e.PerHost + e.random.Below(e.PerHost)
		}
		if d != partner && e.trade(d, partner) {
			idle = 0
		}
	}
	return e.Assignment
}

type evener struct {
	mover
	unit Load
}

// trade makes the exchange that most lowers the sum of squares of the two
// devices' memory, each over its capacity, and reports whether any did.
func (e *evener) trade(d, partner int) bool {
	sameHost := d/e.PerHost == partner/e.PerHost
	e.give, e.get = e.bundles(e.give, d, sameHost), e.bundles(e.get, partner, sameHost)
	e.meter.Spend(int64(len(e.give)*len(e.get)/2 + 3*len(e.give) + 3*len(e.get)))
	ours, theirs := e.excess[d], e.excess[partner]
	now := e.squares(d, ours) + e.squares(partner, theirs)
	best, least := exchange{}, float64(now*realGain)
	for _, give := range e.give {
		for _, get := range e.get {
			if rise := get.Cost - give.Cost; ours.Cost+rise > 0 || theirs.Cost-rise > 0 {
				continue
			}
			change := get.Minus(give.Load)
			here, there := ours.Plus(change), theirs.Minus(change)
			if after := e.squares(d, here) + e.squares(partner, there); after < least && here.FitsIn(Load{}) && there.FitsIn(Load{}) {
				best, least = exchange{now - after, partner, give, get}, after
			}
			e.meter.Spend(2)
		}
	}
	if best.gain == 0 {
		return false
	}
	e.moveBundle(best.give, partner)
	e.moveBundle(best.get, d)
	return true
}

func (e *evener) squares(d int, excess Load) float64 {
	capacity := e.Capacity[d]
	held := excess.Plus(capacity)
	return held.HBM*held.HBM*e.unit.HBM/max(capacity.HBM, 1) + held.DDR*held.DDR*e.unit.DDR/max(capacity.DDR, 1)
}
