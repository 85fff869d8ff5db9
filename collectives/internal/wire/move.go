package wire

import (
	"math/bits"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
)

// Broadcast copies the root's buf to every member, down a binomial tree.
func (c *Circle) Broadcast(buf []byte, root int) error {
	place := c.wrap(c.Me - root)
	parent := place & -place // the distance to it
	if place == 0 {
		parent = 1 << bits.Len(uint(len(c.Members)))
	}
	for _, segment := range call.Segments(buf, Segment, 1) {
		if place != 0 {
			if err := c.receive(c.Me-parent, segment); err != nil {
				return err
			}
		}
		for child := parent / 2; child > 0; child /= 2 {
			if place+child >= len(c.Members) {
				continue
			}
			if err := c.send(c.Me+child, segment); err != nil {
				return err
			}
		}
	}
	return nil
}

// AllGather passes blocks around a ring until every member has them all.
// Member i starts with those that held[i] lists.
func (c *Circle) AllGather(dst *call.Blocks, held [][]int) error {
	block := func(list []int, i int) []byte {
		if i >= len(list) {
			return nil
		}
		return dst.At(list[i])
	}
	for d := range len(c.Members) - 1 {
		out, in := held[c.wrap(c.Me-d)], held[c.wrap(c.Me-d-1)]
		for i := range max(len(out), len(in)) {
			if err := c.exchange(c.Me+1, block(out, i), c.Me-1, block(in, i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// AllToAll copies block j of src on member i to block i of dst on member j.
// An empty block costs no message.
func (c *Circle) AllToAll(dst, src *call.Blocks) error {
	copy(dst.At(c.Me), src.At(c.Me))
	for d := 1; d < len(c.Members); d++ {
		to, from := c.wrap(c.Me+d), c.wrap(c.Me-d)
		if err := c.exchange(to, src.At(to), from, dst.At(from)); err != nil {
			return err
		}
	}
	return nil
}
