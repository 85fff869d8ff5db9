package msgalgo

import (
	"math/bits"
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
)

// subtree returns how far back the parent of a place in a binomial tree is, and how
// many places from this one on are it or below it. Its children are 1, 2, 4... ahead.
func subtree(place, size int) (parent, below int) {
	if place == 0 {
		return 1 << bits.Len(uint(size)), size
	}
	parent = place & -place
	return parent, min(parent, size-place)
}

// Broadcast copies the root's buf to every member, down a binomial tree.
func (p *Peers) Broadcast(buf []byte, root int) error {
	return p.broadcast(buf, p.wrap(p.Me-root), len(p.Members), func(place int) int { return root + place })
}

// BroadcastWithin copies buf from the first of some members, ascending, to the rest.
// The others take no part.
func (p *Peers) BroadcastWithin(some []int, buf []byte) error {
	me, _ := slices.BinarySearch(some, p.Me)
	return p.broadcast(buf, me, len(some), func(place int) int { return some[place] })
}

func (p *Peers) broadcast(buf []byte, place, size int, memberAt func(place int) int) error {
	parent, below := subtree(place, size)
	for _, segment := range call.Segments(buf, Segment, 1) {
		if place != 0 {
			if err := p.receive(memberAt(place-parent), segment); err != nil {
				return err
			}
		}
		for child := parent / 2; child > 0; child /= 2 {
			if child >= below {
				continue
			}
			if err := p.send(memberAt(place+child), segment); err != nil {
				return err
			}
		}
	}
	return nil
}

// AllGather passes blocks around a ring until every member has them all.
// Member i starts with those that held[i] lists.
func (p *Peers) AllGather(dst *call.Blocks, held [][]int) error {
	block := func(list []int, i int) []byte {
		if i >= len(list) {
			return nil
		}
		return dst.At(list[i])
	}
	for d := range len(p.Members) - 1 {
		out, in := held[p.wrap(p.Me-d)], held[p.wrap(p.Me-d-1)]
		for i := range max(len(out), len(in)) {
			if err := p.exchange(p.Me+1, block(out, i), p.Me-1, block(in, i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// AllToAll copies block j of src on member i to block i of dst on member j.
// An empty block costs no message.
func (p *Peers) AllToAll(dst, src *call.Blocks) error {
	copy(dst.At(p.Me), src.At(p.Me))
	for d := 1; d < len(p.Members); d++ {
		to, from := p.wrap(p.Me+d), p.wrap(p.Me-d)
		if err := p.exchange(to, src.At(to), from, dst.At(from)); err != nil {
			return err
		}
	}
	return nil
}
