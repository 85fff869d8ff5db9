package mesh

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/world"
)

// ErrNotMember is wrapped by the error for a rank that is not in the mesh,
// pipeline, stage or job that it was looked for in.
var ErrNotMember = errors.New("not a member")

// devices is a list of distinct ranks that can be searched in constant time.
type devices struct {
	count    int
	ranks    []world.Rank // nil for 0 to count-1
	position map[world.Rank]int
}

func wholeJob(size world.Rank) (devices, error) {
	if size == 0 || size == world.NoRank {
		return devices{}, fmt.Errorf("mesh: a job cannot have %d ranks", size)
	}
	return devices{count: int(size)}, nil
}

func listed(ranks []world.Rank) (devices, error) {
	if _, err := sortedSet(ranks); err != nil {
		return devices{}, err
	}
	position := make(map[world.Rank]int, len(ranks))
	for at, rank := range ranks {
		position[rank] = at
	}
	return devices{len(ranks), slices.Clone(ranks), position}, nil
}

// sortedSet returns a sorted copy of ranks, if they can form a group.
func sortedSet(ranks []world.Rank) ([]world.Rank, error) {
	if len(ranks) == 0 {
		return nil, errors.New("mesh: the list of ranks is empty")
	}
	sorted := slices.Clone(ranks)
	slices.Sort(sorted)
	for i, rank := range sorted {
		if rank == world.NoRank {
			return nil, errors.New("mesh: the list of ranks holds NoRank")
		}
		if i > 0 && rank == sorted[i-1] {
			return nil, fmt.Errorf("mesh: rank %d is repeated", rank)
		}
	}
	return sorted, nil
}

func (d devices) find(rank world.Rank) (int, error) {
	if d.ranks == nil && rank < world.Rank(d.count) {
		return int(rank), nil
	}
	if at, ok := d.position[rank]; ok {
		return at, nil
	}
	return 0, fmt.Errorf("mesh: rank %d is %w of these %d ranks", rank, ErrNotMember, d.count)
}

func (d devices) rankAt(at int) world.Rank {
	if d.ranks == nil {
		return world.Rank(at)
	}
	return d.ranks[at]
}

func (d devices) slice(lo, hi int) []world.Rank {
	ranks := make([]world.Rank, hi-lo)
	for i := range ranks {
		ranks[i] = d.rankAt(lo + i)
	}
	return ranks
}
