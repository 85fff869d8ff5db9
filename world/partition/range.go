package partition

import (
	"fmt"

	"github.com/tutti-hpc/tutti/world"
)

// Range returns the items lo <= i < hi that rank owns when n items are cut, in
// order, into size contiguous ranges. The first n%size ranges are one item
// longer than the rest; with fewer items than ranks the rest are empty.
func Range[I world.Integer](n I, rank, size world.Rank) (lo, hi I, err error) {
	if n < 0 {
		return 0, 0, fmt.Errorf("partition: the number of items is negative: %d", n)
	}
	if rank >= size {
		return 0, 0, fmt.Errorf("partition: rank %d is not below the size %d", rank, size)
	}
	first, end := cut(uint64(n), uint64(rank), uint64(size))
	return I(first), I(end), nil
}

// dealt is the outcome of dealing items to parts in turn.
type dealt struct {
	each   uint64 // every part has this many
	longer uint64 // and this many parts have one more
}

func deal(items, parts uint64) dealt { return dealt{items / parts, items % parts} }

// below counts the items of all parts before part.
func (d dealt) below(part uint64) uint64 { return part*d.each + min(part, d.longer) }

func (d dealt) in(part uint64) uint64 { return d.below(part+1) - d.below(part) }

func cut(items, part, parts uint64) (lo, hi uint64) {
	d := deal(items, parts)
	return d.below(part), d.below(part + 1)
}
