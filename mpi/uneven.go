//go:build cgo && !nompi

package mpi

/*
#cgo noescape tutti_uneven
#cgo nocallback tutti_uneven
#include "shim.h"
*/
import "C"

import (
	"cmp"
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/internal/elem"
)

// Gatherv is [Gather] with blocks of any lengths. Only the root uses dst and
// its layout. It is collective.
func Gatherv[T any](c *Comm, dst []T, layout Layout, src []T, root Rank) error {
	o := operation{kind: C.TUTTI_GATHERV, dst: elem.Bytes(dst), src: elem.Bytes(src), root: root}
	blocks, err := checkUnevenBlocks(c, &o, layout, dst, src, c.Rank() == root)
	return o.runUneven(c, "Gatherv", layouts{dst: blocks}, err)
}

// Igatherv starts a [Gatherv]. The request owns dst and src until it completes.
func Igatherv[T any](c *Comm, dst []T, layout Layout, src []T, root Rank) (*Request, error) {
	o := operation{kind: C.TUTTI_GATHERV, dst: elem.Bytes(dst), src: elem.Bytes(src), root: root}
	blocks, err := checkUnevenBlocks(c, &o, layout, dst, src, c.Rank() == root)
	return o.startUneven(c, "Igatherv", layouts{dst: blocks}, err)
}

// Scatterv is [Scatter] with blocks of any lengths. Only the root uses src and
// its layout. It is collective.
func Scatterv[T any](c *Comm, dst, src []T, layout Layout, root Rank) error {
	o := operation{kind: C.TUTTI_SCATTERV, dst: elem.Bytes(dst), src: elem.Bytes(src), root: root}
	blocks, err := checkUnevenBlocks(c, &o, layout, src, dst, c.Rank() == root)
	return o.runUneven(c, "Scatterv", layouts{src: blocks}, err)
}

// Iscatterv starts a [Scatterv]. The request owns dst and src until it completes.
func Iscatterv[T any](c *Comm, dst, src []T, layout Layout, root Rank) (*Request, error) {
	o := operation{kind: C.TUTTI_SCATTERV, dst: elem.Bytes(dst), src: elem.Bytes(src), root: root}
	blocks, err := checkUnevenBlocks(c, &o, layout, src, dst, c.Rank() == root)
	return o.startUneven(c, "Iscatterv", layouts{src: blocks}, err)
}

// Allgatherv is [Allgather] with blocks of any lengths. It is collective.
func Allgatherv[T any](c *Comm, dst []T, layout Layout, src []T) error {
	o := operation{kind: C.TUTTI_ALLGATHERV, dst: elem.Bytes(dst), src: elem.Bytes(src)}
	blocks, err := checkUnevenBlocks(c, &o, layout, dst, src, true)
	return o.runUneven(c, "Allgatherv", layouts{dst: blocks}, err)
}

// Iallgatherv starts an [Allgatherv]. The request owns dst and src until it completes.
func Iallgatherv[T any](c *Comm, dst []T, layout Layout, src []T) (*Request, error) {
	o := operation{kind: C.TUTTI_ALLGATHERV, dst: elem.Bytes(dst), src: elem.Bytes(src)}
	blocks, err := checkUnevenBlocks(c, &o, layout, dst, src, true)
	return o.startUneven(c, "Iallgatherv", layouts{dst: blocks}, err)
}

// checkUnevenBlocks is checkBlocks for a whole that layout describes.
func checkUnevenBlocks[T any](c *Comm, o *operation, layout Layout, whole, block []T, holdsWhole bool) (
	blocks *encoding, err error,
) {
	if o.datatype, err = typeOf[T](); err != nil {
		return nil, err
	}
	o.count = len(block)
	unseen := unseenByOthers
	if o.kind != C.TUTTI_ALLGATHERV {
		if err := checkTotal(o.datatype, len(block)); err != nil || !holdsWhole {
			return nil, unseenByOthers(err)
		}
		unseen = seenByRootOnly
	}
	if blocks, err = layout.encode(c.everyone(), o.datatype, len(whole)); err != nil {
		return nil, o.aboutWhole(err)
	}
	if own := layout.Counts[c.rank]; len(block) != own {
		return blocks, unseen(wrongLength("this rank's block", len(block), own))
	}
	offset := int(blocks.offsets()[c.rank]) * o.datatype.width / max(o.datatype.units, 1)
	o.inPlace, err = inPlace(elem.Bytes(whole), elem.Bytes(block), offset)
	return blocks, unseen(err)
}

// Alltoallv is [Alltoall] with blocks of any lengths. It is collective. If the
// slices overlap, it sends a copy of src.
func Alltoallv[T any](c *Comm, dst []T, dstLayout Layout, src []T, srcLayout Layout) error {
	o := operation{kind: C.TUTTI_ALLTOALLV, dst: elem.Bytes(dst), src: apart(dst, src)}
	blocks, err := checkUnevenExchange(c, &o, dst, dstLayout, src, srcLayout)
	return o.runUneven(c, "Alltoallv", blocks, err)
}

// Ialltoallv starts an [Alltoallv]. The request owns dst and src until it completes.
func Ialltoallv[T any](c *Comm, dst []T, dstLayout Layout, src []T, srcLayout Layout) (*Request, error) {
	o := operation{kind: C.TUTTI_ALLTOALLV, dst: elem.Bytes(dst), src: apart(dst, src)}
	blocks, err := checkUnevenExchange(c, &o, dst, dstLayout, src, srcLayout)
	return o.startUneven(c, "Ialltoallv", blocks, err)
}

func checkUnevenExchange[T any](c *Comm, o *operation, dst []T, dstLayout Layout, src []T, srcLayout Layout) (
	blocks layouts, err error,
) {
	o.datatype, err = typeOf[T]()
	if err = cmp.Or(err, dstLayout.covers(c.everyone()), srcLayout.covers(c.everyone())); err != nil {
		return blocks, err
	}
	if blocks.dst, err = dstLayout.encode(c.everyone(), o.datatype, len(dst)); err == nil {
		blocks.src, err = srcLayout.encode(c.everyone(), o.datatype, len(src))
	}
	if err == nil && dstLayout.Counts[c.rank] != srcLayout.Counts[c.rank] {
		err = ErrCount.because("this rank sends itself %d elements, but expects %d",
			srcLayout.Counts[c.rank], dstLayout.Counts[c.rank])
	}
	return blocks, unseenByOthers(err)
}

// ReduceScatter combines every rank's src by op, and deals the result out in
// rank order: counts[i] elements to the dst of rank i, or equal blocks if counts
// is nil. It is collective. If the slices overlap, it reads a copy of src.
func ReduceScatter[T Reducible](c *Comm, dst, src []T, counts []int, op Op) error {
	o := operation{kind: C.TUTTI_REDUCE_SCATTER, dst: elem.Bytes(dst), src: apart(dst, src), op: op}
	err := checkShares(c, &o, dst, src, counts)
	if err != nil || len(src) <= math.MaxInt32 {
		return o.runUneven(c, "ReduceScatter", encodeShares(c, len(dst), counts), err)
	}
	// MPI cannot index so long a buffer, but a Reduce to each rank goes in pieces.
	for r, rest := Rank(0), elem.As[T](o.src); r < c.size && err == nil; r++ {
		share := rest[:shareOf(int(r), len(dst), counts)]
		part := operation{kind: C.TUTTI_REDUCE, dst: o.dst, src: elem.Bytes(share), op: op, root: r}
		err = part.run(c, "ReduceScatter", checkReduction(&part, dst, share, r == c.rank))
		rest = rest[len(share):]
	}
	return err
}

// IreduceScatter starts a [ReduceScatter], of at most 2^31-1 elements. The
// request owns dst and src until it completes.
func IreduceScatter[T Reducible](c *Comm, dst, src []T, counts []int, op Op) (*Request, error) {
	o := operation{kind: C.TUTTI_REDUCE_SCATTER, dst: elem.Bytes(dst), src: apart(dst, src), op: op}
	err := checkShares(c, &o, dst, src, counts)
	return o.startUneven(c, "IreduceScatter", encodeShares(c, len(dst), counts), cmp.Or(err, checkTotal(o.datatype, len(src))))
}

func checkShares[T Reducible](c *Comm, o *operation, dst, src []T, counts []int) (err error) {
	if o.datatype, err = reducibleType[T](o.op); err != nil {
		return err
	}
	total := len(dst) * int(c.Size())
	if counts != nil {
		if total, err = (Layout{Counts: counts}).extent(c.everyone(), len(src)); err != nil {
			return err
		}
	}
	if len(src) != total {
		return wrongLength("src", len(src), total)
	}
	if own := shareOf(int(c.Rank()), len(dst), counts); len(dst) != own {
		return unseenByOthers(wrongLength("dst", len(dst), own))
	}
	return nil
}

func shareOf(rank, equal int, counts []int) int {
	if rank < 0 || rank >= len(counts) {
		return equal
	}
	return counts[rank]
}

func encodeShares(c *Comm, equal int, counts []int) layouts {
	shares := newEncoding(int(c.Size()))
	for r := range shares.counts() {
		shares.counts()[r] = C.int(shareOf(r, equal, counts))
	}
	return layouts{src: shares}
}

// apart returns the bytes of src, copied if they overlap dst.
func apart[T any](dst, src []T) []byte {
	if _, overlap := elem.Offset(elem.Bytes(dst), elem.Bytes(src)); overlap {
		src = slices.Clone(src)
	}
	return elem.Bytes(src)
}

// runUneven is run for a call with layouts, which it releases.
func (o *operation) runUneven(c *Comm, call string, blocks layouts, err error) error {
	defer blocks.dst.release()
	defer blocks.src.release()
	if err = o.enter(c, err); err != nil {
		return c.refusal(call, err)
	}
	defer c.leave()
	return collectiveFailure(call, o.issueUneven(c, blocks, nil))
}

// startUneven is start for a call with layouts, which MPI reads until it completes.
func (o *operation) startUneven(c *Comm, call string, blocks layouts, err error) (*Request, error) {
	if err = o.enter(c, err); err != nil {
		return nil, c.refusal(call, err)
	}
	defer c.leave()
	r := o.request(c, call)
	r.pin(blocks.dst.bytes())
	r.pin(blocks.src.bytes())
	return r.started(o.issueUneven(c, blocks, &r.handle))
}

func (o *operation) issueUneven(c *Comm, blocks layouts, handle *C.tutti_handle) error {
	return check(C.tutti_uneven(c.handle, o.kind, address(o.dst), blocks.dst.address(), address(o.src), blocks.src.address(),
		C.bool(o.inPlace), C.int(o.count*o.datatype.units), o.datatype.code, C.tutti_op(o.op), C.int(o.root), handle))
}
