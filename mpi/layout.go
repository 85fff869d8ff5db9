//go:build cgo && !nompi

package mpi

import "C"

import (
	"slices"
	"sync"
)

// Layout cuts a buffer into one block for each rank, in elements. Blocks that
// are received into must not overlap.
type Layout struct {
	Counts  []int
	Offsets []int // where each block starts; nil puts them end to end
}

// extent checks l against a buffer of the given length, and returns where its
// last block ends.
func (l Layout) extent(c *Comm, length int) (int, error) {
	size := int(c.Size())
	if size == 0 {
		return 0, errNilComm
	}
	if len(l.Counts) != size {
		return 0, ErrCount.because("%d counts for %d ranks", len(l.Counts), size)
	}
	if l.Offsets != nil && len(l.Offsets) != size {
		return 0, ErrCount.because("%d offsets for %d ranks", len(l.Offsets), size)
	}
	end := 0
	for r, n := range l.Counts {
		start := end
		if l.Offsets != nil {
			start = l.Offsets[r]
		}
		if n < 0 || start < 0 || n > length-start {
			return 0, ErrCount.because("the block of rank %d, %d elements at offset %d, is not within a buffer of %d",
				r, n, start, length)
		}
		end = max(end, start+n)
	}
	return end, nil
}

// An encoding is a Layout as C takes it: counts, then offsets, in MPI elements.
type encoding struct{ ints []C.int }

var encodings = sync.Pool{New: func() any { return new(encoding) }}

func newEncoding(c *Comm) *encoding {
	e, n := encodings.Get().(*encoding), 2*int(c.Size())
	e.ints = slices.Grow(e.ints[:0], n)[:n]
	return e
}

func (l Layout) encode(c *Comm, t datatype, length int) (*encoding, error) {
	end, err := l.extent(c, length)
	if err == nil {
		err = checkTotal(t, end)
	}
	if err != nil {
		return nil, err
	}
	e, start := newEncoding(c), 0
	for r, n := range l.Counts {
		if l.Offsets != nil {
			start = l.Offsets[r]
		}
		e.ints[r], e.ints[len(l.Counts)+r] = C.int(n*t.units), C.int(start*t.units)
		start += n
	}
	return e, nil
}

func (e *encoding) address() *C.int {
	if e == nil || len(e.ints) == 0 {
		return nil
	}
	return &e.ints[0]
}

func (e *encoding) release() {
	if e != nil {
		encodings.Put(e)
	}
}
