package shmalgo

import (
	"slices"
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
)

// MaxFlat is the most ranks that read each other's cache lines, in one transfer.
// More meet in a combining tree: each counts itself in at a node, the last to come
// goes on to the parent, and the last at the root releases everybody. No rank
// waits to pass anything on, so one that is descheduled after it came delays nobody.
const MaxFlat = 8

// A node is a meeting point of up to MaxFlat children.
type node struct {
	arrivals  atomic.Uint32
	signature call.Signature // of everybody below, or a conflict
	_         [apart - 8 - call.SignatureSize]byte
}

// A branch is a node and its children. Those below the number of ranks are ranks,
// and the others are nodes, numbered on from there.
type branch struct {
	id       int
	children []int
}

// buildTree lists the branches, each after its children. Ranks meet within their
// cache, then their NUMA node and then their socket, so only one of each goes further.
func buildTree(domains []shm.Domains) (tree []branch) {
	join := func(ids []int) int {
		for len(ids) > 1 {
			var parents []int
			for children := range slices.Chunk(ids, MaxFlat) {
				id := children[0]
				if len(children) > 1 {
					id = len(domains) + len(tree)
					tree = append(tree, branch{id, children})
				}
				parents = append(parents, id)
			}
			ids = parents
		}
		return ids[0]
	}
	var subtree func(ranks []int, level int) int
	subtree = func(ranks []int, level int) int {
		if level == len(shm.Domains{}) {
			return join(ranks)
		}
		var ids []int
		for len(ranks) > 0 {
			var inside, outside []int
			for _, rank := range ranks {
				if domains[rank][level] == domains[ranks[0]][level] {
					inside = append(inside, rank)
				} else {
					outside = append(outside, rank)
				}
			}
			ids, ranks = append(ids, subtree(inside, level+1)), outside
		}
		return join(ids)
	}
	ranks := make([]int, len(domains))
	for i := range ranks {
		ranks[i] = i
	}
	subtree(ranks, 0)
	return tree
}

// pathFrom returns the branches from a rank up to the root.
func pathFrom(id int, tree []branch) (path []branch) {
	for _, b := range tree {
		if slices.Contains(b.children, id) {
			path, id = append(path, b), b.id
		}
	}
	return path
}

// Flat reports whether the ranks are too few for a tree.
func (h *Host) Flat() bool { return h.path == nil }

// root is the index of the counters and slots that the last rank writes for all.
func (h *Host) root() int { return len(h.members) }

func (h *Host) node(id int) *node { return &h.nodes[id-len(h.members)] }

// arrive reports whether this rank is the last at a node. Nobody comes again before
// the release, so the last can reset it.
func (h *Host) arrive(b *branch) bool {
	h.counts.Reads++
	arrivals := &h.node(b.id).arrivals
	if int(arrivals.Add(1)) < len(b.children) {
		return false
	}
	arrivals.Store(0)
	return true
}

// Climb follows Post in a tree. The last rank to come learns whether all posted s,
// and has to Release the others.
func (h *Host) Climb(s *call.Signature) (last, same bool) {
	same = !s.Conflict()
	for i := range h.path {
		b := &h.path[i]
		if !h.arrive(b) {
			return false, false
		}
		h.counts.Reads += int64(len(b.children) - 1)
		for _, child := range b.children {
			same = same && *h.signatureOf(child) == *s
		}
		if h.node(b.id).signature = *s; !same {
			h.node(b.id).signature = call.Signature{}
		}
	}
	return true, same
}

func (h *Host) signatureOf(id int) *call.Signature {
	if id < len(h.members) {
		return &h.slot(id).signature
	}
	return &h.node(id).signature
}

// Result is where the last rank leaves a payload for all, before Release.
func (h *Host) Result(size int) []byte {
	first, stride := h.Payloads(size)
	return first[h.root()*stride:][:size]
}

// Release posts the verdict.
func (h *Host) Release(verdict *call.Signature) {
	root := h.slot(h.root())
	root.signature = *verdict
	h.publish(h.root(), &root.calls, h.calls)
}

// Released waits for the verdict, and reports whether the ranks agree.
func (h *Host) Released() (same bool, err error) {
	root := h.slot(h.root())
	if err := h.await(h.root(), &root.calls, h.calls); err != nil {
		return false, err
	}
	return !root.signature.Conflict(), nil
}

// barrier ends the current step, and waits until all ranks have ended it.
func (h *Host) barrier() error {
	h.steps++
	h.counts.Barriers++
	if h.Flat() {
		h.publish(h.me, &h.counters(h.me).steps, h.steps)
		for rank := range h.members {
			if err := h.await(rank, &h.counters(rank).steps, h.steps); err != nil {
				return err
			}
		}
		return nil
	}
	released, last := &h.counters(h.root()).steps, true
	for i := 0; last && i < len(h.path); i++ {
		last = h.arrive(&h.path[i])
	}
	if last {
		h.publish(h.root(), released, h.steps)
	}
	if err := h.awaitLeader(); err != nil {
		return err
	}
	return h.await(h.root(), released, h.steps)
}

// awaitLeader has the ranks of one host among several wait for the leader by name. A
// call outlasts its context only while the awaited rank has news that data moves, and
// from each rank to the next that news would come too late.
func (h *Host) awaitLeader() error {
	switch steps := &h.counters(0).steps; {
	case !h.led:
	case h.me == 0:
		h.publish(0, steps, h.steps)
	default:
		return h.await(0, steps, h.steps)
	}
	return nil
}
