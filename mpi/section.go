//go:build cgo && !nompi

package mpi

// #include <stdint.h>
import "C"

import (
	"math"
	"slices"
)

// Section picks elements out of a slice, through [ViewOf], or out of a file,
// through [SetView]. It is a plain value: there is nothing to commit or free.
// The zero Section picks every element. If its numbers make no sense, the call
// that uses it says so.
type Section struct {
	partial bool   // false in the zero Section
	start   int    // of the first element
	run     int    // elements that lie side by side
	axes    []axis // along which runs repeat, innermost first
	needs   int    // the length of the shortest slice that it fits
	extent  int    // after which it repeats in a file
	err     error
}

type axis struct{ count, stride int }

// Strided picks count blocks of length elements each, the first at start and
// each stride elements after the one before (MPI_Type_vector). Column j of a
// matrix is Strided(j, rows, 1, columns). In a file, the blocks go on for ever.
func Strided(start, count, length, stride int) Section {
	if start < 0 || count < 0 || length < 0 || stride < length {
		return Section{err: ErrArg.because("Strided(%d, %d, %d, %d) has a negative number, or blocks that overlap",
			start, count, length, stride)}
	}
	if stride > 0 && count > (maxExtent-start)/stride {
		return Section{err: ErrCount.because("Strided(%d, %d, %d, %d) is too long", start, count, length, stride)}
	}
	s := Section{partial: true, start: start, run: length, extent: count * stride}
	if s.repeat(count, stride); s.run > 0 {
		s.needs = start + (count-1)*stride + length
	}
	return s
}

// Subarray picks a box out of a row-major array of the given shape: in each
// dimension, sizes[i] elements from starts[i] (MPI_Type_create_subarray). A size
// may be 0. In a file, one such array follows another.
func Subarray(shape, starts, sizes []int) Section {
	if len(starts) != len(shape) || len(sizes) != len(shape) {
		return Section{err: ErrDims.because("a subarray of shape %v has %d starts and %d sizes",
			slices.Clone(shape), len(starts), len(sizes))}
	}
	s := Section{partial: true, run: 1, extent: 1}
	for i, n := range slices.Backward(shape) {
		if n < 0 || starts[i] < 0 || sizes[i] < 0 || sizes[i] > n-starts[i] {
			return Section{err: ErrArg.because("%d elements from %d are not within dimension %d of shape %v",
				sizes[i], starts[i], i, slices.Clone(shape))}
		}
		if n > 0 && s.extent > maxExtent/n {
			return Section{err: ErrCount.because("an array of shape %v is too long", slices.Clone(shape))}
		}
		s.start += starts[i] * s.extent
		s.repeat(sizes[i], s.extent)
		s.extent *= n
	}
	s.needs = s.extent
	return s
}

// maxExtent leaves room to add two positions.
const maxExtent = math.MaxInt / 2

// repeat adds an outer axis, unless it only lengthens the run.
func (s *Section) repeat(count, stride int) {
	switch {
	case count == 0 || s.run == 0:
		s.start, s.run, s.axes = 0, 0, nil
	case len(s.axes) == 0 && stride == s.run:
		s.run *= count
	case count > math.MaxInt32:
		s.err = ErrCount.because("a section has %d blocks along one dimension: the limit is %d", count, math.MaxInt32)
	case count > 1:
		s.axes = append(s.axes, axis{count, stride})
	}
}

// length returns how many elements a partial section picks.
func (s *Section) length() int {
	n := s.run
	for _, a := range s.axes {
		n *= a.count
	}
	return n
}

// encode appends s as C takes it. Its start is the caller's to add.
func (s *Section) encode(words []C.int64_t, t datatype) []C.int64_t {
	words = append(words, C.int64_t(s.run*t.units), C.int64_t(len(s.axes)))
	for _, a := range s.axes {
		words = append(words, C.int64_t(a.count), C.int64_t(a.stride*t.width))
	}
	return words
}

// position returns where the i-th picked element lies, if s repeats without end.
func (s *Section) position(i int64) int64 {
	if !s.partial {
		return i
	}
	at := int64(s.start) + i%int64(s.run)
	i /= int64(s.run)
	for _, a := range s.axes {
		at += i % int64(a.count) * int64(a.stride)
		i /= int64(a.count)
	}
	return at + i*int64(s.extent)
}

// countBefore returns how many picked elements lie before end, if s repeats without end.
func (s *Section) countBefore(end int64) int64 {
	end = max(end-int64(s.start), 0)
	if !s.partial {
		return end
	}
	inner := int64(s.length())
	if inner == 0 {
		return 0
	}
	n := end / int64(s.extent) * inner
	end %= int64(s.extent)
	for _, a := range slices.Backward(s.axes) {
		whole := end / int64(a.stride)
		if whole >= int64(a.count) {
			return n + inner
		}
		inner /= int64(a.count)
		n, end = n+whole*inner, end%int64(a.stride)
	}
	return n + min(end, int64(s.run))
}
