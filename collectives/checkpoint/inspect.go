package checkpoint

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/codec"
	"github.com/tutti-hpc/tutti/world"
)

// A Version describes one version on disk, as [Inspect] found it.
type Version struct {
	Number uint64
	Path   string // of its own directory
	Saved  time.Time
	Size   int64 // of all its files, in bytes
	Format int

	// Ranks is the size of the job that saved it. A version with global state
	// alone does not record that, and has 0.
	Ranks collectives.Rank
	// Global and Local spell the types of the states, for people to read. Local is
	// that of rank 0, and empty if there is none.
	Global, Local string
	Arrays        []Array // by name

	// Err is why the fields from Format on are incomplete, or nil.
	Err error

	from source
}

// Inspect lists the versions in dir, oldest first. It needs no group, accepts what
// [OpenReadOnly] does, and reads only the start of a few files of each version.
func Inspect(dir string) ([]Version, error) {
	described, err := inspect(dir)
	if err != nil {
		return nil, fmt.Errorf("checkpoint: inspect %s: %w", dir, err)
	}
	return described, nil
}

func inspect(dir string) (described []Version, err error) {
	path, err := absolute(dir)
	if err != nil {
		return nil, err
	}
	p, err := findPlace(path)
	if err != nil {
		return nil, err
	}
	for range maxOvertaken {
		versions, err := p.versions()
		if err != nil || len(versions) == 0 {
			return nil, err
		}
		for _, listed := range slices.Backward(versions) {
			from := p.source(listed)
			v := Version{Number: listed.Number, Path: string(from.dir), from: from}
			if v.Err = cmp.Or(v.describe(), v.measure()); !from.gone() {
				described = append(described, v)
			}
		}
		if len(described) > 0 {
			return described, nil
		}
	}
	return nil, errOvertaken
}

func (v *Version) measure() error {
	entries, err := os.ReadDir(v.Path)
	for _, entry := range entries {
		info, err := os.Stat(v.from.dir.join(entry.Name()))
		if err != nil {
			return err
		}
		if v.Size += info.Size(); entry.Name() == globalName {
			v.Saved = info.ModTime()
		}
	}
	return err
}

func (v *Version) describe() error {
	err := v.from.readBlocks(globalName, world.NoRank, func(r *blockReader, h head) (err error) {
		v.Format, v.Ranks = int(h.format), h.Locals
		v.Global, err = codec.Describe(r, r.dataLeft())
		return err
	})
	if err == nil && v.Ranks > 0 {
		err = v.from.readBlocks(localName(0), 0, func(r *blockReader, _ head) (err error) {
			v.Local, err = codec.Describe(r, r.dataLeft())
			return err
		})
	}
	if err != nil || v.Format != formatSharded {
		return err
	}
	return v.from.readIndex(func(x *indexReader) error {
		v.Ranks = x.ranks
		for _, e := range x.entries {
			v.Arrays = append(v.Arrays, e.Array)
		}
		return nil
	})
}

// readIndex shows use the index, at its first box.
func (from source) readIndex(use func(*indexReader) error) error {
	return from.readBlocks(indexName, indexOwner, func(r *blockReader, _ head) error {
		x, err := newIndexReader(r)
		if err != nil {
			return err
		}
		return use(x)
	})
}
