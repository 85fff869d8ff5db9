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
	if err := checkRank(rank, size); err != nil {
		return 0, 0, err
	}
	first, end := cut(uint64(n), uint64(rank), uint64(size))
	return I(first), I(end), nil
}

func cut(n, part, parts uint64) (lo, hi uint64) {
	each, longer := n/parts, n%parts
	return part*each + min(part, longer), (part+1)*each + min(part+1, longer)
}

func checkRank(rank, size world.Rank) error {
	if rank >= size {
		return fmt.Errorf("partition: rank %d is not below the size %d", rank, size)
	}
	return nil
}
