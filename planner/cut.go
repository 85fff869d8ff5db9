package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/planner/internal/place"
	"github.com/tutti-hpc/tutti/planner/internal/refine"
)

const defaultMinWidth = 32

// cut is one way to shard and store a table. A table given by its shards has
// one cut, with no sharding.
type cut struct {
	refine.Cut
	sharding Sharding
	storage  Storage
	blocks   []Block // of a saved layout, which may be uneven; nil for the planner's own
}

// cuts lists the ways to cut a table that agree with its constraints.
func (p *Problem) cuts(t *Table) ([]cut, error) {
	if !t.hasShape() {
		return []cut{{Cut: cutInto(t.Shards, p.Topology.ruleOf(t))}}, nil
	}
	var cuts []cut
	conflict := errors.New("storages: a data-parallel table is stored in hbm")
	if p.Topology.cpusOnly() {
		conflict = errors.New("storages: a cluster without HBM stores its tables in ddr")
	}
	for _, sharding := range shardings {
		rule := sharding.rule()
		for _, count := range p.Topology.shardCounts(t, sharding) {
			if err := p.Topology.admits(t, rule, count); err != nil {
				conflict = fmt.Errorf("%w, and no other allowed sharding suits", err)
				continue
			}
			for _, storage := range storages {
				if p.stores(t, sharding, storage) {
					cuts = append(cuts, p.measure(t, cut{Cut: refine.Cut{Rule: rule, Count: count}, sharding: sharding, storage: storage}))
				}
			}
		}
	}
	if len(cuts) == 0 {
		return nil, conflict
	}
	return cuts, nil
}

// stores reports whether a table may have a storage under a sharding.
func (p *Problem) stores(t *Table, sharding Sharding, storage Storage) bool {
	if p.Topology.cpusOnly() {
		return storage == InDDR && allows(t.Storages, InDDR)
	}
	return allows(t.Storages, storage) && (sharding != DataParallel || storage == InHBM)
}

func cutInto(shards []Load, rule place.Rule) refine.Cut {
	c := refine.Cut{Rule: rule, Count: len(shards), Loads: make([]place.Load, len(shards))}
	for i, s := range shards {
		c.Loads[i], c.Total, c.Peak = s.exact(), c.Total.Plus(s.exact()), c.Peak.Max(s.exact())
	}
	return c
}

func allows[T comparable](allowed []T, v T) bool {
	return len(allowed) == 0 || slices.Contains(allowed, v)
}

func (s Sharding) rule() place.Rule {
	switch s {
	case RowWise, DataParallel:
		return place.EveryDevice
	case TableRowWise:
		return place.AcrossHost
	case TableColumnWise:
		return place.OneHost
	}
	return place.Anywhere
}

// shardCounts returns the numbers of shards worth trying. A sharding has none
// where another gives the same shards at least the same freedom.
func (t Topology) shardCounts(table *Table, sharding Sharding) []int {
	switch {
	case !allows(table.Shardings, sharding):
	case sharding == TableWise:
		return []int{1}
	case sharding == RowWise, sharding == DataParallel:
		return []int{t.devices()}
	case sharding == ColumnWise:
		return columnCounts(table, t.devices())
	case sharding == TableRowWise && (t.Hosts > 1 || !allows(table.Shardings, RowWise)):
		return []int{t.DevicesPerHost}
	case sharding == TableColumnWise:
		counts := columnCounts(table, t.DevicesPerHost)
		plain := t.shardCounts(table, ColumnWise)
		return slices.DeleteFunc(counts, func(n int) bool { return slices.Contains(plain, n) })
	}
	return nil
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
	if c.blocks != nil {
		return c.blocks[i].Offsets, c.blocks[i].Sizes
	}
	n := int64(c.Count)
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

func (c *cut) blockAt(t *Table, i int) (b Block) {
	b.Offsets, b.Sizes = c.block(t, i)
	return b
}

// measure fills in a cut's loads without listing its shards, which are
// a run of equal ones, at most one smaller, and then empty ones.
func (p *Problem) measure(t *Table, c cut) cut {
	e := p.estimator(t)
	load := func(i int) place.Load {
		_, sizes := c.block(t, i)
		return e.load(c.sharding, c.storage, sizes)
	}
	equal := c.Count
	if _, sizes := c.block(t, 0); c.sharding == RowWise || c.sharding == TableRowWise {
		equal = int(t.Rows / sizes[0])
	}
	c.Peak = load(0)
	c.Loads, c.Repeats, c.Total = []place.Load{c.Peak}, equal-1, c.Peak.Times(float64(equal))
	if equal < c.Count {
		c.Loads = []place.Load{c.Peak, load(equal), load(c.Count - 1)}
		c.Total = c.Total.Plus(c.Loads[1]).Plus(c.Loads[2].Times(float64(c.Count - equal - 1)))
	}
	if t.SameDevice != "" || len(t.PinDevices) == 1 {
		c.Peak = c.Total
	}
	return c
}

// sharded returns a table as the placement search sees it under a cut.
func (t *Table) sharded(c *cut) place.Table {
	s := place.Table{Name: t.Name, Rule: c.Rule, Shards: make([]place.Load, c.Count), Constraints: t.constraints()}
	if c.Rule == place.AcrossHost && t.SameDevice != "" {
		s.Rule = place.OneHost // hosts have one device
	}
	for i := range s.Shards {
		s.Shards[i] = c.Shard(i)
	}
	return s
}

func (t *Table) constraints() place.Constraints {
	c := place.Constraints{PinHost: place.None, SameHost: t.SameHost, SameDevice: t.SameDevice}
	if t.PinHost != nil {
		c.PinHost = *t.PinHost
	}
	for _, d := range t.PinDevices {
		c.PinDevices = append(c.PinDevices, int(d))
	}
	return c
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

// hasDevicesFor reports whether a rule can place count shards.
func (t Topology) hasDevicesFor(rule place.Rule, count int) bool {
	return (rule != place.EveryDevice || count == t.devices()) && (rule != place.AcrossHost || count == t.DevicesPerHost)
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
