//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import (
	"cmp"

	"github.com/tutti-hpc/tutti/internal/elem"
)

// NeighborAllgather sends src to every destination in a grid or a graph, and
// receives one block of dst from each source, in the order of [Comm.Neighbors].
// It is collective. The block of a [ProcNull] is left as it is. If the slices
// overlap, it sends a copy of src.
func NeighborAllgather[T any](c *Comm, dst, src []T) error {
	o := operation{kind: C.TUTTI_NEIGHBOR_ALLGATHER, dst: elem.Bytes(dst), src: apart(dst, src)}
	return o.run(c, "NeighborAllgather", checkNeighborBlocks(c, &o, dst, src))
}

// IneighborAllgather starts a [NeighborAllgather]. The request owns dst and src until it completes.
func IneighborAllgather[T any](c *Comm, dst, src []T) (*Request, error) {
	o := operation{kind: C.TUTTI_NEIGHBOR_ALLGATHER, dst: elem.Bytes(dst), src: apart(dst, src)}
	return o.start(c, "IneighborAllgather", checkNeighborBlocks(c, &o, dst, src))
}

// NeighborAlltoall is [NeighborAllgather] with a block of src for each
// destination. It is collective. In a grid, the block sent to the rank below
// arrives there as the block from above, even in a periodic dimension of 1 or 2.
func NeighborAlltoall[T any](c *Comm, dst, src []T) error {
	o := operation{kind: C.TUTTI_NEIGHBOR_ALLTOALL, dst: elem.Bytes(dst), src: apart(dst, src)}
	order, err := c.arrivalOrder(o.kind, true, checkNeighborBlocks(c, &o, dst, src))
	if err = o.run(c, "NeighborAlltoall", err); err == nil {
		order.correctBlocks(c.edges, o.dst)
	}
	return err
}

// IneighborAlltoall starts a [NeighborAlltoall]. The request owns dst and src until it completes.
func IneighborAlltoall[T any](c *Comm, dst, src []T) (*Request, error) {
	o := operation{kind: C.TUTTI_NEIGHBOR_ALLTOALL, dst: elem.Bytes(dst), src: apart(dst, src)}
	order, err := c.arrivalOrder(o.kind, false, checkNeighborBlocks(c, &o, dst, src))
	var finish func()
	if order != asSpecified {
		finish = func() { order.correctBlocks(c.edges, elem.Bytes(dst)) }
	}
	return o.startThen(c, "IneighborAlltoall", finish, err)
}

// NeighborAllgatherv is [NeighborAllgather] with blocks of any lengths. It is collective.
func NeighborAllgatherv[T any](c *Comm, dst []T, layout Layout, src []T) error {
	o := operation{kind: C.TUTTI_NEIGHBOR_ALLGATHERV, dst: elem.Bytes(dst), src: apart(dst, src)}
	blocks, err := checkNeighborLayouts(c, &o, dst, layout, src, Layout{})
	return o.runUneven(c, "NeighborAllgatherv", blocks, err)
}

// IneighborAllgatherv starts a [NeighborAllgatherv]. The request owns dst and src until it completes.
func IneighborAllgatherv[T any](c *Comm, dst []T, layout Layout, src []T) (*Request, error) {
	o := operation{kind: C.TUTTI_NEIGHBOR_ALLGATHERV, dst: elem.Bytes(dst), src: apart(dst, src)}
	blocks, err := checkNeighborLayouts(c, &o, dst, layout, src, Layout{})
	return o.startUneven(c, "IneighborAllgatherv", blocks, err)
}

// NeighborAlltoallv is [NeighborAlltoall] with blocks of any lengths. It is collective.
func NeighborAlltoallv[T any](c *Comm, dst []T, dstLayout Layout, src []T, srcLayout Layout) error {
	o := operation{kind: C.TUTTI_NEIGHBOR_ALLTOALLV, dst: elem.Bytes(dst), src: apart(dst, src)}
	blocks, err := checkNeighborLayouts(c, &o, dst, dstLayout, src, srcLayout)
	return o.runUneven(c, "NeighborAlltoallv", blocks, c.correctLayout(blocks.dst, true, err))
}

// IneighborAlltoallv starts a [NeighborAlltoallv]. The request owns dst and src until it completes.
func IneighborAlltoallv[T any](c *Comm, dst []T, dstLayout Layout, src []T, srcLayout Layout) (*Request, error) {
	o := operation{kind: C.TUTTI_NEIGHBOR_ALLTOALLV, dst: elem.Bytes(dst), src: apart(dst, src)}
	blocks, err := checkNeighborLayouts(c, &o, dst, dstLayout, src, srcLayout)
	return o.startUneven(c, "IneighborAlltoallv", blocks, c.correctLayout(blocks.dst, false, err))
}

// checkTopology gives o its type, and returns the sources and destinations of c.
func checkTopology[T any](c *Comm, o *operation) (in, out peers, err error) {
	if c == nil {
		return in, out, errNilComm
	}
	if c.edges == nil {
		return in, out, ErrTopology.because("the communicator has no neighbors: make one with CreateCart or CreateGraph")
	}
	o.datatype, err = typeOf[T]()
	return peers{len(c.edges.sources), true}, peers{len(c.edges.destinations), true}, err
}

// aboutDegree marks a refusal that depends on how many neighbors this rank has.
func (c *Comm) aboutDegree(cause error) error {
	if c.edges.topology == C.TUTTI_GRAPH {
		return unseenByOthers(cause)
	}
	return cause
}

func checkNeighborBlocks[T any](c *Comm, o *operation, dst, src []T) error {
	in, out, err := checkTopology[T](c, o)
	if err != nil {
		return err
	}
	if o.kind == C.TUTTI_NEIGHBOR_ALLGATHER {
		out.count = min(out.count, 1)
	}
	if out.count > 0 {
		o.count = len(src) / out.count
	} else if in.count > 0 {
		o.count = len(dst) / in.count
	}
	switch {
	case len(src) != o.count*out.count && (out.count > 0 || o.kind == C.TUTTI_NEIGHBOR_ALLTOALL):
		err = ErrCount.because("src has %d elements, which do not divide among %d neighbors", len(src), out.count)
	case len(dst) != o.count*in.count:
		err = wrongLength("dst", len(dst), o.count*in.count)
	default:
		err = checkTotal(o.datatype, max(len(dst), len(src)))
	}
	return c.aboutDegree(err)
}

// checkNeighborLayouts uses srcLayout only for an all-to-all.
func checkNeighborLayouts[T any](c *Comm, o *operation, dst []T, dstLayout Layout, src []T, srcLayout Layout) (
	blocks layouts, err error,
) {
	in, out, err := checkTopology[T](c, o)
	if err != nil {
		return blocks, err
	}
	if o.kind == C.TUTTI_NEIGHBOR_ALLGATHERV {
		out.count, o.count = 1, len(src)
		srcLayout = Layout{Counts: []int{len(src)}}
	}
	if err = cmp.Or(dstLayout.covers(in), srcLayout.covers(out)); err != nil {
		return blocks, c.aboutDegree(err)
	}
	if blocks.dst, err = dstLayout.encode(in, o.datatype, len(dst)); err == nil {
		blocks.src, err = srcLayout.encode(out, o.datatype, len(src))
	}
	return blocks, unseenByOthers(err)
}
