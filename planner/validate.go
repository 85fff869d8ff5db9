package planner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/world"
)

// Validate checks a plan from any source against a problem, and reports the
// first rule that it breaks. It shares no code with the search.
//
// A plan needs only Devices, and Layouts for the tables given by shape. Its
// costs and loads are checked where they are not zero, and the plan returned has
// them all filled in. Of LowerBound it checks only that the plan is not below it,
// and of Migration nothing.
func Validate(p Problem, plan Plan) (Plan, error) {
	if err := cmp.Or(p.check(), checkVersion(plan.Version)); err != nil {
		return Plan{}, err
	}
	return p.validate(plan)
}

func (p *Problem) validate(plan Plan) (Plan, error) {
	v := validator{p, p.Topology.Capacities(), make([]Load, p.Topology.devices()), map[string]int{}, map[string]int{}}
	plan.Layouts = maps.Clone(plan.Layouts)
	names := make(map[string]bool, len(p.Tables))
	for i := range p.Tables {
		t := &p.Tables[i]
		names[t.Name] = true
		if err := v.table(t, &plan); err != nil {
			return Plan{}, fmt.Errorf("table %q: %w", t.Name, err)
		}
	}
	strangers := slices.DeleteFunc(
		slices.AppendSeq(slices.Collect(maps.Keys(plan.Devices)), maps.Keys(plan.Layouts)),
		func(name string) bool { return names[name] })
	if len(strangers) > 0 {
		return Plan{}, fmt.Errorf("table %q: is in the plan but not in the problem", slices.Min(strangers))
	}
	highest := slices.MaxFunc(v.loads, func(a, b Load) int { return cmp.Compare(a.Cost, b.Cost) }).Cost
	if err := checkFigures(&plan, v.loads, highest); err != nil {
		return Plan{}, err
	}
	plan.Version, plan.MaxCost, plan.Loads = formatVersion, highest, v.loads
	return plan, nil
}

type validator struct {
	*Problem
	capacities       []Memory
	loads            []Load
	hostOf, deviceOf map[string]int // by label
}

func (v *validator) table(t *Table, plan *Plan) error {
	devices, planned := plan.Devices[t.Name]
	layout, cut := plan.Layouts[t.Name]
	shards := t.Shards
	switch {
	case !planned:
		return errors.New("is missing from the plan")
	case t.hasShape() && !cut:
		return errors.New("has no layout in the plan")
	case !t.hasShape() && cut:
		return errors.New("has a layout in the plan, but the problem gives its shards")
	case cut:
		var err error
		if shards, err = v.blocks(t, layout); err != nil {
			return err
		}
		layout.Shards = slices.Clone(layout.Shards)
		for i, load := range shards {
			layout.Shards[i].Load = load
		}
		plan.Layouts[t.Name] = layout
	}
	if len(devices) != len(shards) {
		return fmt.Errorf("has %d shards, but the plan gives %d devices", len(shards), len(devices))
	}
	if err := v.Topology.checkDevices("devices", devices); err != nil {
		return err
	}
	if err := cmp.Or(v.rule(t, layout.Sharding, devices), v.constraints(t, devices)); err != nil {
		return err
	}
	for i, s := range shards {
		load, capacity := &v.loads[devices[i]], v.capacities[devices[i]]
		if over := s.HBM - (capacity.HBM - load.HBM); over > 0 {
			return fmt.Errorf("shard %d overfills the HBM of device %d by %s", i, devices[i], exactly(over))
		}
		if over := s.DDR - (capacity.DDR - load.DDR); over > 0 {
			return fmt.Errorf("shard %d overfills the DDR of device %d by %s", i, devices[i], exactly(over))
		}
		*load = Load{load.Cost + s.Cost, load.HBM + s.HBM, load.DDR + s.DDR}
	}
	return nil
}

// blocks checks that a layout is allowed and covers its table, and returns its loads.
func (p *Problem) blocks(t *Table, layout Layout) ([]Load, error) {
	if err := layout.checkNames(); err != nil {
		return nil, err
	}
	if !allows(t.Shardings, layout.Sharding) || !p.stores(t, layout.Sharding, layout.Storage) {
		return nil, fmt.Errorf("may not be %s in storage %s", layout.Sharding, layout.Storage)
	}
	loads := make([]Load, len(layout.Shards))
	narrow := slices.IndexFunc(layout.Shards, func(b Block) bool { return b.Sizes[1] < min(cmp.Or(t.MinWidth, defaultMinWidth), t.Width) })
	if narrow >= 0 {
		return nil, fmt.Errorf("shard %d has %d columns, fewer than min_width", narrow, layout.Shards[narrow].Sizes[1])
	}
	if err := layout.covers([2]int64{t.Rows, t.Width}); err != nil {
		return nil, err
	}
	e := p.estimator(t)
	for i, b := range layout.Shards {
		loads[i] = loadOf(e.load(layout.Sharding, layout.Storage, b.Sizes))
		if b.Load != (Load{}) && !sameLoad(b.Load, loads[i]) {
			return nil, fmt.Errorf("shard %d claims a load of %+v, but its estimate is %+v", i, b.Load, loads[i])
		}
	}
	return loads, nil
}

func (l Layout) checkNames() error {
	return cmp.Or(oneOf("sharding", l.Sharding, shardings), oneOf("storage", l.Storage, storages))
}

// axis returns that along which a sharding's blocks follow each other.
func (s Sharding) axis() int {
	if s == RowWise || s == TableRowWise {
		return 0
	}
	return 1
}

// covers checks that the blocks make up a table of the given rows and columns.
func (l Layout) covers(whole [2]int64) error {
	axis, covered := l.Sharding.axis(), int64(0)
	for i, b := range l.Shards {
		if l.Sharding == DataParallel {
			covered = 0
		}
		size := b.Sizes[axis]
		if b.Offsets[axis] != covered || b.Offsets[1-axis] != 0 || b.Sizes[1-axis] != whole[1-axis] ||
			size < 0 || size > whole[axis]-covered ||
			size != whole[1] && (l.Sharding == TableWise || l.Sharding == DataParallel) {
			return fmt.Errorf("shard %d at %v of size %v is not the next %s block of a table of size %v", i, b.Offsets, b.Sizes, l.Sharding, whole)
		}
		covered += size
	}
	if covered != whole[axis] {
		return fmt.Errorf("its shards cover %d of its %d %s", covered, whole[axis], [...]string{"rows", "columns"}[axis])
	}
	return nil
}

// rule checks what a table's placement or sharding demands.
func (v *validator) rule(t *Table, sharding Sharding, devices []world.Rank) error {
	perHost := v.Topology.DevicesPerHost
	inOrder := func(first, count int) error {
		if len(devices) != count {
			return fmt.Errorf("has %d shards and needs %d", len(devices), count)
		}
		for i, d := range devices {
			if int(d) != first+i {
				return fmt.Errorf("shard %d is on device %d and must be on device %d", i, d, first+i)
			}
		}
		return nil
	}
	host := int(devices[0]) / perHost
	switch {
	case t.Placement == Uniform, sharding == RowWise, sharding == DataParallel:
		return inOrder(0, v.Topology.devices())
	case t.Placement == OnOneHost && len(devices) == perHost, sharding == TableRowWise:
		return inOrder(host*perHost, perHost)
	case t.Placement == OnOneHost, sharding == TableColumnWise:
		return allOn(devices, perHost, "host", host, "its first shard")
	}
	return nil
}

func (v *validator) constraints(t *Table, devices []world.Rank) (err error) {
	perHost := v.Topology.DevicesPerHost
	labelled := func(seen map[string]int, label string, here int) int {
		if _, ok := seen[label]; !ok {
			seen[label] = here
		}
		return seen[label]
	}
	if len(t.PinDevices) == 1 {
		err = allOn(devices, 1, "device", int(t.PinDevices[0]), "pin_devices")
	} else if len(t.PinDevices) > 1 && !slices.Equal(devices, t.PinDevices) {
		err = fmt.Errorf("is on devices %v, but pin_devices is %v", devices, t.PinDevices)
	}
	if t.PinHost != nil {
		err = cmp.Or(err, allOn(devices, perHost, "host", *t.PinHost, "pin_host"))
	}
	if t.SameHost != "" {
		err = cmp.Or(err, allOn(devices, perHost, "host", labelled(v.hostOf, t.SameHost, int(devices[0])/perHost), "same_host"))
	}
	if t.SameDevice != "" {
		err = cmp.Or(err, allOn(devices, 1, "device", labelled(v.deviceOf, t.SameDevice, int(devices[0])), "same_device"))
	}
	return err
}

// allOn checks that devices all lie in one unit (a host or a device) of a given size.
func allOn(devices []world.Rank, size int, unit string, want int, cause string) error {
	for i, d := range devices {
		if int(d)/size != want {
			return fmt.Errorf("shard %d is on %s %d, but %s puts it on %s %d", i, unit, int(d)/size, cause, unit, want)
		}
	}
	return nil
}

// checkFigures compares what a plan says of itself with its real loads.
func checkFigures(plan *Plan, loads []Load, highest float64) error {
	switch {
	case plan.MaxCost != 0 && !sameCost(plan.MaxCost, highest):
		return fmt.Errorf("max_cost: the plan claims %v, but its dearest device costs %v", plan.MaxCost, highest)
	case !sameCost(max(plan.LowerBound, highest), highest):
		return fmt.Errorf("lower_bound: %v is above the plan's own cost of %v", plan.LowerBound, highest)
	case len(plan.Loads) > 0 && len(plan.Loads) != len(loads):
		return fmt.Errorf("loads: lists %d devices of %d", len(plan.Loads), len(loads))
	}
	for d, claimed := range plan.Loads {
		if !sameLoad(claimed, loads[d]) {
			return fmt.Errorf("loads[%d]: the plan claims %+v, but the device holds %+v", d, claimed, loads[d])
		}
	}
	return nil
}

func sameCost(a, b float64) bool { return math.Abs(a-b) <= 1e-9*min(a, b) }

func sameLoad(a, b Load) bool { return sameCost(a.Cost, b.Cost) && a.HBM == b.HBM && a.DDR == b.DDR }
