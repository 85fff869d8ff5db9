//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import (
	"cmp"
	"slices"
)

// edges are this rank's neighbors, in the order of their blocks.
type edges struct {
	topology              C.tutti_topology
	sources, destinations []Rank
	repeats               [][]int // for each source with several edges, their places in sources
}

// CreateGraph returns a communicator with the ranks of c, in order, in which
// this rank receives from sources and sends to destinations
// (MPI_Dist_graph_create_adjacent). It is collective. Both ends list every edge.
// An edge may lead back to its own rank, and may be repeated: the first of
// the sender's is then the first of the receiver's, and so on. A bad
// edge ends the job, unless every rank has one.
func (c *Comm) CreateGraph(sources, destinations []Rank) (*Comm, error) {
	return c.derive("CreateGraph", func(out *C.tutti_handle) error {
		from, fromErr := c.cRanks(sources)
		to, toErr := c.cRanks(destinations)
		if err := cmp.Or(fromErr, toErr); err != nil {
			return unseenByOthers(err)
		}
		if in, out := occurrences(sources, c.rank), occurrences(destinations, c.rank); in != out {
			return unseenByOthers(ErrTopology.because("this rank has %d edges to itself, but %d from itself", out, in))
		}
		return check(C.tutti_graph_create(c.handle, C.int(len(from)), firstInt(from), C.int(len(to)), firstInt(to), out))
	})
}

func (c *Comm) cRanks(ranks []Rank) ([]C.int, error) {
	ints := make([]C.int, len(ranks))
	for i, r := range ranks {
		if r >= c.size {
			return nil, c.outOfRange(ErrRank, r)
		}
		ints[i] = C.int(r)
	}
	return ints, nil
}

func occurrences(ranks []Rank, wanted Rank) (n int) {
	for _, r := range ranks {
		if r == wanted {
			n++
		}
	}
	return n
}

// Neighbors returns the ranks that this one receives from and sends to in a
// neighbor collective, in the order of their blocks. In a grid both lists have
// the rank below and then the rank above for each dimension, with [ProcNull]
// off an edge. They are empty if c is neither a grid nor a graph.
func (c *Comm) Neighbors() (sources, destinations []Rank) {
	if c == nil || c.edges == nil {
		return nil, nil
	}
	return slices.Clone(c.edges.sources), slices.Clone(c.edges.destinations)
}

// edgesOf asks MPI, so that it also serves a communicator from Dup or Adopt.
func edgesOf(comm C.tutti_handle) (*edges, error) {
	var (
		topology C.tutti_topology
		in, out  C.int
	)
	if err := check(C.tutti_degrees(comm, &topology, &in, &out)); err != nil || topology == C.TUTTI_NO_TOPOLOGY {
		return nil, err
	}
	from, to := make([]C.int, in), make([]C.int, out)
	if err := check(C.tutti_neighbors(comm, topology, in, firstInt(from), out, firstInt(to))); err != nil {
		return nil, err
	}
	e := &edges{topology: topology, sources: goRanks(from), destinations: goRanks(to)}
	places := map[Rank][]int{}
	for i, r := range e.sources {
		places[r] = append(places[r], i)
	}
	for r, repeated := range places {
		if r != ProcNull && len(repeated) > 1 {
			e.repeats = append(e.repeats, repeated)
		}
	}
	return e, nil
}

func goRanks(ints []C.int) []Rank {
	ranks := make([]Rank, len(ints))
	for i, r := range ints {
		if ranks[i] = Rank(r); r == C.TUTTI_PROC_NULL {
			ranks[i] = ProcNull
		}
	}
	return ranks
}
