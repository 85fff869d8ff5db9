package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/tutti-hpc/tutti/collectives"
)

// docs/checkpoint-format.md specifies what this file reads and writes.

// A version has the oldest format that can hold it.
const (
	formatPlain   = 1
	formatSharded = 2
)

const (
	magic        = "TUTTICKP"
	preambleSize = 16
	headSize     = preambleSize + 24
	sumSize      = 4
	// blockSize includes the checksum, so that writes line up with the stripes
	// of a parallel file system.
	blockSize = 1 << 20
	blockData = blockSize - sumSize
	// smallFile is the size up to which a whole block's buffer is not worth making.
	smallFile = 32 << 10
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func damagef(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrDamaged, fmt.Errorf(format, args...))
}

// preamble starts every file of every format. It has a checksum of its own, so
// that damage is never taken for a newer format.
func preamble(format uint32) []byte {
	b := order.AppendUint32([]byte(magic), format)
	return order.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func checkPreamble(b []byte) error {
	if len(b) < preambleSize {
		return damagef("it ends early")
	}
	format := order.Uint32(b[len(magic):])
	if !bytes.Equal(b[:preambleSize], preamble(format)) {
		return damagef("it does not start as a checkpoint's files do")
	}
	if format != formatPlain && format != formatSharded {
		return fmt.Errorf("it has format %d, and this release reads only formats %d and %d: use a newer tutti", format, formatPlain, formatSharded)
	}
	return nil
}

// A label follows the preamble in a file of state, and ties it to its place.
type label struct {
	Version version
	Locals  collectives.Rank // how many ranks saved local state: all, or 0
	Owner   collectives.Rank // NoRank for the global state
}

// head returns the bytes that start a file.
func (l label) head(format uint32) []byte {
	b, _ := binary.Append(preamble(format), order, l) // a label has a fixed size
	return b
}

func (l label) belongs(v version, owner collectives.Rank) error {
	if l.Version != v || l.Owner != owner {
		return damagef("it was saved under another name, in %v", l.Version)
	}
	return nil
}

type head struct {
	format uint32
	label
}

func readHead(r io.Reader) (h head, err error) {
	b := make([]byte, headSize)
	if _, err := io.ReadFull(r, b); err != nil {
		return h, err
	}
	h.format = order.Uint32(b[len(magic):])
	_, err = binary.Decode(b[preambleSize:], order, &h.label)
	return h, cmp.Or(checkPreamble(b), err)
}

// encodeBlocks writes a file of blocks that holds head and then what body writes. It
// returns the last checksum.
func encodeBlocks(file io.Writer, head []byte, body func(io.Writer) error) (sum uint32, err error) {
	w := &blockWriter{file: file, block: head}
	if err := body(w); err != nil {
		return 0, err
	}
	err = w.endBlock()
	return w.sum, err
}

// A blockWriter cuts a stream into blocks. Each ends with the checksum of the
// stream so far, so that blocks cannot change places.
type blockWriter struct {
	file  io.Writer
	block []byte
	sum   uint32
}

func (w *blockWriter) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		n := min(len(p)-written, blockData-len(w.block))
		if len(w.block)+n > smallFile {
			w.block = slices.Grow(w.block, blockSize-len(w.block))
		}
		w.block = append(w.block, p[written:][:n]...)
		if written += n; len(w.block) == blockData {
			err = w.endBlock()
		}
	}
	return written, err
}

// endBlock is also how a stream ends: on a block that is not full.
func (w *blockWriter) endBlock() error {
	w.sum = crc32.Update(w.sum, castagnoli, w.block)
	block := order.AppendUint32(w.block, w.sum)
	w.block = block[:0]
	_, err := w.file.Write(block)
	return err
}

// A blockReader yields only bytes whose checksum it has verified.
type blockReader struct {
	r             io.Reader
	size, left    int64 // of the file
	block, unread []byte
	sum           uint32
}

func newBlockReader(r io.Reader, size int64) *blockReader {
	return &blockReader{r: r, size: size, left: size, block: make([]byte, min(size, blockSize))}
}

// dataLeft is how much Read has still to yield.
func (r *blockReader) dataLeft() int64 {
	return int64(len(r.unread)) + r.left - (r.left+blockSize-1)/blockSize*sumSize
}

func (r *blockReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.left > 0 {
		if err := r.nextBlock(); err != nil {
			return 0, err
		}
	}
	if len(r.unread) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *blockReader) nextBlock() error {
	offset, block := r.size-r.left, r.block[:min(r.left, blockSize)]
	if _, err := io.ReadFull(r.r, block); err != nil {
		return err
	}
	r.left -= int64(len(block))
	if offset == 0 {
		if err := checkPreamble(block); err != nil {
			return err
		}
	}
	if r.size%blockSize < sumSize {
		return damagef("it ends early")
	}
	data, sum := block[:len(block)-sumSize], block[len(block)-sumSize:]
	if r.sum = crc32.Update(r.sum, castagnoli, data); r.sum != order.Uint32(sum) {
		return damagef("the block at byte %d fails its checksum", offset)
	}
	r.unread = data
	return nil
}
