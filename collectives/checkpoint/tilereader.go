package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint/internal/region"
)

const (
	// readSize keeps what is read in a core's cache until it is verified and copied.
	readSize = 256 << 10
	// maxOpenFiles leaves most of the usual 1,024 descriptors to the program.
	maxOpenFiles = 128
)

// A tileSink says which tiles it needs, and takes them once they are verified.
type tileSink interface {
	needs(tile region.Box) bool
	take(tiles *region.Strip)
}

// A fetch is for the tiles of one stored box that meet within, and that a sink needs.
type fetch struct {
	storedBox
	array  *Array
	within region.Box
	sink   tileSink
}

// A tileReader reads the shards of one version. It must be closed.
type tileReader struct {
	source
	files  map[collectives.Rank]*sizedFile
	buffer []byte
	sum    tileSum
}

func newTileReader(from source) *tileReader {
	return &tileReader{source: from, files: map[collectives.Rank]*sizedFile{}}
}

func (r *tileReader) file(rank collectives.Rank) (f *sizedFile, err error) {
	if f = r.files[rank]; f != nil {
		return f, nil
	}
	if len(r.files) == maxOpenFiles {
		r.close()
	}
	if f, err = openSized(r.dir.join(shardsName(rank))); err == nil {
		r.files[rank] = f
	}
	return f, err
}

func (r *tileReader) close() {
	for _, f := range r.files {
		f.close()
	}
	clear(r.files)
}

// openAhead opens the first files that read will, as many as may stay open. The job
// that is writing can then delete them without harm.
func (r *tileReader) openAhead(fetches []fetch) {
	for _, f := range inFileOrder(fetches) {
		if len(r.files) == maxOpenFiles {
			return
		}
		if _, err := r.file(f.rank); err != nil {
			return // read will fail likewise
		}
	}
}

func inFileOrder(fetches []fetch) []fetch {
	slices.SortFunc(fetches, func(a, b fetch) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.start, b.start)) })
	return fetches
}

// read opens each file once, and goes through it from front to back.
func (r *tileReader) read(ctx context.Context, fetches []fetch) error {
	for _, f := range inFileOrder(fetches) {
		if err := r.readBox(ctx, f); err != nil {
			return f.array.errorf("%w", readFailure(shardsName(f.rank), err))
		}
	}
	return nil
}

// A tileRun is tiles that follow each other in a file.
type tileRun struct{ first, count, start, end int }

func (r *tileReader) readBox(ctx context.Context, f fetch) error {
	tile, strip := region.New(len(f.Tile)), &region.Strip{Box: region.New(len(f.Tile))}
	var run tileRun
	for n := range f.Meeting(f.within) {
		start, end := f.locate(tile, n, f.array.ElementSize)
		if !f.sink.needs(tile) {
			continue
		}
		if start != run.end || end-run.start > readSize {
			if err := r.readRun(ctx, f, run, tile, strip); err != nil {
				return err
			}
			run = tileRun{first: n, start: start}
		}
		run.count, run.end = run.count+1, end+sumSize
	}
	return r.readRun(ctx, f, run, tile, strip)
}

// readRun overwrites tile and strip.
func (r *tileReader) readRun(ctx context.Context, f fetch, run tileRun, tile region.Box, strip *region.Strip) error {
	if ctx.Err() != nil || run.count == 0 {
		return context.Cause(ctx)
	}
	file, err := r.file(f.rank)
	if err != nil {
		return err
	}
	r.buffer = slices.Grow(r.buffer[:0], run.end-run.start)[:run.end-run.start]
	if _, err := file.ReadAt(r.buffer, int64(run.start)); errors.Is(err, io.EOF) {
		return damagef("it ends early")
	} else if err != nil {
		return err
	}
	last := len(f.Tile) - 1
	for i := range run.count {
		start, end := f.locate(tile, run.first+i, f.array.ElementSize)
		data := r.buffer[start-run.start:]
		if r.sum.of(data[:end-start], r.version, f.rank, start) != order.Uint32(data[end-start:]) {
			return damagef("the elements %v fail their checksum", tile)
		}
		if strip.Data == nil {
			strip.Intersect(tile, tile)
			strip.Data, strip.Width, strip.Pitch = data, tile.Extent[last], end-start+sumSize
		}
		strip.Include(tile)
		if i == run.count-1 || tile.Offset[last]+tile.Extent[last] == f.Offset[last]+f.Extent[last] {
			f.sink.take(strip)
			strip.Data = nil
		}
	}
	return nil
}
