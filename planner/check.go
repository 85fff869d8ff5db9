package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tutti-hpc/tutti/world"
)

// These limits keep every sum finite, and sums of bytes exact in a float64.
const (
	maxTotalBytes = 1 << 52
	maxCost       = 1e30
	maxRows       = 1 << 40
	maxWidth      = 1 << 20
	maxBatchSize  = 1 << 24
	maxFeatures   = 1 << 16
	maxPooling    = 1 << 24
	maxTolerance  = 100
	minBandwidth  = 1e-6
	maxBandwidth  = 1e6
)

var (
	errTooManyShards = fmt.Errorf("the tables have more shards than the limit of %d", MaxShards)
	errTooManyBytes  = fmt.Errorf("the tables need more memory than the limit of %v", Bytes(maxTotalBytes))
)

// check reports the first mistake in a problem, and its place.
func (p *Problem) check() error {
	if err := p.Topology.check(); err != nil {
		return fmt.Errorf("topology.%w", err)
	}
	err := cmp.Or(
		checkVersion(p.Version),
		inRange("batch_size", p.BatchSize, 0, maxBatchSize),
		oneOf("optimizer", cmp.Or(p.Optimizer, SGD), optimizers),
	)
	if err != nil {
		return err
	}
	named := make(map[string]int, len(p.Tables))
	shards, shapes, bytes := 0, 0, 0.0
	for i := range p.Tables {
		t := &p.Tables[i]
		if shards += max(len(t.Shards), 1); shards > MaxShards {
			return errTooManyShards
		}
		if t.hasShape() {
			shapes++
		}
		if shapes > MaxShapes {
			return fmt.Errorf("more tables are given by their shape than the limit of %d", MaxShapes)
		}
		err := p.checkTable(t)
		if first, repeated := named[t.Name]; repeated {
			err = fmt.Errorf("name: repeats that of tables[%d]", first)
		}
		if err != nil {
			return tableError(i, t, err)
		}
		named[t.Name] = i
		for _, s := range t.Shards {
			bytes += float64(s.HBM) + float64(s.DDR)
		}
	}
	if bytes > maxTotalBytes {
		return errTooManyBytes
	}
	return nil
}

// tableError puts a table's path before an error that starts with a key.
func tableError(i int, t *Table, err error) error {
	return fmt.Errorf("tables[%d](%q).%w", i, t.Name, err)
}

func (t Topology) check() error {
	err := cmp.Or(
		inRange("hosts", t.Hosts, 1, MaxDevices),
		inRange("devices_per_host", t.DevicesPerHost, 1, MaxDevices),
		checkMemory("", t.HBM, t.DDR),
		checkMemory("reserve.", t.Reserve.HBM, t.Reserve.DDR),
		inRange("bandwidth.hbm", cmp.Or(t.Bandwidth.HBM, 1), minBandwidth, maxBandwidth),
		inRange("bandwidth.ddr", cmp.Or(t.Bandwidth.DDR, 1), minBandwidth, maxBandwidth),
		inRange("bandwidth.intra_host", cmp.Or(t.Bandwidth.IntraHost, 1), minBandwidth, maxBandwidth),
		inRange("bandwidth.inter_host", cmp.Or(t.Bandwidth.InterHost, 1), minBandwidth, maxBandwidth),
	)
	if err != nil {
		return err
	}
	if t.Hosts > MaxDevices/t.DevicesPerHost {
		return fmt.Errorf("hosts: %d hosts of %d devices are more than the limit of %d devices", t.Hosts, t.DevicesPerHost, MaxDevices)
	}
	overridden := map[world.Rank]bool{}
	for i, o := range t.Overrides {
		err := cmp.Or(t.checkDevices("devices", o.Devices), checkMemory("", *cmp.Or(o.HBM, &t.HBM), *cmp.Or(o.DDR, &t.DDR)))
		for _, d := range o.Devices {
			if overridden[d] {
				err = fmt.Errorf("devices: device %d is overridden twice", d)
			}
			overridden[d] = true
		}
		if err != nil {
			return fmt.Errorf("overrides[%d].%w", i, err)
		}
	}
	for d, left := range t.Capacities() {
		if left.HBM < 0 {
			return fmt.Errorf("reserve: is more than device %d has: %v of its %v of HBM", d, t.Reserve.HBM, t.Reserve.HBM+left.HBM)
		}
		if left.DDR < 0 {
			return fmt.Errorf("reserve: is more than device %d has: %v of its %v of DDR", d, t.Reserve.DDR, t.Reserve.DDR+left.DDR)
		}
	}
	return nil
}

func (t Topology) checkDevices(key string, devices []world.Rank) error {
	if i := slices.IndexFunc(devices, func(d world.Rank) bool { return int64(d) >= int64(t.devices()) }); i >= 0 {
		return fmt.Errorf("%s[%d]: there is no device %d; the last is %d", key, i, devices[i], t.devices()-1)
	}
	return nil
}

func (p *Problem) checkTable(t *Table) error {
	if t.Name == "" || !utf8.ValidString(t.Name) {
		return errors.New("name: must be UTF-8 text, and not empty")
	}
	err := cmp.Or(
		p.Topology.checkDevices("pin_devices", t.PinDevices),
		inRange("pin_host", *cmp.Or(t.PinHost, new(0)), 0, p.Topology.Hosts-1),
	)
	switch {
	case err != nil:
		return err
	case t.hasShape():
		return p.checkShape(t)
	default:
		return p.checkShards(t)
	}
}

func (p *Problem) checkShards(t *Table) error {
	if len(t.Shards) == 0 {
		return errors.New("shards: there are none; give placement and shards, or rows and width")
	}
	if t.Element != "" || t.Features != 0 || t.Pooling != 0 || t.BatchSize != 0 || t.Optimizer != "" || t.MinWidth != 0 || len(t.Shardings)+len(t.Storages) > 0 {
		return errors.New("shards: element, features, pooling, batch_size, optimizer, shardings, storages and min_width go with rows and width, not with shards")
	}
	if err := oneOf("placement", t.Placement, placements); err != nil {
		return err
	}
	if devices := p.Topology.devices(); t.Placement == Uniform && len(t.Shards) != devices {
		return fmt.Errorf("shards: a uniform table needs one shard for each of the %d devices, not %d", devices, len(t.Shards))
	}
	for i, s := range t.Shards {
		if err := cmp.Or(inRange("cost", s.Cost, 0, maxCost), checkMemory("", s.HBM, s.DDR)); err != nil {
			return fmt.Errorf("shards[%d].%w", i, err)
		}
	}
	return p.Topology.admits(t, p.Topology.ruleOf(t), len(t.Shards))
}

func (p *Problem) checkShape(t *Table) error {
	if len(t.Shards) > 0 || t.Placement != "" {
		return errors.New("shards: give placement and shards, or rows and width, but not both")
	}
	if t.BatchSize == 0 && p.BatchSize == 0 {
		return errors.New("batch_size: is missing; give it here or at the top of the problem")
	}
	err := cmp.Or(
		inRange("rows", t.Rows, 1, maxRows),
		inRange("width", t.Width, 1, maxWidth),
		inRange("features", t.Features, 0, maxFeatures),
		inRange("pooling", t.Pooling, 0, maxPooling),
		inRange("batch_size", t.BatchSize, 0, maxBatchSize),
		inRange("min_width", t.MinWidth, 0, maxWidth),
		oneOf("element", cmp.Or(t.Element, Float32), elements),
		oneOf("optimizer", cmp.Or(t.Optimizer, SGD), optimizers),
	)
	for _, s := range t.Shardings {
		err = cmp.Or(err, oneOf("shardings", s, shardings))
	}
	for _, s := range t.Storages {
		err = cmp.Or(err, oneOf("storages", s, storages))
	}
	return err
}

func checkMemory(prefix string, hbm, ddr Bytes) error {
	if err := cmp.Or(inRange("hbm", hbm, 0, maxBytes), inRange("ddr", ddr, 0, maxBytes)); err != nil {
		return fmt.Errorf("%s%w", prefix, err)
	}
	return nil
}

// inRange refuses NaN too.
func inRange[T int | int64 | float64 | Bytes](key string, v, least, most T) error {
	if v >= least && v <= most {
		return nil
	}
	return fmt.Errorf("%s: %v is outside the limits of %v to %v", key, v, least, most)
}

func oneOf[T ~string](key string, v T, known []T) error {
	if slices.Contains(known, v) {
		return nil
	}
	return fmt.Errorf("%s: %.40q is not one of %q", key, v, known)
}
