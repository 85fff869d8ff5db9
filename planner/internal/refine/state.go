// Package refine changes how tables are cut and where their shards go, both at
// once, by large neighbourhood search: it takes a few tables out, puts each back
// in its best way, and keeps the result if it is better.
//
// Like package place, it gives the same result on any machine, so each product
// is wrapped in float64().
package refine

import (
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

const none = place.None

// Cut is one way to shard a table.
type Cut struct {
	Rule  place.Rule
	Count int        // of shards
	Total place.Load // over all shards
	Peak  place.Load // what some device must take of it
	// Loads lists the shards in short: the first stands for Repeats more, and
	// the last for all that remain.
	Loads   []place.Load
	Repeats int
}

// Shard returns the load of shard i.
func (c *Cut) Shard(i int) place.Load { return c.Loads[min(max(i-c.Repeats, 0), len(c.Loads)-1)] }

// Table is a table with its cuts, which all agree with its constraints.
type Table struct {
	place.Constraints
	Cuts    []*Cut
	Homes   []int // the devices that hold some of it already
	Settled bool  // a search that has to place it starts with the cut that it is given
}

// Layout is one of a table's cuts and the device of each shard. A table that
// is still to be placed has no devices.
type Layout struct {
	Cut     int
	Devices []int
}

func (l *Layout) set(to Layout) { l.Cut, l.Devices = to.Cut, append(l.Devices[:0], to.Devices...) }

// Problem is a cluster and tables whose constraints do not contradict each other.
type Problem struct {
	place.Cluster
	Tables     []Table
	MostShards int
}

// state is a layout for every table. It keeps all rules but those on memory.
type state struct {
	*Problem
	objective
	layouts   []Layout
	held      []place.Load // by each device
	totalCost float64
	paid      float64 // in fees
	rounding  float64 // adding and subtracting it rounds a cost so that sums are exact
	ties      []tie   // one a table
	fewest    []int   // shards that each table can have
	spare     int     // shards that may be had beyond those

	// These follow accepted changes only.
	onDevice [][]shard
	slots    [][]int // each shard's place in onDevice
	over     []int   // the devices that are over a limit
	overAt   []int   // each device's place in over, or none

	kept    []Layout // what rollBack returns to
	changed []int    // the tables that may differ from kept
	marked  []bool   // whether a table is in changed
	loss    float64  // the objective without penalties, less that of kept
}

type shard struct{ table, index int }

func newState(p *Problem, typicalCost float64) *state {
	n, devices := len(p.Tables), len(p.Capacity)
	s := &state{
		Problem: p, layouts: make([]Layout, n), held: make([]place.Load, devices),
		ties: tiesOf(p), fewest: make([]int, n), spare: p.MostShards,
		onDevice: make([][]shard, devices), slots: make([][]int, n), overAt: slices.Repeat([]int{none}, devices),
		kept: make([]Layout, n), marked: make([]bool, n),
	}
	s.objective = newObjective(p, typicalCost)
	_, exponent := math.Frexp(typicalCost)
	s.rounding = math.Ldexp(1, exponent+9)
	for t, table := range p.Tables {
		s.fewest[t] = slices.MinFunc(table.Cuts, func(a, b *Cut) int { return a.Count - b.Count }).Count
		s.spare -= s.fewest[t]
	}
	return s
}

// load returns a shard's load with its cost rounded, so that adding it to a
// device and taking it off leaves no trace.
func (s *state) load(cut *Cut, i int) place.Load {
	load := cut.Shard(i)
	load.Cost = load.Cost + s.rounding - s.rounding
	return load
}

// put adds a table's layout to the devices.
func (s *state) put(t int) {
	layout := &s.layouts[t]
	cut := s.Tables[t].Cuts[layout.Cut]
	for i, d := range layout.Devices {
		load := s.load(cut, i)
		fee := s.fee(t, layout.Cut, i, d)
		s.loss, s.paid, s.totalCost = s.loss+s.value(d, s.held[d], load)+fee, s.paid+fee, s.totalCost+load.Cost
		s.held[d] = s.held[d].Plus(load)
	}
	s.spare -= cut.Count - s.fewest[t]
	s.ties[t].add(layout.Devices[0], s.PerHost)
}

// take undoes put, and returns by how much that lowers the objective.
func (s *state) take(t int) (freed float64) {
	layout := &s.layouts[t]
	cut := s.Tables[t].Cuts[layout.Cut]
	for i, d := range layout.Devices {
		load := s.load(cut, i)
		s.held[d] = s.held[d].Minus(load)
		value, fee := s.value(d, s.held[d], load), s.fee(t, layout.Cut, i, d)
		s.loss, s.paid, s.totalCost = s.loss-value-fee, s.paid-fee, s.totalCost-load.Cost
		freed += value + fee + s.penalty(d, s.held[d], load)
	}
	s.spare += cut.Count - s.fewest[t]
	s.ties[t].remove()
	return freed
}

// accept records that a table has left some devices for those of its layout.
func (s *state) accept(t int, left []int) {
	for i, d := range left {
		list, at := s.onDevice[d], s.slots[t][i]
		last := list[len(list)-1]
		list[at], s.slots[last.table][last.index] = last, at
		s.onDevice[d] = list[:len(list)-1]
		s.review(d)
	}
	s.slots[t] = s.slots[t][:0]
	for i, d := range s.layouts[t].Devices {
		s.slots[t] = append(s.slots[t], len(s.onDevice[d]))
		s.onDevice[d] = append(s.onDevice[d], shard{t, i})
		s.review(d)
	}
	if !s.marked[t] {
		s.marked[t], s.changed = true, append(s.changed, t)
	}
}

// review keeps the list of devices over a limit true for device d.
func (s *state) review(d int) {
	switch over, at := s.excess(d) != (place.Load{}), s.overAt[d]; {
	case over && at == none:
		s.overAt[d], s.over = len(s.over), append(s.over, d)
	case !over && at != none:
		last := s.over[len(s.over)-1]
		s.over[at], s.overAt[last] = last, at
		s.over, s.overAt[d] = s.over[:len(s.over)-1], none
	}
}

func (s *state) excess(d int) place.Load { return s.held[d].Minus(s.limit[d]).Surplus() }

func (s *state) setTarget(cost float64) {
	for d := range s.limit {
		s.limit[d].Cost = cost
		s.review(d)
	}
}

// highestCost is infinite if some device lacks memory.
func (s *state) highestCost() (highest float64) {
	for d, load := range s.held {
		if !load.FitsIn(s.limit[d]) {
			return math.Inf(1)
		}
		highest = max(highest, load.Cost)
	}
	return highest
}

// keep makes the present layouts the ones to return to.
func (s *state) keep() {
	for _, t := range s.changed {
		s.kept[t].set(s.layouts[t])
		s.marked[t] = false
	}
	s.changed, s.loss = s.changed[:0], 0
}

func (s *state) rollBack() {
	for _, t := range s.changed {
		s.take(t)
	}
	for _, t := range s.changed {
		s.layouts[t], s.kept[t] = s.kept[t], s.layouts[t]
		s.put(t)
	}
	for _, t := range s.changed {
		s.accept(t, s.kept[t].Devices)
	}
	s.keep()
}
