package planview

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/planner"
)

// These keep a chart readable and its file small, whatever the plan.
const (
	mostRows     = 128
	mostSegments = 2000  // in all panels
	thinnest     = 0.008 // segment, as a part of its panel's scale
)

// others stands for the tables of a bar that have no segment of their own.
const others = -1

// segment is one table's share of a device.
type segment struct {
	table  int
	amount float64
}

// stack is a row's bar in one panel: the fullest of the row's devices.
type stack struct {
	device   int
	limit    float64
	segments []segment
}

// panel is one resource on all devices.
type panel struct {
	axis, mark string
	amount     func(planner.Load) float64
	scale      float64 // the longest bar or farthest limit
	stacks     []stack
}

// devicesPerRow is one, or if that makes too many rows, whole hosts where possible.
func devicesPerRow(t planner.Topology) int {
	switch devices := t.Hosts * t.DevicesPerHost; {
	case devices <= mostRows:
		return 1
	case t.Hosts < 8:
		return (devices + mostRows - 1) / mostRows
	}
	return (t.Hosts + mostRows - 1) / mostRows * t.DevicesPerHost
}

func (v View) panels() []panel {
	panels := []panel{{axis: v.costLabel(), mark: "lower bound", amount: func(l planner.Load) float64 { return l.Cost }}}
	capacities := v.Problem.Topology.Capacities()
	for _, m := range v.memories() {
		most := planner.Bytes(0)
		for _, c := range capacities {
			most = max(most, m.of(planner.Load{HBM: c.HBM, DDR: c.DDR}))
		}
		unit, name := planner.GiB, "GiB"
		if most < planner.GiB {
			unit, name = planner.MiB, "MiB"
		}
		amount := func(l planner.Load) float64 { return float64(m.of(l)) / float64(unit) }
		panels = append(panels, panel{axis: fmt.Sprintf("%s (%s)", m.name, name), mark: "capacity", amount: amount})
	}
	for i := range panels {
		p := &panels[i]
		v.fill(p, capacities)
		for r := range p.stacks {
			p.stacks[r].simplify(thinnest*p.scale, mostSegments/len(panels)/len(p.stacks))
		}
	}
	return panels
}

// fill gives a panel its stacks, with a segment for every table.
func (v View) fill(p *panel, capacities []planner.Memory) {
	perRow := devicesPerRow(v.Problem.Topology)
	for d, load := range v.Plan.Loads {
		if d%perRow == 0 {
			p.stacks = append(p.stacks, stack{device: d})
		}
		if s := &p.stacks[d/perRow]; p.amount(load) > p.amount(v.Plan.Loads[s.device]) {
			s.device = d
		}
	}
	for r := range p.stacks {
		s := &p.stacks[r]
		s.limit = p.amount(planner.Load{Cost: v.Plan.LowerBound, HBM: capacities[s.device].HBM, DDR: capacities[s.device].DDR})
		p.scale = max(p.scale, s.limit, p.amount(v.Plan.Loads[s.device]))
	}
	for i, t := range v.Problem.Tables {
		devices := v.Plan.Devices[t.Name]
		for shard, load := range v.loads(t) {
			s := &p.stacks[int(devices[shard])/perRow]
			if s.device != int(devices[shard]) || p.amount(load) == 0 {
				continue
			}
			if n := len(s.segments); n == 0 || s.segments[n-1].table != i {
				s.segments = append(s.segments, segment{table: i})
			}
			s.segments[len(s.segments)-1].amount += p.amount(load)
		}
	}
}

// simplify puts the largest segments first, and merges those too thin or too many.
func (s *stack) simplify(least float64, most int) {
	slices.SortStableFunc(s.segments, func(a, b segment) int { return cmp.Compare(b.amount, a.amount) })
	kept := 0
	for kept < min(len(s.segments), most) && s.segments[kept].amount >= least {
		kept++
	}
	if len(s.segments) <= kept+1 {
		return
	}
	rest := segment{table: others}
	for _, merged := range s.segments[kept:] {
		rest.amount += merged.amount
	}
	s.segments = append(s.segments[:kept], rest)
}

// prominent lists, in the problem's order, up to n tables that cover most of the chart.
func prominent(panels []panel, tables, n int) []int {
	area := make([]float64, tables)
	var shown []int
	for _, p := range panels {
		for _, s := range p.stacks {
			for _, part := range s.segments {
				if part.table != others {
					area[part.table] += part.amount / p.scale
					shown = append(shown, part.table)
				}
			}
		}
	}
	slices.SortFunc(shown, func(a, b int) int { return cmp.Or(cmp.Compare(area[b], area[a]), a-b) })
	shown = slices.Compact(shown)
	return slices.Sorted(slices.Values(shown[:min(len(shown), n)]))
}
