package checkpoint

import (
	"context"
	"fmt"
	"io"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint/internal/region"
	"github.com/tutti-hpc/tutti/world"
)

// Verify reads all that a load could need of v, and returns the first fault, which
// wraps [ErrDamaged] if it lies in the files. For a version that its job has deleted
// meanwhile, the error wraps [os.ErrNotExist] and not ErrDamaged.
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
	if err := from.readBlocks(indexName, indexOwner, drain); err != nil {
		return err
	}

	tiles := newTileReader(from)
	defer tiles.close()
	var failure error // of a file other than the index
	err = from.readIndex(func(x *indexReader) error {
		for _, e := range x.entries {
			boxes, err := x.boxes(e, everyBox)
			if err != nil {
				return err
			}
			for _, b := range boxes {
				if failure = tiles.read(ctx, e.Array, b, b.Box, everyTile{}); failure != nil {
					return nil
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return failure
}

// everyTile has all tiles verified, and keeps none.
type everyTile struct{}

func (everyTile) needs(region.Box) bool { return true }
func (everyTile) take(*region.Strip)    {}
