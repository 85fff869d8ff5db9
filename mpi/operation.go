//go:build cgo && !nompi

package mpi

/*
#cgo noescape tutti_collective
#cgo nocallback tutti_collective
#include "shim.h"
*/
import "C"

import (
	"math"

	"github.com/tutti-hpc/tutti/internal/elem"
)

// pieceBytes is the size of each call to MPI, when an elementwise collective
// has more elements than an int can count.
const pieceBytes = 1 << 30

// An operation is one collective call on its way to MPI.
//
// The name of the call and any error stay outside it: escape analysis does not
// tell fields apart, and would move the caller's buffers to the heap with them.
type operation struct {
	kind     C.tutti_kind
	dst, src []byte
	inPlace  bool
	count    int // Go elements from, or for, one rank
	datatype datatype
	op       Op
	root     Rank
}

// run makes the call, unless describing it gave an error.
func (o *operation) run(c *Comm, call string, err error) error {
	if err = o.enter(c, err); err != nil {
		return c.refusal(call, err)
	}
	defer c.leave()
	return collectiveFailure(call, o.issue(c, nil))
}

// start is run for a nonblocking call.
func (o *operation) start(c *Comm, call string, err error) (*Request, error) {
	return o.startThen(c, call, nil, err)
}

// startThen is start with a last step, taken once MPI has succeeded.
func (o *operation) startThen(c *Comm, call string, finish func(), err error) (*Request, error) {
	if err = o.enter(c, err); err != nil {
		return nil, c.refusal(call, err)
	}
	defer c.leave()
	r := o.request(c, call)
	r.finish = finish
	return r.started(o.issue(c, r))
}

// request returns a request that holds c and the buffers of an admitted call.
func (o *operation) request(c *Comm, call string) *Request {
	r := &Request{call: call, holds: c}
	c.holders.enter() // it is open for as long as a call is inside c
	r.pin(o.dst)
	r.pin(o.src)
	return r
}

// enter admits the call if it is sound. A bad communicator or root is reported
// ahead of argsErr, which it may have caused.
func (o *operation) enter(c *Comm, argsErr error) error {
	if err := c.enter(); err != nil {
		return err
	}
	if o.root >= c.size {
		argsErr = c.outOfRange(ErrRoot, o.root)
	}
	if argsErr != nil {
		c.leave()
	}
	return argsErr
}

// issue calls MPI as often as the count requires, blocking if r is nil.
func (o *operation) issue(c *Comm, r *Request) error {
	var handle *C.tutti_handle
	if r != nil {
		handle = &r.handle
	}
	total := o.count * o.datatype.units
	if total <= math.MaxInt32 {
		return check(o.call(c, o.dst, o.src, total, handle))
	}
	unit := o.datatype.width / o.datatype.units
	for done, step := 0, pieceBytes/unit; done < total; done += step {
		if r != nil && done > 0 {
			r.earlier = append(r.earlier, r.handle)
		}
		dst, src := o.dst[min(done*unit, len(o.dst)):], o.src[min(done*unit, len(o.src)):]
		if err := check(o.call(c, dst, src, min(step, total-done), handle)); err != nil {
			return err
		}
	}
	return nil
}

func (o *operation) call(c *Comm, dst, src []byte, count int, handle *C.tutti_handle) C.int {
	return C.tutti_collective(c.handle, o.kind, address(dst), address(src), C.bool(o.inPlace), C.int(count),
		o.datatype.code, C.tutti_op(o.op), C.int(o.root), handle)
}

// aboutWhole marks a refusal of the buffer that, in some calls, only the root has.
func (o *operation) aboutWhole(cause error) error {
	switch o.kind {
	case C.TUTTI_REDUCE, C.TUTTI_GATHER, C.TUTTI_SCATTER, C.TUTTI_GATHERV, C.TUTTI_SCATTERV:
		return seenByRootOnly(cause)
	}
	return cause
}

// inPlace reports whether part is exactly the given stretch of whole, and
// refuses any other overlap.
func inPlace(whole, part []byte, offset int) (bool, error) {
	at, overlap := elem.Offset(whole, part)
	if overlap && at != offset {
		return false, ErrBuffer.because("dst and src overlap, but not as an in-place call requires")
	}
	return overlap, nil
}

func wrongLength(name string, got, want int) error {
	return ErrCount.because("%s has %d elements, but needs %d", name, got, want)
}

// checkTotal refuses a buffer that MPI could not index with an int.
func checkTotal(t datatype, elements int) error {
	if t.units > 0 && elements > math.MaxInt32/t.units {
		return ErrCount.because("%d elements in all are more than this call takes: the limit is %d",
			elements, math.MaxInt32/t.units)
	}
	return nil
}
