//go:build cgo && !nompi

package mpi

/*
#cgo noescape tutti_file_transfer
#cgo nocallback tutti_file_transfer
#include "shim.h"
*/
import "C"

import (
	"cmp"
	"io"

	"github.com/tutti-hpc/tutti/internal/elem"
)

// ReadAt reads dst from this rank's view of f, starting at offset
// (MPI_File_read_at), and returns the number of elements read. It is not
// collective. If the file ends first, the error is [io.EOF] itself, and the rest
// of dst is unchanged. T is the view's type, or an array or struct of it; a view
// of bytes takes any.
func ReadAt[T any](f *File, dst []T, offset int64) (int, error) {
	return read(f, "ReadAt", dst, offset, false)
}

// ReadAtAll is a collective [ReadAt] (MPI_File_read_at_all), in which MPI may
// merge the ranks' pieces into few large reads. Lengths and offsets may differ.
// A rank whose arguments are refused still takes part, with nothing.
func ReadAtAll[T any](f *File, dst []T, offset int64) (int, error) {
	return read(f, "ReadAtAll", dst, offset, true)
}

// WriteAt writes src into this rank's view of f, starting at offset
// (MPI_File_write_at). It is not collective, and T is as for [ReadAt]. It writes
// all of src or returns an error, as for a full disk; any part may then have
// been written.
func WriteAt[T any](f *File, src []T, offset int64) error {
	return write(f, "WriteAt", src, offset, false)
}

// WriteAtAll is a collective [WriteAt] (MPI_File_write_at_all), on the terms of
// [ReadAtAll]. It may fail on some ranks only: the file is whole if it fails on none.
func WriteAtAll[T any](f *File, src []T, offset int64) error {
	return write(f, "WriteAtAll", src, offset, true)
}

func read[T any](f *File, call string, dst []T, offset int64, collective bool) (n int, err error) {
	t, refused := typeOf[T]()
	err = f.call(call, func() error {
		if !f.readable {
			return errWriteOnly
		}
		// At the end of a file the libraries report elements that they did not
		// read, and may clear the buffer. So ask only for those that are there.
		var there int64
		if refused = cmp.Or(refused, f.checkRange(t, len(dst), offset)); refused == nil {
			there, refused = f.bytesFrom(offset, collective)
		}
		buf := elem.Bytes(dst[:min(int64(len(dst)), there/int64(max(t.width, 1)))])
		bytes, err := f.transfer(incoming, collective, offset, buf)
		n = bytes / max(t.width, 1)
		return cmp.Or(refused, err)
	})
	if err == nil && n < len(dst) {
		return n, io.EOF
	}
	return n, err
}

func write[T any](f *File, call string, src []T, offset int64, collective bool) error {
	t, refused := typeOf[T]()
	return f.call(call, func() error {
		if !f.writable {
			return errReadOnly
		}
		buf := elem.Bytes(src)
		if refused = cmp.Or(refused, f.checkRange(t, len(src), offset)); refused == nil && len(buf) > 0 {
			refused = f.prepareWrite(offset, int64(len(buf)/f.datatype.width), collective)
		}
		if refused != nil {
			buf = nil
		}
		bytes, err := f.transfer(outgoing, collective, offset, buf)
		if err = writeOutcome(bytes, len(buf), err); err == nil && collective && len(buf) > 0 {
			width := int64(f.datatype.width)
			last := f.section.position(offset + int64(len(buf))/width - 1)
			f.promised = max(f.promised, f.displacement+(last+1)*width)
		}
		return cmp.Or(refused, err)
	})
}

// checkRange refuses n elements of type t at offset if the view cannot have them.
func (f *File) checkRange(t datatype, n int, offset int64) error {
	width := f.datatype.width
	if t.width == 0 || t.width%width != 0 || t.code != f.datatype.code && t.code != C.TUTTI_BYTE && width > 1 {
		return ErrType.because("the elements, of %d bytes, are not of the view's type, of %d", t.width, width)
	}
	if limit := f.section.countBefore(maxExtent / int64(width)); offset < 0 || limit > 0 && offset > limit-int64(n*t.width/width) {
		return ErrArg.because("offset %d lies outside any file", offset)
	}
	return nil
}

// bytesFrom returns how much of the view the file holds from offset on.
func (f *File) bytesFrom(offset int64, collective bool) (int64, error) {
	size, err := f.size()
	if collective { // a rank that is still writing for this one finishes before it joins the read
		size = max(size, f.promised)
	}
	width := int64(f.datatype.width)
	return max(f.section.countBefore((size-f.displacement)/width)-offset, 0) * width, err
}

func (f *File) prepareWrite(offset, n int64, collective bool) error {
	if f.section.partial && f.section.run == 0 {
		return ErrCount.because("this rank's view is empty")
	}
	if collective {
		return f.reserve(offset, n)
	}
	return nil
}

// transfer moves buf as the view's elements, and returns the bytes that MPI reports.
func (f *File) transfer(way direction, collective bool, offset int64, buf []byte) (int, error) {
	if len(buf) == 0 {
		if offset = 0; !collective {
			return 0, nil
		}
	}
	var bytes C.int64_t
	t := f.datatype
	err := check(C.tutti_file_transfer(f.handle, way == outgoing, C.bool(collective), C.int64_t(offset*int64(t.units)),
		address(buf), C.int64_t(len(buf)/t.width*t.units), t.code, &bytes))
	if len(buf) == 0 {
		return 0, err
	}
	return int(bytes), err
}
