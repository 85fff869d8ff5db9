//go:build cgo && !nompi

package mpi

// Where several edges join two ranks, as in a periodic dimension of 1 or 2, the
// libraries' all-to-alls deliver blocks along the wrong ones. Which calls do, and
// how, changes between versions. So each call is tried once on edges from this
// rank to itself, and the receiver undoes what that shows.

// #include "shim.h"
import "C"

import (
	"iter"
	"sync"
)

// An arrivalOrder is how a call pairs the repeated edges of two ranks.
type arrivalOrder uint8

const (
	asSpecified arrivalOrder = iota
	asSent                   // first with first, which is wrong in a grid
	reversed                 // first with last
)

type neighborCall struct {
	topology C.tutti_topology
	kind     C.tutti_kind
	blocking bool
}

var arrivalOrders = func() map[neighborCall]func() (arrivalOrder, error) {
	orders := map[neighborCall]func() (arrivalOrder, error){}
	for _, topology := range []C.tutti_topology{C.TUTTI_GRID, C.TUTTI_GRAPH} {
		for _, kind := range []C.tutti_kind{C.TUTTI_NEIGHBOR_ALLTOALL, C.TUTTI_NEIGHBOR_ALLTOALLV} {
			for _, call := range []neighborCall{{topology, kind, true}, {topology, kind, false}} {
				orders[call] = sync.OnceValues(call.try)
			}
		}
	}
	return orders
}()

func (n neighborCall) try() (arrivalOrder, error) {
	type loops = [C.TUTTI_LOOPS]C.int32_t
	var arrived loops
	err := local(func() error {
		return check(C.tutti_try_repeated_edges(n.topology, n.kind, C.bool(n.blocking), &arrived[0]))
	})
	switch grid := n.topology == C.TUTTI_GRID; {
	case err != nil:
		return asSpecified, err
	case grid && arrived == loops{1, 0, 3, 2}, !grid && arrived == loops{0, 1, 2, 3}:
		return asSpecified, nil
	case arrived == loops{0, 1, 2, 3}:
		return asSent, nil
	case arrived == loops{3, 2, 1, 0}:
		return reversed, nil
	}
	return asSpecified, ErrTopology.because("%s mixes up repeated edges: blocks 0 to 3 arrive as %v", LibraryVersion(), arrived)
}

// arrivalOrder returns that of a call on c, unless describing it gave an error.
func (c *Comm) arrivalOrder(kind C.tutti_kind, blocking bool, err error) (arrivalOrder, error) {
	if err != nil || len(c.edges.repeats) == 0 {
		return asSpecified, err
	}
	order, err := arrivalOrders[neighborCall{c.edges.topology, kind, blocking}]()
	return order, c.aboutDegree(err)
}

// swaps yields the pairs of blocks that arrive in each other's places.
func (order arrivalOrder) swaps(e *edges) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		if order == asSpecified {
			return
		}
		for _, places := range e.repeats {
			for i := range places {
				j := i
				if order == reversed {
					j = len(places) - 1 - i
				}
				if e.topology == C.TUTTI_GRID {
					j ^= 1 // what was sent down comes from above
				}
				if i < j && !yield(places[i], places[j]) {
					return
				}
			}
		}
	}
}

// correctBlocks puts equal blocks in their places after they have arrived.
func (order arrivalOrder) correctBlocks(e *edges, dst []byte) {
	for i, j := range order.swaps(e) {
		var spare [512]byte
		size := len(dst) / len(e.sources)
		for a, b := dst[i*size:][:size], dst[j*size:][:size]; len(a) > 0; {
			n := copy(spare[:], a)
			copy(a, b[:n])
			copy(b, spare[:n])
			a, b = a[n:], b[n:]
		}
	}
}

// correctLayout aims uneven blocks at their places before they arrive, unless
// describing the call gave an error.
func (c *Comm) correctLayout(dst *encoding, blocking bool, err error) error {
	order, err := c.arrivalOrder(C.TUTTI_NEIGHBOR_ALLTOALLV, blocking, err)
	if err != nil {
		return err
	}
	counts, offsets := dst.counts(), dst.offsets()
	for i, j := range order.swaps(c.edges) {
		counts[i], counts[j] = counts[j], counts[i]
		offsets[i], offsets[j] = offsets[j], offsets[i]
	}
	return nil
}
