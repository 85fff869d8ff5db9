package place

import (
	"fmt"
	"slices"
)

// Shortage explains why there is no plan.
type Shortage struct {
	Proved bool
	Table  int  // the one in the way
	Short  Load // the memory missing
	Reason string
}

const greedyStuck = "the greedy strategy left no room for it"

// leastShort returns the memory that need lacks on the device where it lacks least.
func leastShort(need Load, room []Load) Load {
	least := need.Beyond(room[0])
	for i := 1; i < len(room) && least.Bytes() > 0; i++ {
		if short := need.Beyond(room[i]); short.Bytes() < least.Bytes() {
			least = short
		}
	}
	return least
}

// share returns the bytes that l holds of the kinds of memory that are short.
func share(l, short Load) float64 {
	return l.Dot(Load{HBM: min(short.HBM, 1), DDR: min(short.DDR, 1)})
}

// heaviest returns the table whose counted shards hold most of what is short.
func (m *Model) heaviest(short Load, counts func(t, shard int) bool) int {
	heaviest, most := 0, 0.0
	for t, table := range m.tables {
		held := 0.0
		for i, shard := range table.Shards {
			if counts(t, i) {
				held += share(shard, short)
			}
		}
		if held > most {
			heaviest, most = t, held
		}
	}
	return heaviest
}

// groupShortage measures what a group lacks on its best host, when its pieces
// go one by one where they lack least.
func (m *Model) groupShortage(g *group, room []Load, meter *Meter) *Shortage {
	short := &Shortage{Table: g.table, Reason: greedyStuck}
	pieces := dearestFirst(g.pieces, func(p int) Load { return m.pieces[p].Load })
	first, end := m.hostsFor(g)
	for h := first; h < end && meter.Spend(int64(m.PerHost+len(pieces))); h++ {
		free := slices.Clone(m.onHost(room, h))
		takeFrom(free, g.row)
		devices := newBins(len(free), func(i int) (float64, Load) { return m.base[h*m.PerHost+i].Cost, free[i] })
		for _, p := range pieces {
			local := devices.lightest(m.pieces[p].Load, nil)
			if local == None {
				local = devices.lightest(anyRoom, nil)
			}
			devices.add(local, m.pieces[p].Load)
			free[local] = free[local].Minus(m.pieces[p].Load)
		}
		if lack := overdraft(free); h == first || lack.Bytes() < short.Short.Bytes() {
			short.Short = lack
		}
	}
	return short
}

// overdraft sums the memory by which devices are below empty.
func overdraft(free []Load) (total Load) {
	for _, room := range free {
		total = total.Plus(Load{}.Beyond(room))
	}
	return total
}

// overflowShortage describes an assignment that overfills some devices.
func (m *Model) overflowShortage(a *Assignment) *Shortage {
	free := slices.Clone(m.Capacity)
	takeFrom(free, m.loads(a))
	worst := 0
	for d := range free {
		if overdraft(free[d:d+1]).Bytes() > overdraft(free[worst:worst+1]).Bytes() {
			worst = d
		}
	}
	return &Shortage{
		Table:  m.heaviest(overdraft(free[worst:worst+1]), func(t, shard int) bool { return m.deviceOf(a, t, shard) == worst }),
		Short:  overdraft(free),
		Reason: fmt.Sprintf("it is the largest on device %d, the most overfull in the closest placement found", worst),
	}
}

// Disprove returns a proof, by counting, that no plan exists, or nil.
func (m *Model) Disprove() *Shortage {
	room := m.room()
	short := m.fixedShortage()
	for _, proof := range []func([]Load) *Shortage{m.oversizedPiece, m.oversizedGroup, m.totalShortage, m.crowdedDevice} {
		if short == nil {
			short = proof(room)
		}
	}
	return short
}

func (m *Model) fixedShortage() *Shortage {
	for d, load := range m.base {
		if short := leastShort(load, m.Capacity[d:d+1]); short.Bytes() > 0 {
			t := m.heaviest(short, func(t, shard int) bool { return m.isFixed(t) && m.deviceOf(nil, t, shard) == d })
			return &Shortage{true, t, short, fmt.Sprintf("it is the largest of the uniform and pinned tables that overfill device %d", d)}
		}
	}
	return nil
}

func (m *Model) oversizedPiece(room []Load) *Shortage {
	devices := newBins(len(room), func(d int) (float64, Load) { return 0, room[d] })
	for _, p := range m.pieces {
		what := "one of its shards"
		if m.links[p.table].shared {
			what = fmt.Sprintf("same_device set %q", m.tables[p.table].SameDevice)
		}
		if devices.lightest(p.Load, nil) == None {
			return &Shortage{true, p.table, leastShort(p.Load, room), what + " fits on no device"}
		}
		if p.group != None && m.groups[p.group].pin != None {
			host := m.groups[p.group].pin
			if short := leastShort(p.Load, m.onHost(room, host)); short.Bytes() > 0 {
				return &Shortage{true, p.table, short, fmt.Sprintf("%s fits on no device of host %d", what, host)}
			}
		}
	}
	return nil
}

func (m *Model) oversizedGroup(room []Load) *Shortage {
	left := make([]Load, m.PerHost)
	pinned := make([]Load, m.Hosts)
	for i := range m.groups {
		g := &m.groups[i]
		total := m.total(g)
		if g.pin != None {
			pinned[g.pin] = pinned[g.pin].Plus(total)
			total = pinned[g.pin]
		}
		var least Load
		first, end := m.hostsFor(g)
		for h := first; h < end && (h == first || least.Bytes() > 0); h++ {
			copy(left, m.onHost(room, h))
			short := total.Beyond(sum(left))
			takeFrom(left, g.row)
			if short = short.Max(overdraft(left)); h == first || short.Bytes() < least.Bytes() {
				least = short
			}
		}
		if least.Bytes() > 0 {
			return &Shortage{true, g.table, least, "it must stay on one host, and none that may take it has the room"}
		}
	}
	return nil
}

func (m *Model) totalShortage(room []Load) *Shortage {
	short := m.demand().Beyond(sum(room))
	if short.Bytes() == 0 {
		return nil
	}
	t := m.heaviest(short, func(int, int) bool { return true })
	return &Shortage{true, t, short, "it is the largest of tables that together exceed the memory of all devices"}
}

func (m *Model) crowdedDevice(room []Load) *Shortage {
	var most Load
	for _, r := range room {
		most = most.Max(r)
	}
	unfixed := m.unfixed()
	for _, kind := range []Load{{HBM: 1}, {DDR: 1}} {
		need, table := crowd(unfixed, len(room), kind)
		if short := need - most.Dot(kind); short > 0 {
			return &Shortage{true, table, kind.Times(short), "there are more shards of its size or larger than the devices can share out"}
		}
		for i := range m.groups {
			need, _ := crowd(m.piecesOf(&m.groups[i]), m.PerHost, kind)
			if short := need - most.Dot(kind); short > 0 {
				return &Shortage{true, m.groups[i].table, kind.Times(short), "its shards cannot be shared out among the devices of one host"}
			}
		}
	}
	return nil
}
