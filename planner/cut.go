package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

const defaultMinWidth = 32

// cut is one way to shard and store a table. A table given by its shards has
// one cut, with no sharding.
type cut struct {
	sharding Sharding
	storage  Storage
	rule     place.Rule
	count    int        // of shards
	total    place.Load // over all shards
	peak     place.Load // what some device must take of it
}

// cuts lists the ways to cut a table that agree with its constraints.
func (p *Problem) cuts(t *Table) ([]cut, error) {
	if !t.hasShape() {
		c := cut{rule: p.Topology.ruleOf(t), count: len(t.Shards)}
		for _, s := range t.Shards {
			c.total, c.peak = c.total.Plus(s.exact()), c.peak.Max(s.exact())
		}
		return []cut{c}, nil
	}
	var cuts []cut
	conflict := errors.New("storages: a data-parallel table is stored in hbm")
	for _, sharding := range shardings {
		rule, counts := p.Topology.shardCounts(t, sharding)
		for _, count := range counts {
			if err := p.Topology.admits(t, rule, count); err != nil {
				conflict = fmt.Errorf("%w, and no other allowed sharding suits", err)
				continue
			}
			for _, storage := range storages {
				if allows(t.Storages, storage) && (sharding != DataParallel || storage == InHBM) {
					cuts = append(cuts, p.measure(t, cut{sharding: sharding, storage: storage, rule: rule, count: count}))
				}
			}
		}
	}
	if len(cuts) == 0 {
		return nil, conflict
	}
	return cuts, nil
}

func allows[T comparable](allowed []T, v T) bool {
	return len(allowed) == 0 || slices.Contains(allowed, v)
}

// shardCounts returns a sharding's rule, and the numbers of shards worth trying.
func (t Topology) shardCounts(table *Table, sharding Sharding) (place.Rule, []int) {
	// On one host the table- shardings repeat the plain ones.
	repeats := func(plain Sharding) bool { return t.Hosts == 1 && allows(table.Shardings, plain) }
	switch {
	case !allows(table.Shardings, sharding):
	case sharding == TableWise:
		return place.Anywhere, []int{1}
	case sharding == RowWise, sharding == DataParallel:
		return place.EveryDevice, []int{t.devices()}
	case sharding == ColumnWise:
		return place.Anywhere, columnCounts(table, t.devices())
	case sharding == TableRowWise && !repeats(RowWise):
		return place.AcrossHost, []int{t.DevicesPerHost}
	case sharding == TableColumnWise && !repeats(ColumnWise):
		return place.OneHost, columnCounts(table, t.DevicesPerHost)
	}
	return place.Anywhere, nil
}

// columnCounts lists the splits into equal blocks whose width is a multiple of
// four, as vector loads need. Each has at least a third more blocks than the last.
func columnCounts(t *Table, devices int) (counts []int) {
	most := t.Width / cmp.Or(t.MinWidth, defaultMinWidth)
	splits := func(n int) bool { return int64(n) <= most && t.Width%int64(4*n) == 0 }
	if n := len(t.PinDevices); n > 1 && splits(n) {
		return []int{n}
	}
	for n := 2; n <= devices && int64(n) <= most; n++ {
		if splits(n) {
			counts = append(counts, n)
			n = (4*n+2)/3 - 1
		}
	}
	if len(counts) == 0 && !allows(t.Shardings, TableWise) {
		return []int{1}
	}
	return counts
}

// block returns the offsets and sizes of shard i.
func (c *cut) block(t *Table, i int) (offsets, sizes [2]int64) {
	n := int64(c.count)
	switch c.sharding {
	case RowWise, TableRowWise:
		rows := (t.Rows + n - 1) / n
		first := min(int64(i)*rows, t.Rows)
		return [2]int64{first, 0}, [2]int64{min(rows, t.Rows-first), t.Width}
	case ColumnWise, TableColumnWise:
		return [2]int64{0, int64(i) * (t.Width / n)}, [2]int64{t.Rows, t.Width / n}
	}
	return offsets, [2]int64{t.Rows, t.Width}
}

// measure fills in a cut's total and peak without listing its shards, which are
// a run of equal ones, at most one smaller, and then empty ones.
func (p *Problem) measure(t *Table, c cut) cut {
	e := p.estimator(t)
	load := func(i int) place.Load {
		_, sizes := c.block(t, i)
		return e.load(c.sharding, c.storage, sizes)
	}
	equal := c.count
	if _, sizes := c.block(t, 0); c.sharding == RowWise || c.sharding == TableRowWise {
		equal = int(t.Rows / sizes[0])
	}
	c.peak = load(0)
	c.total = c.peak.Times(float64(equal))
	if equal < c.count {
		c.total = c.total.Plus(load(equal)).Plus(load(c.count - 1).Times(float64(c.count - equal - 1)))
	}
	if t.SameDevice != "" || len(t.PinDevices) == 1 {
		c.peak = c.total
	}
	return c
}

// sharded returns a table as the placement search sees it under a cut.
func (p *Problem) sharded(t *Table, c *cut) place.Table {
	s := place.Table{
		Name: t.Name, Rule: c.rule, Shards: make([]place.Load, c.count),
		PinHost: place.None, SameHost: t.SameHost, SameDevice: t.SameDevice,
	}
	if c.rule == place.AcrossHost && t.SameDevice != "" {
		s.Rule = place.OneHost // hosts have one device
	}
	if t.PinHost != nil {
		s.PinHost = *t.PinHost
	}
	for _, d := range t.PinDevices {
		s.PinDevices = append(s.PinDevices, int(d))
	}
	for i, shard := range t.Shards {
		s.Shards[i] = shard.exact()
	}
	if t.hasShape() {
		e := p.estimator(t)
		for i := range s.Shards {
			_, sizes := c.block(t, i)
			s.Shards[i] = e.load(c.sharding, c.storage, sizes)
		}
	}
	return s
}

// ruleOf returns the rule for a table that is given by its shards.
func (t Topology) ruleOf(table *Table) place.Rule {
	switch {
	case table.Placement == Uniform:
		return place.EveryDevice
	case table.Placement == OnDevices:
		return place.Anywhere
	case len(table.Shards) == t.DevicesPerHost:
		return place.AcrossHost
	}
	return place.OneHost
}

// admits reports why a table's own constraints forbid count shards under a rule.
func (t Topology) admits(table *Table, rule place.Rule, count int) error {
	spread := rule == place.EveryDevice || rule == place.AcrossHost
	oneHost := table.SameHost != "" || table.PinHost != nil
	pins := table.PinDevices
	switch {
	case spread && count > 1 && table.SameDevice != "":
		return fmt.Errorf("same_device: the table's %d shards need a device each", count)
	case rule == place.EveryDevice && t.Hosts > 1 && table.SameHost != "":
		return errors.New("same_host: the table has a shard on every host")
	case rule == place.EveryDevice && t.Hosts > 1 && table.PinHost != nil:
		return errors.New("pin_host: the table has a shard on every host")
	case len(pins) == 0:
		return nil
	case len(pins) != count && (len(pins) > 1 || spread):
		return fmt.Errorf("pin_devices: lists %d for %d shards", len(pins), count)
	}
	host := int(pins[0]) / t.DevicesPerHost
	if table.PinHost != nil {
		host = *table.PinHost
	}
	for i, pin := range pins {
		switch d := int(pin); {
		case rule == place.EveryDevice && d != i, rule == place.AcrossHost && d != host*t.DevicesPerHost+i:
			return fmt.Errorf("pin_devices[%d]: the shards go on consecutive devices from the first of a host, so device %d cannot take this one", i, d)
		case (oneHost || rule == place.OneHost) && d/t.DevicesPerHost != host:
			return fmt.Errorf("pin_devices[%d]: the table must stay on host %d, and device %d is not there", i, host, d)
		case table.SameDevice != "" && pin != pins[0]:
			return fmt.Errorf("pin_devices[%d]: same_device keeps the table on device %d", i, pins[0])
		}
	}
	return nil
}

func (l Load) exact() place.Load {
	return place.Load{Cost: l.Cost, HBM: float64(l.HBM), DDR: float64(l.DDR)}
}

func loadOf(l place.Load) Load {
	return Load{l.Cost, Bytes(min(l.HBM, maxBytes)), Bytes(min(l.DDR, maxBytes))}
}
