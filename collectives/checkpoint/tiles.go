package checkpoint

import (
	"bufio"
	"hash/crc32"
	"io"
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
