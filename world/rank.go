package world

import (
	"fmt"
	"math"
)

// Rank numbers a process within a job or a group, from 0.
type Rank uint32

// NoRank is never a valid peer. Rank(0)-1 wraps around to it, so that the
// mistake is refused wherever a peer is expected.
const NoRank Rank = math.MaxUint32

// Integer covers Go's integer types and the types defined on them.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// ToRank converts v to a Rank. It refuses v < 0 and v >= NoRank.
func ToRank[I Integer](v I) (Rank, error) {
	if v < 0 || uint64(v) >= uint64(NoRank) {
		return NoRank, fmt.Errorf("world: %d is not a rank: ranks run from 0 to %d", v, NoRank-1)
	}
	return Rank(v), nil
}

// Shift returns the rank delta places after r on a ring of size ranks; a
// negative delta goes backwards. It returns NoRank if r is not on that ring.
func (r Rank) Shift(delta int, size Rank) Rank {
	if r >= size {
		return NoRank
	}
	n := int64(size)
	return Rank((int64(r) + int64(delta)%n + n) % n)
}
