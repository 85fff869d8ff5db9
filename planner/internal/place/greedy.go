package place

import (
	"cmp"
	"slices"
)

// Greedy is TorchRec's partitioner of 2022: fixed shards, then what is tied to
// a host, then the rest, each dearest first onto the least loaded place with
// room. It makes that partitioner's choices, but checks each against the
// memory really left. It never goes back on a choice.
func Greedy(m *Model, meter *Meter) Result {
	if short := m.fixedShortage(); short != nil {
		return Result{Shortage: short}
	}
	g := &greedy{Model: m, meter: meter, plan: m.newAssignment(), free: m.room(), bound: make([][]int, m.Hosts)}
	g.cost = make([]float64, len(m.base))
	for d, load := range m.base {
		g.cost[d] = load.Cost
	}
	short := g.placeGroups()
	if short == nil {
		short = g.placeLoosePieces()
	}
	if short != nil {
		return Result{Shortage: short}
	}
	return Result{Assignment: g.plan}
}

type greedy struct {
	*Model
	meter *Meter
	plan  *Assignment
	cost  []float64
	free  []Load  // the memory left on each device; Cost is not used
	bound [][]int // the pieces tied to each host, in the order they came
}

// dearestFirst sorts by falling load. Full ties go in reverse order.
func dearestFirst(items []int, load func(item int) Load) []int {
	order := indices(len(items))
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(compareLoads(load(items[b]), load(items[a])), b-a) })
	for i, at := range order {
		order[i] = items[at]
	}
	return order
}

func (g *greedy) pieceLoad(p int) Load { return g.pieces[p].Load }

func (g *greedy) placeGroups() *Shortage {
	hosts := newBins(g.Hosts, func(h int) (float64, Load) {
		tightest := slices.MinFunc(g.onHost(g.free, h), compareLoads)
		return slices.Max(g.cost[h*g.PerHost : (h+1)*g.PerHost]), tightest
	})
	order := dearestFirst(indices(len(g.groups)), func(i int) Load { return g.groups[i].lead })
	for _, i := range order {
		group := &g.groups[i]
		fits := func(h int) bool { return g.meter.Err() == nil && g.tryHost(group, h) != nil }
		host := group.pin
		if host == None {
			// TorchRec judges a host by its fullest device. Prefer those that pass.
			if host = hosts.lightest(group.lead, fits); host == None {
				host = hosts.lightest(anyRoom, fits)
			}
		}
		if !g.meter.Spend(hosts.work()) || host == None || !fits(host) {
			return g.groupShortage(group, g.free, g.meter)
		}
		g.settle(i, host, g.tryHost(group, host))
		hosts.add(host, group.lead)
	}
	for h := range g.Hosts {
		// TorchRec spreads all of a host's pieces at once. If that fails, they stay.
		if spread := g.spread(h, g.withoutPieces(h), g.bound[h]); spread != nil {
			g.adopt(h, spread)
		}
	}
	for _, i := range order {
		for local, load := range g.groups[i].row {
			g.cost[g.plan.host[i]*g.PerHost+local] += load.Cost
		}
	}
	for _, p := range slices.Concat(g.bound...) {
		g.cost[g.plan.device[p]] += g.pieces[p].Cost
	}
	return nil
}

// trial is a way to lay pieces on a host, and the memory that it leaves.
type trial struct {
	pieces, devices []int
	free            []Load
}

// tryHost fits a group around what a host holds or, failing that, lays out
// the host's pieces afresh. It returns nil if neither works.
func (g *greedy) tryHost(group *group, h int) *trial {
	free := slices.Clone(g.onHost(g.free, h))
	if g.meter.Spend(int64(g.PerHost)); !g.total(group).FitsIn(sum(free)) {
		return nil
	}
	takeFrom(free, group.row)
	if t := g.spread(h, free, group.pieces); t != nil || len(g.bound[h]) == 0 {
		return t
	}
	free = g.withoutPieces(h)
	takeFrom(free, group.row)
	return g.spread(h, free, slices.Concat(g.bound[h], group.pieces))
}

func (g *greedy) withoutPieces(h int) []Load {
	free := slices.Clone(g.onHost(g.free, h))
	for _, p := range g.bound[h] {
		local := g.plan.device[p] % g.PerHost
		free[local] = free[local].Plus(g.pieces[p].Load)
	}
	return free
}

// spread lays pieces on a host whose devices have the given memory, or returns nil.
func (g *greedy) spread(h int, free []Load, pieces []int) *trial {
	if slices.ContainsFunc(free, func(room Load) bool { return !Load{}.FitsIn(room) }) {
		return nil
	}
	t := &trial{free: free}
	if len(pieces) == 0 {
		return t
	}
	g.meter.Spend(int64(40*len(pieces) + 4*g.PerHost))
	t.pieces = dearestFirst(pieces, g.pieceLoad)
	devices := newBins(g.PerHost, func(i int) (float64, Load) { return g.cost[h*g.PerHost+i], free[i] })
	for _, p := range t.pieces {
		local := devices.lightest(g.pieces[p].Load, nil)
		if local == None {
			return nil
		}
		devices.add(local, g.pieces[p].Load)
		free[local] = free[local].Minus(g.pieces[p].Load)
		t.devices = append(t.devices, h*g.PerHost+local)
	}
	return t
}

func (g *greedy) settle(i, h int, t *trial) {
	g.plan.host[i] = h
	g.bound[h] = append(g.bound[h], g.groups[i].pieces...)
	g.adopt(h, t)
}

func (g *greedy) adopt(h int, t *trial) {
	copy(g.onHost(g.free, h), t.free)
	for i, p := range t.pieces {
		g.plan.device[p] = t.devices[i]
	}
}

func (g *greedy) placeLoosePieces() *Shortage {
	devices := newBins(len(g.free), func(d int) (float64, Load) { return g.cost[d], g.free[d] })
	loose := slices.DeleteFunc(indices(len(g.pieces)), func(p int) bool { return g.pieces[p].group != None })
	for _, p := range dearestFirst(loose, g.pieceLoad) {
		piece := g.pieces[p]
		d := devices.lightest(piece.Load, nil)
		if !g.meter.Spend(devices.work()) || d == None {
			return &Shortage{Table: piece.table, Short: leastShort(piece.Load, g.free), Reason: greedyStuck}
		}
		devices.add(d, piece.Load)
		g.free[d] = g.free[d].Minus(piece.Load)
		g.plan.device[p] = d
	}
	return nil
}
