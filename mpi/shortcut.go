//go:build cgo && !nompi

package mpi

// Allreduce, Bcast, Send and Recv first try the commonest case, scalars with
// plainly sound arguments, in straight-line code: that halves what Go adds to
// a short message. Anything else, every mistake included, takes the general path.

import "C"

import (
	"math"
	"unsafe"

	"github.com/tutti-hpc/tutti/internal/elem"
)

func onePiece[T any](buf []T) bool { return len(buf) > 0 && len(buf) <= math.MaxInt32 }

// twins reports whether a and b have one length, and are the same or disjoint.
func twins[T any](a, b []T) bool {
	offset, overlap := elem.Offset(elem.Bytes(a), elem.Bytes(b))
	return len(a) == len(b) && (offset == 0 || !overlap)
}

func first[T any](buf []T) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(buf))) }

func (c *Comm) plainEnvelope(peer Rank, tag int) bool {
	return peer < c.Size() && tag >= 0 && tag <= maxTag()
}

// leaveWith ends an admitted call, given MPI's return code.
func (c *Comm) leaveWith(call string, code C.int) (err error) {
	if code != 0 {
		err = unguardedFailure(call, describe(code))
	}
	c.leave()
	c.yielder.yield()
	return err
}
