package planner

import (
	"cmp"
	"fmt"
	"maps"
	"math"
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

// renumber says what has become of each device of a saved plan.
func (t Topology) renumber(saved *Plan, lost []int) ([]savedShard, error) {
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

// homes lists the devices that hold a part of the table.
func (s *savedTable) homes(p part) (homes []int) {
	shards := s.shards
	if p.single {
		shards = shards[min(p.first, len(shards)):min(p.first+1, len(shards))]
	}
	for _, shard := range shards {
		if shard.now != place.None {
			homes = append(homes, shard.now)
		}
	}
	return homes
}

// on returns the numbers of the saved shards that a device holds.
func (s *savedTable) on(device int) []int {
	first, end := 0, len(s.byDevice)
	if end > 8 {
		first, _ = slices.BinarySearchFunc(s.byDevice, device, func(n, device int) int { return s.shards[n].now - device })
	}
	for first < end && s.shards[s.byDevice[first]].now < device {
		first++
	}
	last := first
	for last < end && s.shards[s.byDevice[last]].now == device {
		last++
	}
	return s.byDevice[first:last]
}

// fee returns the bytes that must be moved for a shard of a cut to be on a
// device. Any change counts as at least one, so that none is made for nothing.
func (s *savedTable) fee(c *cut, shard, device int) float64 {
	switch {
	case len(s.shards) == 0, !s.hasShape() && shard >= len(s.shards):
		return 0
	case c == s.cut && s.exact && s.shards[shard].now == device:
		return 0
	case !s.hasShape():
		return max(c.Shard(shard).Bytes(), 1)
	}
	b := c.blockAt(s.Table, shard)
	missing := b.overlap(Block{Sizes: s.extent}).weights()
	if c.storage == s.layout.Storage {
		for _, n := range s.on(device) {
			missing -= b.overlap(s.layout.Shards[n]).weights()
		}
	}
	if missing == 0 && c == s.cut && !s.exact {
		return 0
	}
	return max(math.Ceil(float64(missing)*s.weightBytes), 1)
}

// appendMoves lists what fee counts.
func (s *savedTable) appendMoves(moves []Move, c *cut, shard, device int) []Move {
	move := func(n int, b Block, size Bytes) Move {
		return Move{s.Name, shard, s.shards[n].was, world.Rank(device), s.shards[n].lost, b.Offsets, b.Sizes, size}
	}
	if s.fee(c, shard, device) == 0 {
		return moves
	}
	if !s.hasShape() {
		return append(moves, move(shard, Block{}, s.Shards[shard].HBM+s.Shards[shard].DDR))
	}
	b := c.blockAt(s.Table, shard)
	for _, n := range s.sources(b, shard, device) {
		if part := b.overlap(s.layout.Shards[n]); part.weights() > 0 && (s.shards[n].now != device || c.storage != s.layout.Storage) {
			moves = append(moves, move(n, part, Bytes(math.Ceil(float64(part.weights())*s.weightBytes))))
		}
	}
	return moves
}

// sources returns the saved shards that a block may take data from. Of replicas
// it is one: the device's own, or else one that is not lost, each in turn.
func (s *savedTable) sources(b Block, shard, device int) (sources []int) {
	if s.layout.Sharding == DataParallel {
		if own := s.on(device); len(own) > 0 {
			return own[:1]
		}
		n := shard % len(s.shards)
		for tried := 1; tried < len(s.shards) && s.shards[n].lost; tried++ {
			n = (n + 1) % len(s.shards)
		}
		return []int{n}
	}
	axis := s.layout.Sharding.axis()
	n, _ := slices.BinarySearchFunc(s.layout.Shards, b.Offsets[axis]+1, func(saved Block, at int64) int {
		return cmp.Compare(saved.Offsets[axis]+saved.Sizes[axis], at)
	})
	for ; n < len(s.shards) && s.layout.Shards[n].Offsets[axis] < b.Offsets[axis]+b.Sizes[axis]; n++ {
		sources = append(sources, n)
	}
	return sources
}

func (b Block) overlap(other Block) (both Block) {
	for axis := range b.Offsets {
		both.Offsets[axis] = max(b.Offsets[axis], other.Offsets[axis])
		both.Sizes[axis] = max(min(b.Offsets[axis]+b.Sizes[axis], other.Offsets[axis]+other.Sizes[axis])-both.Offsets[axis], 0)
	}
	return both
}

func (b Block) weights() int64 { return b.Sizes[0] * b.Sizes[1] }
