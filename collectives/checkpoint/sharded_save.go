package checkpoint

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint/internal/region"
)

// SaveSharded is [Store.Save] that also stores the boxes that each rank holds of
// named arrays, in the same version. It is collective. Any job can load any boxes
// of those arrays with [Store.LoadSharded].
//
// A rank passes any number of boxes, even none, whose memory must not change during
// the call. Together the ranks' boxes must hold each element of each array once. A
// gap, an overlap, or boxes that differ about an array's shape or element type are
// an error on all ranks that names the array, and nothing is written.
func (s *Store) SaveSharded(ctx context.Context, global, local any, shards ...Shard) error {
	return s.saveNext(ctx, state{global: global, local: local, sharded: true, shards: shards})
}

// maxBoxes bounds the coordinator's memory, since it checks all boxes.
var maxBoxes = 1 << 24

// A shardPlan is what one rank is to write of the arrays.
type shardPlan struct {
	holdings []holding
	layout   [][]storedBox
	index    []indexEntry // on the coordinator
}

// planShards is collective, and succeeds if the ranks' boxes make whole arrays.
func (s *Store) planShards(ctx context.Context, holdings []holding) (*shardPlan, error) {
	p := &shardPlan{holdings: holdings, layout: layOut(holdings, s.g.Rank())}
	own, total := make([]indexEntry, len(holdings)), []int{0}
	for i, h := range holdings {
		own[i] = indexEntry{Array: h.Array, Count: len(h.boxes)}
		for _, b := range p.layout[i] {
			own[i].Boxes = appendBox(own[i].Boxes, b)
		}
		total[0] += max(len(h.boxes), 1)
	}
	if err := collectives.AllReduce(ctx, s.g, total, collectives.Sum); err != nil {
		return nil, err
	}
	if total[0] > maxBoxes {
		return nil, fmt.Errorf("the ranks have %d boxes in all, and the limit is %d: join neighbouring boxes, or small arrays", total[0], maxBoxes)
	}
	all, err := collectives.GatherValues(ctx, s.g, own, coordinator)
	if err != nil {
		return nil, err
	}
	return p, s.onCoordinator(ctx, func() (err error) {
		p.index, err = makeIndex(all)
		return err
	})
}

// makeIndex joins the entries of all ranks, and checks them.
func makeIndex(byRank [][]indexEntry) (index []indexEntry, err error) {
	type joined struct {
		indexEntry
		firstRank int
	}
	byName := map[string]*joined{}
	for rank, entries := range byRank {
		for _, e := range entries {
			j := byName[e.Name]
			if j == nil {
				j = &joined{indexEntry{Array: e.Array}, rank}
				byName[e.Name] = j
			}
			if !j.matches(e.Array) {
				return nil, e.errorf("rank %d takes it for %s, and rank %d for %s", j.firstRank, j.form(), rank, e.form())
			}
			j.Count, j.Boxes = j.Count+e.Count, append(j.Boxes, e.Boxes...)
		}
	}
	x := &indexReader{r: bufio.NewReader(nil), ranks: collectives.Rank(len(byRank))}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		e := byName[name].indexEntry
		x.r.Reset(bytes.NewReader(e.Boxes))
		stored, err := x.boxes(e, everyBox)
		if err == nil {
			err = checkCover(e.Array, stored)
		}
		if err != nil {
			return nil, err
		}
		index = append(index, e)
	}
	return index, nil
}

func boxesOf(stored []storedBox) []region.Box {
	boxes := make([]region.Box, len(stored))
	for i, b := range stored {
		boxes[i] = b.Box
	}
	return boxes
}

func checkCover(a Array, stored []storedBox) error {
	boxes := boxesOf(stored)
	if i, j, found := region.Overlap(boxes); found {
		return a.errorf("the box %v of rank %d overlaps the box %v of rank %d: save each element on one rank only",
			boxes[i], stored[i].rank, boxes[j], stored[j].rank)
	}
	if missing, first := region.Gap(a.Shape, boxes); missing > 0 {
		return a.errorf("the boxes leave a gap: no rank holds %d of its %d elements, of which the first is %v",
			missing, region.Whole(a.Shape).Volume(), first)
	}
	return nil
}

// writeShards writes this rank's boxes, if it has any, and the coordinator's index.
func (s *Store) writeShards(ctx context.Context, dir directory, l label, p *shardPlan) error {
	if slices.ContainsFunc(p.holdings, func(h holding) bool { return len(h.boxes) > 0 }) {
		l.Owner = s.g.Rank()
		err := s.writeFile(ctx, dir.join(shardsName(l.Owner)), func(w io.Writer) error { return encodeTiles(w, l, p.holdings, p.layout) })
		if err != nil {
			return err
		}
	}
	if !s.isCoordinator() {
		return nil
	}
	l.Owner = indexOwner
	return s.writeFile(ctx, dir.join(indexName), func(w io.Writer) error {
		_, err := encodeBlocks(w, l.head(formatSharded), func(w io.Writer) error { return encodeIndex(w, s.g.Size(), p.index) })
		return err
	})
}
