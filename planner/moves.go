package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/planner/internal/place"
	"github.com/tutti-hpc/tutti/world"
)

// displaced returns the bytes that must move whatever the plan, since no device has them.
func (o *origin) displaced() (total float64) {
	for _, s := range o.tables {
		for n, shard := range s.shards {
			switch {
			case shard.now != place.None || s.layout.Sharding == DataParallel:
			case s.hasShape():
				total += float64(float64(s.layout.Shards[n].overlap(Block{Sizes: [2]int64{s.Rows, s.Width}}).weights()) * s.weightBytes)
			case n < len(s.Shards):
				total += float64(s.Shards[n].HBM + s.Shards[n].DDR)
			}
		}
	}
	return total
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
