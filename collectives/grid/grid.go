package grid

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/world"
)

// maxDims is NumPy's limit.
const maxDims = 64

// A Grid gives each member of a group a place in a Cartesian grid.
type Grid struct {
	group    *collectives.Group
	halos    *collectives.Group // a copy of it, so that no message of the user's meets ours
	dims     []int
	periodic []bool
	coords   []int
	node     int // this rank's host

	arrays uint32 // how many were made
	ended  error  // why no halo can be updated any more
}

// New arranges g's ranks with dims[d] of them along dimension d. It is collective.
// It chooses the sizes that are 0, as alike as they can be and the larger first.
// periodic says which dimensions wrap around; nil means none.
func New(ctx context.Context, g *collectives.Group, dims []int, periodic []bool) (*Grid, error) {
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	chosen, invalid := chooseDims(dims, int(g.Size()))
	if invalid == nil && len(periodic) != len(dims) {
		invalid = fmt.Errorf("dims has %d entries, but periodic has %d", len(dims), len(periodic))
	}
	if err := g.Agree(ctx, fmt.Sprintf("on a grid of %v ranks, periodic %v", chosen, periodic), invalid); err != nil {
		return nil, report("New", err)
	}
	place, err := g.World()
	if err != nil {
		return nil, report("New", err)
	}
	halos, err := g.Dup(ctx)
	if err != nil {
		return nil, report("New", err)
	}
	grid := &Grid{group: g, halos: halos, dims: chosen, periodic: slices.Clone(periodic), node: place.Node()}
	grid.coords = grid.coordsOf(g.Rank())
	return grid, nil
}

// Dims returns the number of ranks along each dimension.
func (g *Grid) Dims() []int { return slices.Clone(g.dims) }

// Coords returns this rank's place along each dimension.
func (g *Grid) Coords() []int { return slices.Clone(g.coords) }

// Neighbor returns the rank that is so many steps from this one along each
// dimension, such as Neighbor(0, -1) for the one to the left. Beyond an edge that is
// not periodic there is none. It panics unless it gets a number for each dimension.
func (g *Grid) Neighbor(steps ...int) (rank collectives.Rank, ok bool) {
	checkCoordinates("Neighbor", len(steps), len(g.dims))
	for d, size := range g.dims {
		at := g.coords[d] + steps[d]
		if g.periodic[d] {
			at = (at%size + size) % size
		}
		if at < 0 || at >= size {
			return world.NoRank, false
		}
		rank = rank*collectives.Rank(size) + collectives.Rank(at)
	}
	return rank, true
}

// Along returns a new group of the ranks that differ from this one only along the
// given dimensions, in their order in the grid. In two dimensions, Along(ctx, 1) is
// this rank's row and Along(ctx, 0) its column. It is collective over the whole
// grid, and the caller closes the group.
func (g *Grid) Along(ctx context.Context, dims ...int) (*collectives.Group, error) {
	var invalid error
	steps := make([]int, len(g.dims))
	for _, d := range dims {
		if d < 0 || d >= len(g.dims) {
			invalid = fmt.Errorf("a grid of %d dimensions has no dimension %d", len(g.dims), d)
		} else {
			steps[d] = -g.coords[d]
		}
	}
	if err := g.group.Agree(ctx, fmt.Sprint("on groups along dimensions ", slices.Sorted(slices.Values(dims))), invalid); err != nil {
		return nil, report("Along", err)
	}
	first, _ := g.Neighbor(steps...)
	along, err := g.group.Split(ctx, int(first), 0)
	return along, report("Along", err)
}

// Close frees what the grid needs to update halos, as the end of the job does too. It
// is local, and leaves the group open and the arrays' data in place.
func (g *Grid) Close() error {
	g.ended = cmp.Or(g.ended, collectives.ErrClosed)
	return report("Close", g.halos.Close())
}

func (g *Grid) coordsOf(rank collectives.Rank) []int {
	coords := make([]int, len(g.dims))
	for d, rest := len(coords)-1, int(rank); d >= 0; d-- {
		coords[d], rest = rest%g.dims[d], rest/g.dims[d]
	}
	return coords
}

// beside is Neighbor along one dimension.
func (g *Grid) beside(dim, step int) (collectives.Rank, bool) {
	steps := make([]int, len(g.dims))
	steps[dim] = step
	return g.Neighbor(steps...)
}

func checkCoordinates(call string, got, dims int) {
	if got != dims {
		panic(fmt.Sprintf("grid: %s: %d coordinates for %d dimensions", call, got, dims))
	}
}

func report(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("grid: %s: %w", call, err)
}
