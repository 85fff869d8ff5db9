package checkpoint

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint/internal/region"
	"github.com/tutti-hpc/tutti/world"
)

// The index says which arrays a version has, and where each of their boxes lies.
// It is read as a stream, so that a rank keeps only the boxes that it needs.

// indexOwner tells the index's label from that of every other file.
const indexOwner = world.NoRank - 1

// An indexEntry is an array, and its boxes or some of them.
type indexEntry struct {
	Array
	Count int
	Boxes []byte // as appendBox spells them
}

func appendNumbers(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

func appendText(b []byte, text string) []byte { return append(appendNumbers(b, len(text)), text...) }

func appendBox(b []byte, box storedBox) []byte {
	for _, numbers := range [][]int{{int(box.rank), box.start}, box.Offset, box.Extent, box.Tile} {
		b = appendNumbers(b, numbers...)
	}
	return b
}

func encodeIndex(w io.Writer, ranks collectives.Rank, entries []indexEntry) error {
	head := appendNumbers(nil, int(ranks), len(entries))
	for _, e := range entries {
		head = appendText(appendText(head, e.Name), e.Element)
		head = appendNumbers(appendNumbers(head, e.ElementSize, e.Count, len(e.Shape)), e.Shape...)
	}
	_, err := w.Write(head)
	for i := 0; i < len(entries) && err == nil; i++ {
		_, err = w.Write(entries[i].Boxes)
	}
	return err
}

// An indexReader keeps its first error, and gives zeros after it.
type indexReader struct {
	r   *bufio.Reader
	err error

	ranks   collectives.Rank // of the job that saved
	entries []indexEntry     // without Boxes
}

// newIndexReader reads the arrays, and stops before their boxes.
func newIndexReader(r io.Reader) (*indexReader, error) {
	x := &indexReader{r: bufio.NewReader(r)}
	x.ranks = collectives.Rank(x.number(int(indexOwner)))
	for n := x.number(math.MaxInt); n > 0 && x.err == nil; n-- {
		e := indexEntry{Array: Array{Name: x.text(), Element: x.text(), ElementSize: x.number(maxElementSize)}, Count: x.number(math.MaxInt)}
		e.Shape = make([]int, x.number(maxDims))
		x.numbers(e.Shape)
		x.require(e.check() == nil && (len(x.entries) == 0 || x.entries[len(x.entries)-1].Name < e.Name))
		x.entries = append(x.entries, e)
	}
	return x, x.err
}

func (x *indexReader) require(sound bool) {
	if !sound && x.err == nil {
		x.err = damagef("it makes no sense")
	}
}

func (x *indexReader) number(limit int) int {
	var n uint64
	if x.err == nil {
		n, x.err = binary.ReadUvarint(x.r)
	}
	if x.require(n <= uint64(limit)); x.err != nil {
		return 0
	}
	return int(n)
}

func (x *indexReader) numbers(into []int) {
	for i := range into {
		into[i] = x.number(maxArraySize)
	}
}

func (x *indexReader) text() string {
	b := make([]byte, x.number(maxText))
	if x.err == nil {
		_, x.err = io.ReadFull(x.r, b)
	}
	return string(b)
}

// boxes reads those of e, which must come next, and returns the ones to keep. The
// box that keep is shown is its own only during the call.
func (x *indexReader) boxes(e indexEntry, keep func(region.Box) bool) (kept []storedBox, err error) {
	fresh := func() storedBox {
		return storedBox{Tiling: region.Tiling{Box: region.New(len(e.Shape)), Tile: make([]int, len(e.Shape))}}
	}
	b := fresh()
	for n := e.Count; n > 0 && x.err == nil; n-- {
		b.rank, b.start = collectives.Rank(x.number(int(indexOwner))), x.number(math.MaxInt/2)
		x.numbers(b.Offset)
		x.numbers(b.Extent)
		x.numbers(b.Tile)
		x.require(b.rank < x.ranks && b.Within(e.Shape))
		for d, extent := range b.Tile {
			x.require(0 < extent && extent <= b.Extent[d])
		}
		x.require(region.Box{Extent: b.Tile}.Volume()*e.ElementSize <= maxElementSize)
		if x.err == nil && keep(b.Box) {
			kept, b = append(kept, b), fresh()
		}
	}
	return kept, x.err
}

// everyBox is the keep that keeps all.
func everyBox(region.Box) bool { return true }

// wholeArray reads the boxes of e, which must come next, and must make the array.
func (x *indexReader) wholeArray(e indexEntry) ([]storedBox, error) {
	stored, err := x.boxes(e, everyBox)
	if err != nil {
		return nil, err
	}
	if err := checkCover(e.Array, stored); err != nil {
		return nil, damagef("%w", err)
	}
	return stored, nil
}
