package collectives

import (
	"cmp"
	"slices"
	"unsafe"
)

// extents finds the parts of a destination that overlap each other or the source.
// Parts that were cut from one slice do so as soon as one grows.
type extents []extent

type extent struct {
	start, end uintptr
	part       int // of the destination, or ofSource
}

const ofSource = -1

// add takes memory on the heap, where it does not move.
func (all *extents) add(memory []byte, part int) {
	if len(memory) > 0 {
		start := uintptr(unsafe.Pointer(&memory[0]))
		*all = append(*all, extent{start, start + uintptr(len(memory)), part})
	}
}

// evict calls move for enough parts that the rest overlap nothing.
func (all extents) evict(move func(part int)) {
	slices.SortFunc(all, func(a, b extent) int { return cmp.Compare(a.start, b.start) })
	var kept extent       // the last part that stays
	var sourceEnd uintptr // of those so far
	for _, e := range all {
		switch {
		case e.part == ofSource:
			if sourceEnd = max(sourceEnd, e.end); e.start < kept.end {
				move(kept.part)
				kept = extent{}
			}
		case e.start < max(kept.end, sourceEnd):
			move(e.part)
		default:
			kept = e
		}
	}
}
