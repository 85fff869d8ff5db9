//go:build cgo && !nompi

package mpi

import "C"

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tutti-hpc/tutti/internal/elem"
)

// Layout cuts a buffer into one block for each rank, or for each neighbor, in
// elements. Blocks that are received into must not overlap.
type Layout struct {
	Counts  []int
	Offsets []int // where each block starts; nil puts them end to end
}

// peers are those whom a layout has blocks for.
type peers struct {
	count     int
	neighbors bool
}

func (c *Comm) everyone() peers { return peers{count: int(c.Size())} }

func (p peers) noun() string {
	if p.neighbors {
		return "neighbor"
	}
	return "rank"
}

// covers checks that l has one block for each of p.
func (l Layout) covers(p peers) error {
	switch {
	case p == peers{}:
		return errNilComm
	case len(l.Counts) != p.count:
		return ErrCount.because("%d counts for %d %ss", len(l.Counts), p.count, p.noun())
	case l.Offsets != nil && len(l.Offsets) != p.count:
		return ErrCount.because("%d offsets for %d %ss", len(l.Offsets), p.count, p.noun())
	}
	return nil
}

// extent checks l against a buffer of the given length, and returns where its
// last block ends.
func (l Layout) extent(p peers, length int) (int, error) {
	if err := l.covers(p); err != nil {
		return 0, err
	}
	end := 0
	for r, n := range l.Counts {
		start := end
		if l.Offsets != nil {
			start = l.Offsets[r]
		}
		if n < 0 || start < 0 || n > length-start {
			return 0, ErrCount.because("the block of %s %d, %d elements at offset %d, is not within a buffer of %d",
				p.noun(), r, n, start, length)
		}
		end = max(end, start+n)
	}
	return end, nil
}

// An encoding is a Layout as C takes it: the number of blocks, then their
// counts, then their offsets, in MPI elements.
type encoding struct{ ints []C.int }

var encodings = sync.Pool{New: func() any { return new(encoding) }}

func newEncoding(blocks int) *encoding {
	e, n := encodings.Get().(*encoding), 1+2*blocks
	e.ints = slices.Grow(e.ints[:0], n)[:n]
	e.ints[0] = C.int(blocks)
	return e
}

func (e *encoding) counts() []C.int  { return e.ints[1:][:e.ints[0]] }
func (e *encoding) offsets() []C.int { return e.ints[1+e.ints[0]:] }

func (l Layout) encode(p peers, t datatype, length int) (*encoding, error) {
	end, err := l.extent(p, length)
	if err == nil {
		err = checkTotal(t, end)
	}
	if err != nil {
		return nil, err
	}
	e, start := newEncoding(p.count), 0
	counts, offsets := e.counts(), e.offsets()
	for r, n := range l.Counts {
		if l.Offsets != nil {
			start = l.Offsets[r]
		}
		counts[r], offsets[r] = C.int(n*t.units), C.int(start*t.units)
		start += n
	}
	return e, nil
}

func (e *encoding) bytes() []byte {
	if e == nil {
		return nil
	}
	return elem.Bytes(e.ints)
}

func (e *encoding) address() *C.int { return (*C.int)(unsafe.Pointer(address(e.bytes()))) }

func (e *encoding) release() {
	if e != nil {
		encodings.Put(e)
	}
}

// layouts are those of one call's dst and src. Either may be nil.
type layouts struct{ dst, src *encoding }
