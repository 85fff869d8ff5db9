package partition

// order is the sequence of an epoch's ids: shard after shard in shuffled order,
// each shuffled within itself. A full shuffle is the case of a single shard,
// and no shuffle the case of identity permutations.
type order struct {
	shardSize  uint64
	fullShards uint64
	shortSize  uint64 // the last shard's samples, if it is not full
	shortAt    uint64 // where in the sequence that shard begins

	shards, withinFull, withinShort permutation
	shardsKey, withinKey            uint64
}

func newOrder(s State) order {
	n := uint64(s.Samples)
	o := order{shardSize: max(n, 1)}
	if s.ShardSize > 0 {
		o.shardSize = uint64(s.ShardSize)
	}
	o.fullShards, o.shortSize = n/o.shardSize, n%o.shardSize
	if !s.Shuffle {
		return o
	}
	key := derive(derive(s.Seed, 0), uint64(s.Epoch))
	o.shardsKey, o.withinKey = derive(key, 0), derive(key, 1)
	// Left at the end, the short shard would be the tail that every epoch drops.
	o.shortAt = scale(derive(key, 2), o.fullShards+1) * o.shardSize
	o.shards = newPermutation(o.fullShards)
	o.withinFull = newPermutation(o.shardSize)
	o.withinShort = newPermutation(o.shortSize)
	return o
}

// read yields the ids at places lo to hi-1 of the sequence, and reports whether
// yield wants more.
func (o *order) read(lo, hi uint64, yield func(Sample) bool) bool {
	for lo < hi {
		s, offset := o.shardAt(lo)
		count := min(hi-lo, s.size-offset)
		if count == 1 {
			if !yield(Sample{ID: int64(s.first + s.within.apply(s.key, offset))}) {
				return false
			}
		} else if !s.read(offset, offset+count, yield) {
			return false
		}
		lo += count
	}
	return true
}

// shardAt returns the shard at a place in the sequence, and how far into it
// the place lies.
func (o *order) shardAt(place uint64) (s shard, offset uint64) {
	if place >= o.shortAt {
		if place-o.shortAt < o.shortSize {
			return shard{o.fullShards * o.shardSize, o.shortSize, derive(o.withinKey, o.fullShards), &o.withinShort}, place - o.shortAt
		}
		place -= o.shortSize
	}
	var index uint64
	if o.fullShards > 1 {
		index, place = o.shards.apply(o.shardsKey, place/o.shardSize), place%o.shardSize
	}
	return shard{index * o.shardSize, o.shardSize, derive(o.withinKey, index), &o.withinFull}, place
}

type shard struct {
	first, size uint64 // its ids
	key         uint64
	within      *permutation
}

func (s shard) read(lo, hi uint64, yield func(Sample) bool) bool {
	var buffer [runLength]uint64
	for ; lo < hi; lo += runLength {
		run := buffer[:min(hi-lo, runLength)]
		s.within.applyRun(run, s.key, lo)
		for _, offset := range run {
			if !yield(Sample{ID: int64(s.first + offset)}) {
				return false
			}
		}
	}
	return true
}
