//go:build cgo && !nompi

package mpi

/*
#cgo noescape tutti_uneven
#cgo nocallback tutti_uneven
#include "shim.h"
*/
import "C"

import (
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/internal/elem"
)

// Gatherv is [Gather] with blocks of any lengths. Only the root uses dst and
// its layout. It is collective.
func Gatherv[T any](c *Comm, dst []T, layout Layout, src []T, root Rank) error {
	o := operation{kind: C.TUTTI_GATHERV, dst: elem.Bytes(dst), src: elem.Bytes(src), root: root}
	blocks, err := checkUnevenBlocks(c, &o, layout, dst, src, c.Rank() == root)
	return o.runUneven(c, "Gatherv", blocks, nil, err)
}

// Scatterv is [Scatter] with blocks of any lengths. Only the root uses src and
// its layout. It is collective.
func Scatterv[T any](c *Comm, dst, src []T, layout Layout, root Rank) error {
	o := operation{kind: C.TUTTI_SCATTERV, dst: elem.Bytes(dst), src: elem.Bytes(src), root: root}
	blocks, err := checkUnevenBlocks(c, &o, layout, src, dst, c.Rank() == root)
	return o.runUneven(c, "Scatterv", nil, blocks, err)
}

// Allgatherv is [Allgather] with blocks of any lengths. It is collective.
func Allgatherv[T any](c *Comm, dst []T, layout Layout, src []T) error {
	o := operation{kind: C.TUTTI_ALLGATHERV, dst: elem.Bytes(dst), src: elem.Bytes(src)}
	blocks, err := checkUnevenBlocks(c, &o, layout, dst, src, true)
	return o.runUneven(c, "Allgatherv", blocks, nil, err)
}

// Alltoallv is [Alltoall] with blocks of any lengths. It is collective. If the
// slices overlap, it sends a copy of src.
func Alltoallv[T any](c *Comm, dst []T, dstLayout Layout, src []T, srcLayout Layout) error {
	o := operation{kind: C.TUTTI_ALLTOALLV, dst: elem.Bytes(dst), src: apart(dst, src)}
	var (
		in, out *encoding
		err     error
	)
	if o.datatype, err = typeOf[T](); err == nil {
		in, err = dstLayout.encode(c, o.datatype, len(dst))
	}
	if err == nil {
		out, err = srcLayout.encode(c, o.datatype, len(src))
	}
	if err == nil && dstLayout.Counts[c.rank] != srcLayout.Counts[c.rank] {
		err = ErrCount.because("this rank sends itself %d elements, but expects %d",
			srcLayout.Counts[c.rank], dstLayout.Counts[c.rank])
	}
	return o.runUneven(c, "Alltoallv", in, out, err)
}

// ReduceScatter combines every rank's src by op, and deals the result out in
// rank order: counts[i] elements to the dst of rank i, or equal blocks if counts
// is nil. It is collective. If the slices overlap, it reads a copy of src.
func ReduceScatter[T Reducible](c *Comm, dst, src []T, counts []int, op Op) error {
	o := operation{kind: C.TUTTI_REDUCE_SCATTER, dst: elem.Bytes(dst), src: apart(dst, src), op: op}
	countOf := func(r Rank) int {
		if counts == nil {
			return len(dst)
		}
		return counts[r]
	}
	var err error
	if o.datatype, err = reducibleType[T](op); err == nil {
		err = checkShares(c, len(dst), len(src), counts)
	}
	if err != nil {
		return o.run(c, "ReduceScatter", err)
	}
	if len(src) <= math.MaxInt32 {
		shares := newEncoding(c)
		for r := range c.Size() {
			shares.ints[r] = C.int(countOf(r))
		}
		return o.runUneven(c, "ReduceScatter", nil, shares, nil)
	}
	// MPI cannot index so long a buffer, but a Reduce to each rank goes in pieces.
	for r, rest := Rank(0), elem.As[T](o.src); r < c.size && err == nil; r++ {
		share := rest[:countOf(r)]
		part := operation{kind: C.TUTTI_REDUCE, dst: o.dst, src: elem.Bytes(share), op: op, root: r}
		err = part.run(c, "ReduceScatter", checkReduction(&part, dst, share, r == c.rank))
		rest = rest[len(share):]
	}
	return err
}

func checkShares(c *Comm, dstLen, srcLen int, counts []int) error {
	total := dstLen * int(c.Size())
	if counts != nil {
		var err error
		if total, err = (Layout{Counts: counts}).extent(c, srcLen); err != nil {
			return err
		}
		if own := counts[c.rank]; dstLen != own {
			return wrongLength("dst", dstLen, own)
		}
	}
	if srcLen != total {
		return wrongLength("src", srcLen, total)
	}
	return nil
}

// apart returns the bytes of src, copied if they overlap dst.
func apart[T any](dst, src []T) []byte {
	if _, overlap := elem.Offset(elem.Bytes(dst), elem.Bytes(src)); overlap {
		src = slices.Clone(src)
	}
	return elem.Bytes(src)
}

// runUneven is run for a call with layouts, which it releases.
func (o *operation) runUneven(c *Comm, call string, dstLayout, srcLayout *encoding, err error) error {
	defer dstLayout.release()
	defer srcLayout.release()
	if err = o.enter(c, err); err != nil {
		return failure(call, err)
	}
	defer c.leave()
	return collectiveFailure(call, check(C.tutti_uneven(c.handle, o.kind,
		address(o.dst), dstLayout.address(), address(o.src), srcLayout.address(),
		C.bool(o.inPlace), C.int(o.count*o.datatype.units), o.datatype.code, C.tutti_op(o.op), C.int(o.root))))
}

// checkUnevenBlocks is checkBlocks for a whole that layout describes.
func checkUnevenBlocks[T any](c *Comm, o *operation, layout Layout, whole, block []T, holdsWhole bool) (
	blocks *encoding, err error,
) {
	if o.datatype, err = typeOf[T](); err != nil {
		return nil, err
	}
	o.count = len(block)
	if err := checkTotal(o.datatype, len(block)); err != nil || !holdsWhole {
		return nil, err
	}
	if blocks, err = layout.encode(c, o.datatype, len(whole)); err != nil {
		return nil, err
	}
	if own := layout.Counts[c.rank]; len(block) != own {
		return blocks, wrongLength("this rank's block", len(block), own)
	}
	offset := int(blocks.ints[c.size+c.rank]) * o.datatype.width / max(o.datatype.units, 1)
	o.inPlace, err = inPlace(elem.Bytes(whole), elem.Bytes(block), offset)
	return blocks, err
}
