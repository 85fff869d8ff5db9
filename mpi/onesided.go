//go:build cgo && !nompi

package mpi

/*
#cgo noescape tutti_win_transfer
#cgo nocallback tutti_win_transfer
#cgo noescape tutti_win_atomic
#cgo nocallback tutti_win_atomic
#include "shim.h"
*/
import "C"

import (
	"unsafe"

	"github.com/tutti-hpc/tutti/internal/elem"
)

// Put starts to write src into a rank's part of w, from the element at offset
// (MPI_Put). It is not collective. MPI owns src until the next [Window.Flush],
// [Window.Unlock] or [Window.Fence] completes the call. Elements beyond the part
// give [ErrRMARange], and a call outside an epoch [ErrRMASync]; nothing is then
// written. With [ProcNull] it does nothing.
func Put[T any](w *Window[T], src []T, to Rank, offset int) error {
	return failure("Put", w.core().transfer(outgoing, elem.Bytes(src), len(src), to, offset, 0))
}

// Get starts to read dst from a rank's part of w (MPI_Get), on the terms of
// [Put]: dst holds the elements only once the call is complete.
func Get[T any](w *Window[T], dst []T, from Rank, offset int) error {
	return failure("Get", w.core().transfer(incoming, elem.Bytes(dst), len(dst), from, offset, 0))
}

// Accumulate is [Put], but combines src with the elements that are there
// (MPI_Accumulate). Each element changes atomically, among calls with one op.
func Accumulate[T Reducible](w *Window[T], src []T, to Rank, offset int, op Op) error {
	err := checkAccumulate[T](op)
	if op == NoOp {
		err = ErrOp.because("NoOp is only for FetchAndOp")
	}
	if err == nil {
		err = w.core().transfer(outgoing, elem.Bytes(src), len(src), to, offset, op)
	}
	return failure("Accumulate", err)
}

// FetchAndOp is [Accumulate] of one element, and returns what was there before
// (MPI_Fetch_and_op). [NoOp] makes it an atomic load, and [Replace] a swap. It
// needs a lock on the rank, and ends with a [Window.Flush] of it.
func FetchAndOp[T Reducible](w *Window[T], value T, at Rank, offset int, op Op) (before T, err error) {
	if err = checkAccumulate[T](op); err == nil {
		err = w.core().atomically(pointerTo(&before), pointerTo(&value), nil, at, offset, op)
	}
	return before, failure("FetchAndOp", err)
}

// CompareAndSwap atomically stores value in an element if it holds old, and
// returns what was there before either way (MPI_Compare_and_swap). It needs a
// lock on the rank, and ends with a [Window.Flush] of it.
func CompareAndSwap[T ~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64](
	w *Window[T], old, value T, at Rank, offset int,
) (before T, err error) {
	err = w.core().atomically(pointerTo(&before), pointerTo(&value), pointerTo(&old), at, offset, 0)
	return before, failure("CompareAndSwap", err)
}

func pointerTo[T any](v *T) *C.char { return (*C.char)(unsafe.Pointer(v)) }

func checkAccumulate[T Reducible](op Op) error {
	if scalarCode[T]() == notScalar {
		return ErrType.because("a window cannot combine Loc elements")
	}
	if op == Replace || op == NoOp {
		return nil
	}
	t, err := reducibleType[T](op)
	if err != nil {
		return err
	}
	return checkOneSidedOp(t.code, op)
}

// enterRange is enter for a call on n elements from offset.
func (w *window) enterRange(r Rank, offset, n int) (*target, error) {
	t, err := w.enter(r)
	if err == nil && (offset < 0 || n > t.length-offset) {
		t.leave()
		return nil, ErrRMARange.because("%d elements at offset %d are not within the %d of rank %d", n, offset, t.length, r)
	}
	return t, err
}

func (w *window) transfer(way direction, buf []byte, n int, r Rank, offset int, op Op) error {
	if r == ProcNull && w != nil {
		r, offset, n, buf = w.rank, 0, 0, nil
	}
	t, err := w.enterRange(r, offset, n)
	if err != nil {
		return err
	}
	if len(buf) > 0 {
		err = w.checkEpoch(t)
	}
	if len(buf) > 0 && err == nil {
		var dst, src *C.char = nil, address(t.keep(way, buf))
		if way == incoming {
			dst, src = src, nil
		}
		err = check(C.tutti_win_transfer(w.handle, dst, src, C.int64_t(n*w.datatype.units), w.datatype.code,
			C.tutti_op(op), C.int(r), C.int64_t(t.lead+offset*w.datatype.width)))
	}
	t.leave()
	return err
}

func (w *window) atomically(before, value, old *C.char, r Rank, offset int, op Op) error {
	t, err := w.enterRange(r, offset, 1)
	if err != nil {
		return err
	}
	defer t.leave()
	if t.lock < locked {
		return errNotLocked
	}
	err = check(C.tutti_win_atomic(w.handle, before, value, old, w.datatype.code, C.tutti_op(op),
		C.int(r), C.int64_t(t.lead+offset*w.datatype.width)))
	if err == nil {
		t.release()
	}
	return err
}
