//go:build cgo && !nompi

package mpi

// #cgo noescape tutti_allreduce
// #cgo nocallback tutti_allreduce
// #include "shim.h"
import "C"

import "github.com/tutti-hpc/tutti/internal/elem"

// Allreduce combines every rank's src by op, element by element, into dst on
// every rank. It is collective. One slice for both, on every rank, means in place.
func Allreduce[T Reducible](c *Comm, dst, src []T, op Op) error {
	if code := scalarCode[T](); op.appliesTo(code) && onePiece(src) && twins(dst, src) && c.enter() == nil {
		return c.leaveWith("Allreduce",
			C.tutti_allreduce(c.handle, first(dst), first(src), C.int(len(src)), code, C.tutti_op(op)))
	}
	o := operation{kind: C.TUTTI_ALLREDUCE, dst: elem.Bytes(dst), src: elem.Bytes(src), op: op}
	return o.run(c, "Allreduce", checkReduction(&o, dst, src, true))
}

// Iallreduce starts an [Allreduce]. The request owns dst and src until it completes.
func Iallreduce[T Reducible](c *Comm, dst, src []T, op Op) (*Request, error) {
	o := operation{kind: C.TUTTI_ALLREDUCE, dst: elem.Bytes(dst), src: elem.Bytes(src), op: op}
	return o.start(c, "Iallreduce", checkReduction(&o, dst, src, true))
}

// Reduce is [Allreduce] with the result on the root alone; other ranks ignore
// dst. It is collective. One slice for both means in place.
func Reduce[T Reducible](c *Comm, dst, src []T, op Op, root Rank) error {
	o := operation{kind: C.TUTTI_REDUCE, dst: elem.Bytes(dst), src: elem.Bytes(src), op: op, root: root}
	return o.run(c, "Reduce", checkReduction(&o, dst, src, c.Rank() == root))
}

// Ireduce starts a [Reduce]. The request owns dst and src until it completes.
func Ireduce[T Reducible](c *Comm, dst, src []T, op Op, root Rank) (*Request, error) {
	o := operation{kind: C.TUTTI_REDUCE, dst: elem.Bytes(dst), src: elem.Bytes(src), op: op, root: root}
	return o.start(c, "Ireduce", checkReduction(&o, dst, src, c.Rank() == root))
}

// Scan combines src of ranks 0 up to and including this one into dst. It is
// collective. One slice for both means in place.
func Scan[T Reducible](c *Comm, dst, src []T, op Op) error {
	o := operation{kind: C.TUTTI_SCAN, dst: elem.Bytes(dst), src: elem.Bytes(src), op: op}
	return o.run(c, "Scan", checkReduction(&o, dst, src, true))
}

// Iscan starts a [Scan]. The request owns dst and src until it completes.
func Iscan[T Reducible](c *Comm, dst, src []T, op Op) (*Request, error) {
	o := operation{kind: C.TUTTI_SCAN, dst: elem.Bytes(dst), src: elem.Bytes(src), op: op}
	return o.start(c, "Iscan", checkReduction(&o, dst, src, true))
}

// Exscan is [Scan] without this rank's own src. On rank 0, where MPI leaves the
// result undefined, it clears dst: the right offset for a Sum.
func Exscan[T Reducible](c *Comm, dst, src []T, op Op) error {
	o := operation{kind: C.TUTTI_EXSCAN, dst: elem.Bytes(dst), src: elem.Bytes(src), op: op}
	err := o.run(c, "Exscan", checkReduction(&o, dst, src, true))
	if err == nil && c.rank == 0 {
		clear(dst)
	}
	return err
}

// Iexscan starts an [Exscan]. The request owns dst and src until it completes.
func Iexscan[T Reducible](c *Comm, dst, src []T, op Op) (*Request, error) {
	o := operation{kind: C.TUTTI_EXSCAN, dst: elem.Bytes(dst), src: elem.Bytes(src), op: op}
	var finish func()
	if c.Rank() == 0 {
		finish = func() { clear(dst) }
	}
	return o.startThen(c, "Iexscan", finish, checkReduction(&o, dst, src, true))
}

// checkReduction completes o, on a rank that does or does not get a result.
func checkReduction[T Reducible](o *operation, dst, src []T, getsResult bool) (err error) {
	if o.datatype, err = reducibleType[T](o.op); err != nil {
		return err
	}
	o.count = len(src)
	if !getsResult {
		o.dst = nil
		return nil
	}
	if len(dst) != len(src) {
		return o.aboutWhole(wrongLength("dst", len(dst), len(src)))
	}
	o.inPlace, err = inPlace(o.dst, o.src, 0)
	return o.aboutWhole(err)
}
