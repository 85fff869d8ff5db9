package place

import (
	"math"
	"slices"
)

// realGain keeps rounding errors from passing for gains, and so moves from cycling.
const realGain = 1 - 1e-9

// bundle is up to two pieces that change devices together.
type bundle struct {
	Load
	first, second int
}

// exchange trades a bundle of one device for a bundle of another.
type exchange struct {
	gain      float64
	partner   int
	give, get bundle
}

// mover finds moves that lower a state's penalty.
type mover struct {
	*state
	meter  *Meter
	random *Random
	// Scratch space, to keep allocation out of the search.
	give, get []bundle
	trial     []Load
	landing   [2][]int
}

// How much of the neighbourhood one move looks at.
const (
	mostSingles = 12 // pieces of a device, taken alone
	mostPairs   = 16 // pairs of them
	partners    = 12 // other devices
	hostTries   = 2  // moves of a group
	landings    = 64 // devices for each piece of that group
)

// bundles lists the empty bundle and a sample of a device's pieces, alone and
// in pairs. Pieces tied to the host are left out unless they would stay on it.
func (m *mover) bundles(dst []bundle, d int, sameHost bool) []bundle {
	dst = append(dst[:0], bundle{first: None, second: None})
	held := m.onDevice[d]
	sample := len(held) > mostSingles
	for i := range min(len(held), mostSingles) {
		if sample {
			i = m.random.Below(len(held))
		}
		if p := held[i]; sameHost || m.pieces[p].group == None {
			dst = append(dst, bundle{m.pieces[p].Load, p, None})
		}
	}
	n := len(dst) - 1
	pair := func(i, j int) {
		if a, b := &dst[i], &dst[j]; a.first != b.first {
			dst = append(dst, bundle{a.Plus(b.Load), a.first, b.first})
		}
	}
	if n*(n-1)/2 > mostPairs {
		for range mostPairs {
			pair(1+m.random.Below(n), 1+m.random.Below(n))
		}
		return dst
	}
	for i := 1; i < n; i++ {
		for j := i + 1; j <= n; j++ {
			pair(i, j)
		}
	}
	return dst
}

// relieve makes the best exchange between device d and a few others, and
// reports whether any lowered the penalty.
func (m *mover) relieve(d int) bool {
	first, count := 0, len(m.excess)
	sameHost := m.Hosts == 1 || m.PerHost > 1 && m.random.Below(3) == 0 && m.mayHoldTiedPiece(d)
	if sameHost {
		first, count = d-d%m.PerHost, m.PerHost
	}
	m.give = m.bundles(m.give, d, sameHost)
	m.meter.Spend(20)
	if len(m.give) == 1 {
		return false
	}
	var best exchange
	start := m.random.Below(count)
	for i := range min(count, partners) {
		partner := first + (start+i)%count
		if count > partners {
			partner = first + m.random.Below(count)
		}
		if partner != d {
			m.get = m.bundles(m.get, partner, sameHost)
			m.weigh(&best, d, partner)
		}
	}
	if best.gain == 0 {
		return false
	}
	m.moveBundle(best.give, best.partner)
	m.moveBundle(best.get, d)
	return true
}

func (m *mover) moveBundle(b bundle, to int) {
	for _, p := range [...]int{b.first, b.second} {
		if p != None {
			m.movePiece(p, to)
		}
	}
}

// mayHoldTiedPiece does not look through a long list.
func (m *mover) mayHoldTiedPiece(d int) bool {
	held := m.onDevice[d]
	return len(held) > 4*mostSingles || slices.ContainsFunc(held, func(p int) bool { return m.pieces[p].group != None })
}

// weigh tries each bundle of m.give against each of m.get. Nearly all the
// time of a search is spent here.
func (m *mover) weigh(best *exchange, d, partner int) {
	ours, theirs := m.weight[d], m.weight[partner]
	now := penalty(m.excess[d], ours) + penalty(m.excess[partner], theirs)
	toBeat := now - best.gain
	get := m.get
	steps := 10 + 3*len(get)
	for i := 1; i < len(m.give); i++ {
		here, there := m.excess[d].Minus(m.give[i].Load), m.excess[partner].Plus(m.give[i].Load)
		if penalty(here, ours) >= toBeat {
			continue
		}
		steps += len(get)
		for j := range get {
			back := &get[j].Load
			after := float64(positive(here.Cost+back.Cost)*ours.Cost) + float64(positive(there.Cost-back.Cost)*theirs.Cost) +
				(float64(positive(here.HBM+back.HBM)*ours.HBM) + float64(positive(there.HBM-back.HBM)*theirs.HBM))
			if after >= toBeat {
				continue
			}
			after += float64(positive(here.DDR+back.DDR)*ours.DDR) + float64(positive(there.DDR-back.DDR)*theirs.DDR)
			if after < toBeat && after < float64(now*realGain) {
				toBeat = after
				*best = exchange{now - after, partner, m.give[i], get[j]}
			}
		}
	}
	m.meter.Spend(int64(steps))
}

// relieveHost tries to move a group off the host of device d, alone or in
// exchange for another, and reports whether that lowered the penalty.
func (m *mover) relieveHost(d int) bool {
	from := d / m.PerHost
	if len(m.inHost[from]) == 0 {
		return false
	}
	for range hostTries {
		g, to, other := m.pickGroupMove(from)
		if m.weighGroupMove(g, to, other) > 0 {
			m.applyGroupMove(g, to, other)
			return true
		}
	}
	return false
}

// pickGroupMove draws a group of a host, another host, and a group to come
// back from there, which may be None.
func (m *mover) pickGroupMove(from int) (g, to, other int) {
	g = m.inHost[from][m.random.Below(len(m.inHost[from]))]
	to = (from + 1 + m.random.Below(m.Hosts-1)) % m.Hosts
	if i := m.random.Below(len(m.inHost[to]) + 1); i < len(m.inHost[to]) {
		return g, to, m.inHost[to][i]
	}
	return g, to, None
}

// weighGroupMove returns the gain of a move, and leaves the devices that the
// pieces of the two groups would take in m.landing.
func (m *mover) weighGroupMove(g, to, other int) float64 {
	hosts, leaving := [2]int{m.host[g], to}, [2]int{g, other}
	var before, after float64
	for side, h := range hosts {
		m.trial = append(m.trial[:0], m.onHost(m.excess, h)...)
		excess, weight := m.trial, m.onHost(m.weight, h)
		before += hostPenalty(excess, weight)
		if out := leaving[side]; out != None {
			takeFrom(excess, m.groups[out].row)
			for _, p := range m.groups[out].pieces {
				local := m.device[p] - h*m.PerHost
				excess[local] = excess[local].Minus(m.pieces[p].Load)
			}
		}
		m.landing[side] = m.landing[side][:0]
		if in := leaving[1-side]; in != None {
			addTo(excess, m.groups[in].row)
			for _, p := range m.groups[in].pieces {
				local := m.softestLanding(excess, weight, m.pieces[p].Load)
				excess[local] = excess[local].Plus(m.pieces[p].Load)
				m.landing[side] = append(m.landing[side], h*m.PerHost+local)
			}
		}
		after += hostPenalty(excess, weight)
		m.meter.Spend(int64(10 + m.PerHost*(3+2*len(m.landing[side]))))
	}
	return float64(before*realGain) - after
}

// applyGroupMove makes the move that was weighed last.
func (m *mover) applyGroupMove(g, to, other int) {
	from := m.host[g]
	m.moveGroup(g, to, m.landing[1])
	if other != None {
		m.moveGroup(other, from, m.landing[0])
	}
}

// softestLanding returns the device of a host whose penalty a load raises least.
func (m *mover) softestLanding(excess, weight []Load, load Load) int {
	best, least := 0, math.Inf(1)
	start := m.random.Below(len(excess))
	for i := range min(len(excess), landings) {
		local := (start + i) % len(excess)
		if rise := penalty(excess[local].Plus(load), weight[local]) - penalty(excess[local], weight[local]); rise < least {
			best, least = local, rise
		}
	}
	return best
}

func hostPenalty(excess, weight []Load) (total float64) {
	for i := range excess {
		total += penalty(excess[i], weight[i])
	}
	return total
}
