package mesh

import (
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/world"
)

// Pipeline is an immutable list of distinct ranks, cut into consecutive stages.
// Stages may differ in size, which a [Mesh] cannot express; give each its own
// mesh with [FromRanks].
type Pipeline struct {
	devices
	bounds []int // stage s is positions bounds[s] to bounds[s+1]-1
}

// NewPipeline cuts ranks, in the order given, into stages of the given sizes.
func NewPipeline(ranks []world.Rank, stageSizes ...int) (*Pipeline, error) {
	d, err := listed(ranks)
	if err != nil {
		return nil, err
	}
	bounds, total := []int{0}, 0
	for stage, size := range stageSizes {
		if size < 1 || size > d.count {
			return nil, fmt.Errorf("mesh: stage %d has size %d, outside 1 to %d", stage, size, d.count)
		}
		total += size
		bounds = append(bounds, total)
	}
	if total != d.count {
		return nil, fmt.Errorf("mesh: the stage sizes add up to %d, not to the %d ranks", total, d.count)
	}
	return &Pipeline{d, bounds}, nil
}

// Size is the number of ranks in all stages.
func (p *Pipeline) Size() world.Rank { return world.Rank(p.count) }

// NumStages is the number of stages.
func (p *Pipeline) NumStages() int { return len(p.bounds) - 1 }

// Stage returns the ranks of a stage, in order.
func (p *Pipeline) Stage(stage int) ([]world.Rank, error) {
	lo, hi, err := p.span(stage)
	if err != nil {
		return nil, err
	}
	return p.slice(lo, hi), nil
}

// StageOf returns the stage that holds rank, or [ErrNotMember].
func (p *Pipeline) StageOf(rank world.Rank) (int, error) {
	at, err := p.find(rank)
	if err != nil {
		return 0, err
	}
	next, _ := slices.BinarySearch(p.bounds, at+1)
	return next - 1, nil
}

// Slice cuts a stage into equal consecutive pieces, and returns the one that
// holds rank. For a rank outside that stage it gives [ErrNotMember].
func (p *Pipeline) Slice(rank world.Rank, stage, pieces int) ([]world.Rank, error) {
	lo, hi, err := p.span(stage)
	if err != nil {
		return nil, err
	}
	if pieces < 1 || (hi-lo)%pieces != 0 {
		return nil, fmt.Errorf("mesh: the %d ranks of stage %d cannot be cut into %d equal pieces", hi-lo, stage, pieces)
	}
	at, err := p.find(rank)
	if err != nil || at < lo || at >= hi {
		return nil, fmt.Errorf("mesh: rank %d is %w of stage %d", rank, ErrNotMember, stage)
	}
	width := (hi - lo) / pieces
	first := at - (at-lo)%width
	return p.slice(first, first+width), nil
}

func (p *Pipeline) span(stage int) (lo, hi int, err error) {
	if stage < 0 || stage >= p.NumStages() {
		return 0, 0, fmt.Errorf("mesh: there is no stage %d in a pipeline of %d", stage, p.NumStages())
	}
	return p.bounds[stage], p.bounds[stage+1], nil
}
