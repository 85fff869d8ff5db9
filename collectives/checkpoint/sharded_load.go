package checkpoint

import (
	"context"
	"fmt"

	"github.com/tutti-hpc/tutti/collectives/checkpoint/internal/region"
)

// LoadSharded is [Store.Load] that also fills each box, in place, from the array
// of its name in the same version. It is collective.
//
// The boxes need not be those that were saved, nor the ranks as many. A rank passes
// any number, even none; they may overlap, and leave elements and whole arrays out.
// It reads and verifies little more than their bytes.
//
// An array that the version lacks, or has with another shape or element type, is an
// error on all ranks that names it. That leaves the boxes untouched, unless a damaged
// version was tried first, and so does a directory with no version. After other errors
// their contents are undefined.
func (s *Store) LoadSharded(ctx context.Context, global, local any, shards ...Shard) (version uint64, err error) {
	return s.loadNewest(ctx, state{global: global, local: local, sharded: true, shards: shards})
}

// A gather fills boxes of one array from the stored ones that meet them.
type gather struct {
	holding
	tree *region.Tree // of the boxes to fill

	meeting []int
	part    region.Box
}

func newGather(h holding) *gather {
	boxes := make([]region.Box, len(h.boxes))
	for i, m := range h.boxes {
		boxes[i] = m.Box
	}
	return &gather{holding: h, tree: region.NewTree(boxes), part: region.New(len(h.Shape))}
}

func (g *gather) needs(b region.Box) bool {
	g.meeting = g.tree.AppendMeeting(g.meeting[:0], b)
	return len(g.meeting) > 0
}

func (g *gather) take(tiles *region.Strip) {
	g.needs(tiles.Box)
	for _, i := range g.meeting {
		g.part.Intersect(g.boxes[i].Box, tiles.Box)
		tiles.CopyTo(&g.boxes[i], g.part, g.ElementSize)
	}
}

// fetch is for all that g needs of b, which it must need. However many boxes need a
// tile, it is read once.
func (g *gather) fetch(b storedBox) fetch {
	g.needs(b.Box)
	within := g.boxes[g.meeting[0]].Clone()
	for _, i := range g.meeting {
		within.Include(g.boxes[i].Box)
	}
	return fetch{b, &g.Array, within, g}
}

// filledBy reports whether the stored boxes hold each element that g needs once.
func (g *gather) filledBy(stored []storedBox) bool {
	if _, _, found := region.Overlap(boxesOf(stored)); found {
		return false
	}
	missing := 0
	for _, m := range g.boxes {
		missing += m.Volume()
	}
	for _, b := range stored {
		g.needs(b.Box)
		for _, i := range g.meeting {
			g.part.Intersect(g.boxes[i].Box, b.Box)
			missing -= g.part.Volume()
		}
	}
	return missing == 0
}

// fits checks that the index has each array of holdings, in the same form.
func (x *indexReader) fits(holdings []holding) error {
	saved := map[string]Array{}
	for _, e := range x.entries {
		saved[e.Name] = e.Array
	}
	for _, h := range holdings {
		if a, ok := saved[h.Name]; !ok {
			return x.lacks(h.Name)
		} else if !a.matches(h.Array) {
			return h.errorf("it was saved as %s, and is wanted as %s", a.form(), h.form())
		}
	}
	return nil
}

// fetches reads the rest of the index, and finds in it where holdings that fit lie.
func (x *indexReader) fetches(holdings []holding) (fetches []fetch, err error) {
	byName := map[string]*gather{}
	for _, h := range holdings {
		byName[h.Name] = newGather(h)
	}
	for _, e := range x.entries {
		g := byName[e.Name]
		sources, err := x.boxes(e, func(b region.Box) bool { return g != nil && g.needs(b) })
		if err != nil {
			return nil, err
		}
		if g != nil && !g.filledBy(sources) {
			return nil, e.errorf("%w", damagef("its boxes overlap or leave a gap"))
		}
		for _, b := range sources {
			fetches = append(fetches, g.fetch(b))
		}
	}
	return fetches, nil
}

// lacks is the error for an array that is not in the index.
func (x *indexReader) lacks(name string) error {
	const shown = 8
	var names []string
	for _, e := range x.entries[:min(shown, len(x.entries))] {
		names = append(names, e.Name)
	}
	has := fmt.Sprintf("%.200q", names)
	if len(names) == 0 {
		has = "no arrays"
	} else if len(x.entries) > shown {
		has += fmt.Sprintf(" and %d more", len(x.entries)-shown)
	}
	return Array{Name: name}.errorf("it was not saved: the version has %s", has)
}
