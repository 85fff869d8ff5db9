package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tutti-hpc/tutti/planner/internal/place"
	"github.com/tutti-hpc/tutti/world"
)

// origin is a saved plan, matched with the tables and devices of a problem.
type origin struct {
	tables         []savedTable // one for each of the problem's
	added, removed []string
}

// savedTable is where the data of a table lies. A new table has no shards.
type savedTable struct {
	*Table
	layout      Layout
	shards      []savedShard
	byDevice    []int    // the order of shards by their present device
	cut         *cut     // the one that has the saved layout, or is nearest to it; nil if none is
	exact       bool     // it has that very layout
	extent      [2]int64 // the rows and columns that were saved
	weightBytes float64  // of one weight with its optimizer state
}

type savedShard struct {
	was  world.Rank // its device as the saved plan numbers it
	now  int        // as the problem does, or place.None if it has left the cluster
	lost bool
}

func newOrigin(p *Problem, saved *Plan, lost []int) (*origin, error) {
	if err := checkSaved(saved); err != nil {
		return nil, fmt.Errorf("the saved plan: %w", err)
	}
	devices, err := p.Topology.renumber(saved, lost)
	if err != nil {
		return nil, err
	}
	o := &origin{tables: make([]savedTable, len(p.Tables))}
	unmatched := maps.Clone(saved.Devices)
	for i := range p.Tables {
		t, s := &p.Tables[i], &o.tables[i]
		s.Table, s.layout = t, saved.Layouts[t.Name]
		// Shards and a shape cannot be compared, so a table that has changed kind is new.
		if len(saved.Devices[t.Name]) == 0 || t.hasShape() != (len(s.layout.Shards) > 0) {
			s.layout, o.added = Layout{}, append(o.added, t.Name)
			continue
		}
		delete(unmatched, t.Name)
		for n, d := range saved.Devices[t.Name] {
			s.shards, s.byDevice = append(s.shards, devices[d]), append(s.byDevice, n)
		}
		slices.SortStableFunc(s.byDevice, func(a, b int) int { return s.shards[a].now - s.shards[b].now })
		if t.hasShape() {
			e, last := p.estimator(t), s.layout.Shards[len(s.shards)-1]
			s.weightBytes = float64(e.element * (1 + e.statePerWeight))
			s.extent = [2]int64{last.Offsets[0] + last.Sizes[0], last.Offsets[1] + last.Sizes[1]}
		}
	}
	o.removed = slices.Sorted(maps.Keys(unmatched))
	return o, nil
}

// checkSaved checks what can be checked of a plan without its problem.
func checkSaved(saved *Plan) error {
	if err := checkVersion(saved.Version); err != nil {
		return err
	}
	shards := 0
	for _, name := range slices.Sorted(maps.Keys(saved.Devices)) {
		devices := saved.Devices[name]
		if shards += len(devices); shards > MaxShards {
			return errTooManyShards
		}
		err := Topology{Hosts: cmp.Or(len(saved.Loads), MaxDevices), DevicesPerHost: 1}.checkDevices("devices", devices)
		if layout, ok := saved.Layouts[name]; ok && err == nil {
			err = checkSavedLayout(layout, len(devices))
		}
		if err != nil {
			return fmt.Errorf("table %q: %w", name, err)
		}
	}
	return nil
}

func checkSavedLayout(layout Layout, devices int) error {
	if len(layout.Shards) != devices || devices == 0 {
		return fmt.Errorf("has %d shards, but the plan gives %d devices", len(layout.Shards), devices)
	}
	last := layout.Shards[devices-1]
	whole := [2]int64{last.Offsets[0] + last.Sizes[0], last.Offsets[1] + last.Sizes[1]}
	return cmp.Or(layout.checkNames(), inRange("rows", whole[0], 1, maxRows), inRange("width", whole[1], 1, maxWidth), layout.covers(whole))
}

// hasHostsOf reports whether a plan may be for hosts of this size, which it does not state.
func (t Topology) hasHostsOf(saved *Plan) bool {
	for _, layout := range saved.Layouts {
		if layout.Sharding == TableRowWise && len(layout.Shards) != t.DevicesPerHost {
			return false
		}
	}
	return len(saved.Loads)%t.DevicesPerHost == 0
}

// renumber says what has become of each device of a saved plan.
func (t Topology) renumber(saved *Plan, lost []int) ([]savedShard, error) {
	if len(lost) > 0 && !t.hasHostsOf(saved) {
		return nil, fmt.Errorf("lost hosts: the saved plan is not for hosts of %d devices, so it is unknown which devices they had", t.DevicesPerHost)
	}
	count := len(saved.Loads)
	if count == 0 { // a plan without loads does not say how large its cluster was
		count = t.devices()
		for _, devices := range saved.Devices {
			for _, d := range devices {
				count = max(count, int(d)+1)
			}
		}
	}
	hosts := (count + t.DevicesPerHost - 1) / t.DevicesPerHost
	isLost := make([]bool, hosts)
	for _, h := range lost {
		if h < 0 || h >= hosts {
			return nil, fmt.Errorf("lost hosts: the saved plan has no host %d; the last is %d", h, hosts-1)
		}
		isLost[h] = true
	}
	devices := make([]savedShard, 0, count)
	dropped := 0
	for h := range hosts {
		for local := range t.DevicesPerHost {
			d := savedShard{world.Rank(h*t.DevicesPerHost + local), (h-dropped)*t.DevicesPerHost + local, isLost[h]}
			if d.lost || d.now >= t.devices() {
				d.now = place.None
			}
			devices = append(devices, d)
		}
		if isLost[h] && hosts-dropped > t.Hosts {
			dropped++
		}
	}
	return devices, nil
}
