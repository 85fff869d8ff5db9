package checkpoint

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint/internal/region"
	"github.com/tutti-hpc/tutti/world"
)

// Verify reads all of v but the results of [AllReduce], which a job can compute
// again. It returns the first fault, which wraps [ErrDamaged] if it lies in the files.
// For a version that its job has deleted meanwhile, the error wraps [os.ErrNotExist]
// and not ErrDamaged.
func (v Version) Verify(ctx context.Context) error {
	if err := v.from.explain(v.from.verify(ctx)); err != nil {
		return fmt.Errorf("checkpoint: verify version %d: %w", v.Number, err)
	}
	return nil
}

func (from source) verify(ctx context.Context) error {
	var found head
	drain := func(r *blockReader, h head) error {
		found = h
		_, err := io.Copy(interruptible{ctx: ctx, Writer: io.Discard}, r)
		return err
	}
	err := from.readBlocks(globalName, world.NoRank, drain)
	for rank := collectives.Rank(0); rank < found.Locals && err == nil; rank++ {
		err = from.readBlocks(localName(rank), rank, drain)
	}
	if err != nil || found.format != formatSharded {
		return err
	}
	return from.verifyShards(ctx, found.label)
}

func (from source) verifyShards(ctx context.Context, l label) error {
	var fetches []fetch
	sizes := map[collectives.Rank]int{}
	err := from.readIndex(func(x *indexReader) error {
		for _, e := range x.entries {
			boxes, err := x.wholeArray(e)
			if err != nil {
				return err
			}
			for _, b := range boxes {
				fetches = append(fetches, fetch{b, &e.Array, b.Box, everyTile{}})
				sizes[b.rank] = max(sizes[b.rank], b.start+b.size(e.ElementSize))
			}
		}
		_, err := io.Copy(io.Discard, x.r)
		return err
	})
	if err != nil {
		return err
	}
	tiles := newTileReader(from)
	defer tiles.close()
	if err := tiles.read(ctx, fetches); err != nil {
		return err
	}
	for _, l.Owner = range slices.Sorted(maps.Keys(sizes)) {
		if err := from.checkAroundTiles(l, sizes[l.Owner]); err != nil {
			return readFailure(shardsName(l.Owner), err)
		}
	}
	return nil
}

// checkAroundTiles looks at the parts of a file of shards that no load reads.
func (from source) checkAroundTiles(l label, size int) error {
	f, err := openSized(from.dir.join(shardsName(l.Owner)))
	if err != nil {
		return err
	}
	defer f.close()
	h, err := readHead(f)
	if err == nil && (h != head{formatSharded, l} || f.size != int64(size)) {
		return damagef("its head or its length has changed")
	}
	return err
}

// everyTile has all tiles verified, and keeps none.
type everyTile struct{}

func (everyTile) needs(region.Box) bool { return true }
func (everyTile) take(*region.Strip)    {}
