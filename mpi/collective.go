//go:build cgo && !nompi

package mpi

// #cgo noescape tutti_bcast
// #cgo nocallback tutti_bcast
// #include "shim.h"
import "C"

import "github.com/tutti-hpc/tutti/internal/elem"

// Barrier returns once every rank has called it. It is collective.
func (c *Comm) Barrier() error {
	o := operation{kind: C.TUTTI_BARRIER}
	return o.run(c, "Barrier", nil)
}

// Ibarrier starts a [Comm.Barrier].
func (c *Comm) Ibarrier() (*Request, error) {
	o := operation{kind: C.TUTTI_BARRIER}
	return o.start(c, "Ibarrier", nil)
}

// Bcast copies the root's buf into buf on every other rank. It is collective.
func Bcast[T any](c *Comm, buf []T, root Rank) error {
	if code := scalarCode[T](); code != notScalar && onePiece(buf) && root < c.Size() && c.enter() == nil {
		return c.leaveWith("Bcast", C.tutti_bcast(c.handle, first(buf), C.int(len(buf)), code, C.int(root)))
	}
	o := operation{kind: C.TUTTI_BCAST, dst: elem.Bytes(buf), count: len(buf), root: root}
	return o.run(c, "Bcast", checkType[T](&o))
}

// Ibcast starts a [Bcast]. The request owns buf until it completes.
func Ibcast[T any](c *Comm, buf []T, root Rank) (*Request, error) {
	o := operation{kind: C.TUTTI_BCAST, dst: elem.Bytes(buf), count: len(buf), root: root}
	return o.start(c, "Ibcast", checkType[T](&o))
}

func checkType[T any](o *operation) (err error) {
	o.datatype, err = typeOf[T]()
	return err
}

// Gather joins every rank's src, in rank order, in the root's dst, which has
// Size times its length. Other ranks ignore dst. It is collective. On the root,
// src may be its own block of dst.
func Gather[T any](c *Comm, dst, src []T, root Rank) error {
	o := operation{kind: C.TUTTI_GATHER, dst: elem.Bytes(dst), src: elem.Bytes(src), root: root}
	return o.run(c, "Gather", checkBlocks(c, &o, "dst", dst, src, c.Rank() == root))
}

// Igather starts a [Gather]. The request owns dst and src until it completes.
func Igather[T any](c *Comm, dst, src []T, root Rank) (*Request, error) {
	o := operation{kind: C.TUTTI_GATHER, dst: elem.Bytes(dst), src: elem.Bytes(src), root: root}
	return o.start(c, "Igather", checkBlocks(c, &o, "dst", dst, src, c.Rank() == root))
}

// Scatter deals the root's src out in rank order, one block to each rank's dst;
// src has Size times that length. Other ranks ignore src. It is collective. On
// the root, dst may be its own block of src.
func Scatter[T any](c *Comm, dst, src []T, root Rank) error {
	o := operation{kind: C.TUTTI_SCATTER, dst: elem.Bytes(dst), src: elem.Bytes(src), root: root}
	return o.run(c, "Scatter", checkBlocks(c, &o, "src", src, dst, c.Rank() == root))
}

// Iscatter starts a [Scatter]. The request owns dst and src until it completes.
func Iscatter[T any](c *Comm, dst, src []T, root Rank) (*Request, error) {
	o := operation{kind: C.TUTTI_SCATTER, dst: elem.Bytes(dst), src: elem.Bytes(src), root: root}
	return o.start(c, "Iscatter", checkBlocks(c, &o, "src", src, dst, c.Rank() == root))
}

// Allgather is [Gather] to every rank. It is collective. For the in-place form,
// src is this rank's block of dst, on every rank.
func Allgather[T any](c *Comm, dst, src []T) error {
	o := operation{kind: C.TUTTI_ALLGATHER, dst: elem.Bytes(dst), src: elem.Bytes(src)}
	return o.run(c, "Allgather", checkBlocks(c, &o, "dst", dst, src, true))
}

// Iallgather starts an [Allgather]. The request owns dst and src until it completes.
func Iallgather[T any](c *Comm, dst, src []T) (*Request, error) {
	o := operation{kind: C.TUTTI_ALLGATHER, dst: elem.Bytes(dst), src: elem.Bytes(src)}
	return o.start(c, "Iallgather", checkBlocks(c, &o, "dst", dst, src, true))
}

// checkBlocks completes o for a call between this rank's block and, if this
// rank holds it, the whole: one such block for each rank.
func checkBlocks[T any](c *Comm, o *operation, wholeName string, whole, block []T, holdsWhole bool) (err error) {
	if o.datatype, err = typeOf[T](); err != nil {
		return err
	}
	o.count = len(block)
	total := len(block) * int(c.Size())
	if err := checkTotal(o.datatype, total); err != nil || !holdsWhole {
		return err
	}
	if len(whole) != total {
		return o.aboutWhole(wrongLength(wholeName, len(whole), total))
	}
	own := elem.Bytes(block)
	o.inPlace, err = inPlace(elem.Bytes(whole), own, int(c.Rank())*len(own))
	return o.aboutWhole(err)
}

// Alltoall cuts src into Size equal blocks and sends block i to rank i; block j
// of dst comes from rank j. It is collective. One slice for both, on every
// rank, means in place.
func Alltoall[T any](c *Comm, dst, src []T) error {
	o := operation{kind: C.TUTTI_ALLTOALL, dst: elem.Bytes(dst), src: elem.Bytes(src)}
	return o.run(c, "Alltoall", checkExchange(c, &o, dst, src))
}

// Ialltoall starts an [Alltoall]. The request owns dst and src until it completes.
func Ialltoall[T any](c *Comm, dst, src []T) (*Request, error) {
	o := operation{kind: C.TUTTI_ALLTOALL, dst: elem.Bytes(dst), src: elem.Bytes(src)}
	return o.start(c, "Ialltoall", checkExchange(c, &o, dst, src))
}

func checkExchange[T any](c *Comm, o *operation, dst, src []T) (err error) {
	if o.datatype, err = typeOf[T](); err != nil {
		return err
	}
	size := max(int(c.Size()), 1)
	o.count = len(src) / size
	if o.count*size != len(src) {
		return ErrCount.because("src has %d elements, which do not divide among %d ranks", len(src), size)
	}
	if len(dst) != len(src) {
		return wrongLength("dst", len(dst), len(src))
	}
	if o.inPlace, err = inPlace(o.dst, o.src, 0); err != nil {
		return err
	}
	return checkTotal(o.datatype, len(src))
}
