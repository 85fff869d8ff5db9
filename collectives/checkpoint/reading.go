package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/world"
)

// A reading is one attempt to load a version. It opens its files before it reads
// much, so that a job that is writing beside it may delete them meanwhile.
type reading struct {
	*Store
	from          source
	global, index *sizedFile // on the coordinator
	local         *sizedFile
	tiles         *tileReader
}

// A summary is what the coordinator tells the others about a version.
type summary struct {
	Label                 label
	GlobalSize, IndexSize int64
}

// read is collective. It sets the values only when all ranks have read everything,
// and fills the boxes last.
func (s *Store) read(ctx context.Context, from source, st state, holdings []holding) (label, error) {
	r := &reading{Store: s, from: from, tiles: newTileReader(from)}
	defer r.close()
	found, err := fromCoordinator(ctx, s, func() (summary, error) { return r.openShared(st) })
	if err != nil {
		return label{}, err
	}
	var localErr error
	if st.local != nil {
		r.local, localErr = openSized(from.dir.join(localName(s.g.Rank())))
	}
	var fetches []fetch
	if st.sharded {
		if fetches, err = r.readIndex(ctx, found.IndexSize, holdings); err != nil {
			return label{}, err
		}
		r.tiles.openAhead(fetches)
	}

	var global, local *staged
	err = r.relayed(ctx, globalName, r.global, found.GlobalSize, world.NoRank, func(blocks *blockReader) (err error) {
		global, err = stage(st.global, blocks)
		return err
	})
	if err != nil {
		return label{}, err
	}
	s.reach(stepRead)
	if st.local != nil {
		if localErr == nil {
			local, localErr = r.readLocal(st.local)
		}
		if err := s.endPhase(ctx, readFailure(localName(s.g.Rank()), localErr)); err != nil {
			return label{}, err
		}
	}
	if st.sharded {
		if err := s.endPhase(ctx, r.tiles.read(ctx, fetches)); err != nil {
			return label{}, err
		}
	}
	global.assign()
	local.assign()
	return found.Label, nil
}

func (r *reading) close() {
	r.global.close()
	r.index.close()
	r.local.close()
	r.tiles.close()
}

// openShared opens the files that all ranks read, and sees whether st suits the version.
func (r *reading) openShared(st state) (found summary, err error) {
	var h head
	if r.global, err = openSized(r.from.dir.join(globalName)); err == nil {
		_, h, err = r.from.start(io.NewSectionReader(r.global, 0, r.global.size), r.global.size, world.NoRank)
	}
	switch {
	case err != nil:
		return found, readFailure(globalName, err)
	case st.local != nil && h.Locals == 0:
		return found, errors.New("it was saved without local state: pass nil for local")
	case st.local != nil && h.Locals != r.g.Size():
		return found, fmt.Errorf("its local state was saved by %d ranks, and this job has %d: load the global state with nil for local, "+
			"and then deal the local states out with SavedRanks and LoadLocalOf", h.Locals, r.g.Size())
	}
	found = summary{Label: h.label, GlobalSize: r.global.size}
	if st.sharded && h.format == formatSharded {
		if r.index, err = openSized(r.from.dir.join(indexName)); err == nil && r.index.size == 0 {
			err = damagef("it is empty")
		} else if err == nil {
			found.IndexSize = r.index.size
		}
	}
	return found, readFailure(indexName, err)
}

// readIndex is collective. A size of 0 stands for a version without arrays.
func (r *reading) readIndex(ctx context.Context, size int64, holdings []holding) (fetches []fetch, err error) {
	var misfit error // is no fault of the file
	if size > 0 {
		err = r.relayed(ctx, indexName, r.index, size, indexOwner, func(blocks *blockReader) error {
			x, err := newIndexReader(blocks)
			if misfit = x.fits(holdings); err == nil && misfit == nil {
				fetches, err = x.fetches(holdings)
			}
			return err
		})
	} else {
		misfit = new(indexReader).fits(holdings)
	}
	if err != nil {
		return nil, err
	}
	return fetches, r.endPhase(ctx, misfit)
}

// relayed is collective: every rank reads the file that the coordinator has open.
func (r *reading) relayed(ctx context.Context, name string, file *sizedFile, size int64, owner collectives.Rank, use func(*blockReader) error) error {
	relay := newRelay(ctx, r.g, file, size)
	blocks, _, err := r.from.start(relay, size, owner)
	if err == nil {
		err = use(blocks)
	}
	failure := readFailure(name, cmp.Or(relay.finish(), err))
	// The coordinator speaks first: when it fails, the others can only echo it.
	if err := r.onCoordinator(ctx, func() error { return failure }); err != nil {
		return err
	}
	return r.endPhase(ctx, failure)
}

func (r *reading) readLocal(dst any) (*staged, error) {
	blocks, _, err := r.from.start(r.local, r.local.size, r.g.Rank())
	if err != nil {
		return nil, err
	}
	return stage(dst, blocks)
}
