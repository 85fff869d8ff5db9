package checkpoint

import (
	"bufio"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint/internal/region"
)

// A box is stored as tiles, each with a checksum, so that any part of it can be read
// and verified without the rest.

const (
	// These two are policy, not format: the index has the extents of each box's tiles.
	tileSize    = 16 << 10
	shortestRow = 128

	// readSize keeps what is read in a core's cache until it is verified and copied.
	readSize = 256 << 10
	// maxOpenFiles leaves most of the usual 1,024 descriptors to the program.
	maxOpenFiles = 128
)

// A storedBox is a box in the file of the rank that saved it.
type storedBox struct {
	region.Tiling
	rank  collectives.Rank
	start int
}

// tileSum ties a tile to its place, so that another's checksum cannot pass for it.
type tileSum [20]byte

func (place *tileSum) of(tile []byte, v version, rank collectives.Rank, position int) uint32 {
	order.PutUint64(place[:], uint64(v.ID))
	order.PutUint32(place[8:], uint32(rank))
	order.PutUint64(place[12:], uint64(position))
	return crc32.Update(crc32.Checksum(place[:], castagnoli), castagnoli, tile)
}

// layOut decides where a rank's boxes go in its file.
func layOut(holdings []holding, rank collectives.Rank) (layout [][]storedBox) {
	position := headSize
	for _, h := range holdings {
		boxes := make([]storedBox, len(h.boxes))
		for i, m := range h.boxes {
			boxes[i] = storedBox{region.Cut(m.Box, tileSize/h.ElementSize, shortestRow/h.ElementSize), rank, position}
			position += boxes[i].size(h.ElementSize)
		}
		layout = append(layout, boxes)
	}
	return layout
}

func (b storedBox) size(elementSize int) int { return b.Volume()*elementSize + b.Count()*sumSize }

// locate overwrites tile's box with tile n, and returns where it lies in the file,
// without its checksum.
func (b storedBox) locate(tile region.Box, n, elementSize int) (start, end int) {
	start = b.start + b.Locate(tile, n)*elementSize + n*sumSize
	return start, start + tile.Volume()*elementSize
}

// encodeTiles writes a rank's file of shards, in whole blocks.
func encodeTiles(file io.Writer, l label, holdings []holding, layout [][]storedBox) error {
	w := bufio.NewWriterSize(file, blockSize)
	if _, err := w.Write(l.head(formatSharded)); err != nil {
		return err
	}
	var buffer []byte
	var sum tileSum
	for i, h := range holdings {
		tile := &region.Memory{Box: region.New(len(h.Shape)), Strides: make([]int, len(h.Shape))}
		for j, b := range layout[i] {
			for n := range b.Count() {
				start, end := b.locate(tile.Box, n, h.ElementSize)
				buffer = slices.Grow(buffer[:0], end-start+sumSize)[:end-start]
				tile.Data = buffer
				tile.Pack(h.ElementSize)
				region.Copy(tile, &h.boxes[j], tile.Box, h.ElementSize)
				if _, err := w.Write(order.AppendUint32(buffer, sum.of(buffer, l.Version, l.Owner, start))); err != nil {
					return err
				}
			}
		}
	}
	return w.Flush()
}

// A tileReader reads the shards of one version. It must be closed.
type tileReader struct {
	source
	files  map[collectives.Rank]*os.File
	buffer []byte
	sum    tileSum
}

func newTileReader(from source) *tileReader {
	return &tileReader{source: from, files: map[collectives.Rank]*os.File{}}
}

func (r *tileReader) file(rank collectives.Rank) (f *os.File, err error) {
	if f = r.files[rank]; f != nil {
		return f, nil
	}
	if len(r.files) == maxOpenFiles {
		r.close()
	}
	if f, err = os.Open(r.dir.join(shardsName(rank))); err == nil {
		r.files[rank] = f
	}
	return f, err
}

func (r *tileReader) close() {
	for _, f := range r.files {
		_ = f.Close() // it was only read
	}
	clear(r.files)
}

// A tileSink says which tiles it needs, and takes them once they are verified.
type tileSink interface {
	needs(tile region.Box) bool
	take(tiles *region.Strip)
}

// read gives sink the tiles that it needs, of those of b that meet within.
func (r *tileReader) read(ctx context.Context, a Array, b storedBox, within region.Box, sink tileSink) error {
	tile, strip := region.New(len(a.Shape)), &region.Strip{Box: region.New(len(a.Shape))}
	var run tileRun
	flush := func() error {
		if err := r.readRun(ctx, a, b, run, tile, strip, sink); err != nil {
			return a.errorf("%w", readFailure(shardsName(b.rank), err))
		}
		return nil
	}
	for n := range b.Meeting(within) {
		start, end := b.locate(tile, n, a.ElementSize)
		if !sink.needs(tile) {
			continue
		}
		if start != run.end || end-run.start > readSize {
			if err := flush(); err != nil {
				return err
			}
			run = tileRun{first: n, start: start}
		}
		run.count, run.end = run.count+1, end+sumSize
	}
	return flush()
}

// A tileRun is tiles that follow each other in a file.
type tileRun struct{ first, count, start, end int }

func (r *tileReader) readRun(ctx context.Context, a Array, b storedBox, run tileRun, tile region.Box, strip *region.Strip, sink tileSink) error {
	if ctx.Err() != nil || run.count == 0 {
		return context.Cause(ctx)
	}
	f, err := r.file(b.rank)
	if err != nil {
		return err
	}
	r.buffer = slices.Grow(r.buffer[:0], run.end-run.start)[:run.end-run.start]
	if _, err := f.ReadAt(r.buffer, int64(run.start)); errors.Is(err, io.EOF) {
		return damagef("it ends early")
	} else if err != nil {
		return err
	}
	last := len(a.Shape) - 1
	strip.Data = nil
	for i := range run.count {
		start, end := b.locate(tile, run.first+i, a.ElementSize)
		data := r.buffer[start-run.start:]
		if r.sum.of(data[:end-start], r.version, b.rank, start) != order.Uint32(data[end-start:]) {
			return damagef("the elements %v fail their checksum", tile)
		}
		if strip.Data == nil {
			strip.Intersect(tile, tile)
			strip.Data, strip.Width, strip.Pitch = data, tile.Extent[last], end-start+sumSize
		}
		strip.Include(tile)
		if i == run.count-1 || tile.Offset[last]+tile.Extent[last] == b.Offset[last]+b.Extent[last] {
			sink.take(strip)
			strip.Data = nil
		}
	}
	return nil
}
