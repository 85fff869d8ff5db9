package msgalgo

import (
	"math/bits"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
)

// Broadcast copies the root's buf to every member, down a binomial tree.
func (p *Peers) Broadcast(buf []byte, root int) error {
	place := p.wrap(p.Me - root)
	parent := place & -place // the distance to it
	if place == 0 {
		parent = 1 << bits.Len(uint(len(p.Members)))
	}
	for _, segment := range call.Segments(buf, Segment, 1) {
		if place != 0 {
			if err := p.receive(p.Me-parent, segment); err != nil {
				return err
			}
		}
		for child := parent / 2; child > 0; child /= 2 {
			if place+child >= len(p.Members) {
				continue
			}
			if err := p.send(p.Me+child, segment); err != nil {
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
