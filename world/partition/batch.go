package partition

import (
	"iter"
	"sort"
)

// Sample is one entry of a batch.
type Sample struct {
	// ID runs from 0 to State.Samples-1.
	ID int64
	// Padding marks an entry that only makes this rank's batch as long as the
	// others'. Its ID repeats a sample of the same global batch, so it can be
	// loaded like any other; give it no weight.
	Padding bool
}

// Batch is one rank's share of one global batch. It is a small immutable value
// that may be handed to another goroutine.
type Batch struct {
	p          *Partition
	step       uint64
	start, end uint64 // the epoch's consumed count before and after this step
}

// Step counts the global batches since the State that the Partition was made from.
func (b Batch) Step() int64 { return int64(b.step) }

// Len is the number of entries, padding included. It is the same on every rank:
// the samples of the global batch divided by the ranks, rounded up.
func (b Batch) Len() int64 { return int64((b.end-b.start-1)/b.p.ranks + 1) }

// StateAfter is the State to save once every rank has finished this step and
// all before it. It is the same on every rank.
func (b Batch) StateAfter() State {
	s := b.p.state
	s.Consumed = int64(b.end)
	return s
}

// Samples yields the batch's entries. Only the last can be padding.
func (b Batch) Samples() iter.Seq[Sample] {
	return func(yield func(Sample) bool) { b.each(yield) }
}

func (b Batch) each(yield func(Sample) bool) bool {
	size := b.end - b.start
	lo, hi := cut(size, b.p.rank, b.p.ranks)
	if !b.read(lo, hi, yield) {
		return false
	}
	if (hi-lo)*b.p.ranks >= size {
		return true
	}
	// Repeat this rank's last sample, whose shard is open, or else any.
	repeat := b.p.rank % size
	if hi > lo {
		repeat = hi - 1
	}
	return b.read(repeat, repeat+1, func(s Sample) bool { return yield(Sample{ID: s.ID, Padding: true}) })
}

// read yields slots lo to hi-1 of the global batch.
//
// The epoch's order is cut into contiguous lanes, and the job consumes one
// sample from each lane in turn. A global batch lists its samples lane by lane,
// so that a rank's slots lie in the same few lanes at every step.
func (b Batch) read(lo, hi uint64, yield func(Sample) bool) bool {
	lanes := b.p.lanes
	if lanes == 1 {
		return b.p.order.read(b.start+lo, b.start+hi, yield)
	}
	before, after := deal(b.start, lanes), deal(b.end, lanes)
	firstSlot := func(lane uint64) uint64 { return after.below(lane) - before.below(lane) }
	for lane := uint64(0); lo < hi; lane++ {
		if firstSlot(lane+1) <= lo {
			lane = uint64(sort.Search(int(lanes), func(l int) bool { return firstSlot(uint64(l)+1) > lo }))
		}
		place := b.p.inLanes.below(lane) + before.in(lane) + lo - firstSlot(lane)
		count := min(hi, firstSlot(lane+1)) - lo
		if !b.p.order.read(place, place+count, yield) {
			return false
		}
		lo += count
	}
	return true
}
