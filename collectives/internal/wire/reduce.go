package wire

import (
	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
)

// A reduction holds what the steps of one call share.
type reduction struct {
	*Circle
	unit   int
	kernel *kernel.Kernel
	theirs []byte
}

// bySegment runs step on each segment of buf.
func (c *Circle) bySegment(buf []byte, unit int, k *kernel.Kernel, step func(r *reduction, offset int, segment []byte) error) error {
	scratch := Borrow(len(buf), unit)
	defer scratch.Return()
	r := &reduction{Circle: c, unit: unit, kernel: k, theirs: scratch.Bytes}
	for offset, segment := range call.Segments(buf, Segment, unit) {
		if err := step(r, offset, segment); err != nil {
			return err
		}
	}
	return nil
}

// trade sends out to one member, and combines mine with what another sends.
func (r *reduction) trade(to int, out []byte, from int, dst, mine []byte) error {
	theirs := r.theirs[:len(mine)]
	if err := r.exchange(to, out, from, theirs); err != nil {
		return err
	}
	r.combineWith(from, r.kernel, dst, mine, theirs)
	return nil
}

// AllReduce combines every member's buf in place and in rank order: a
// reduce-scatter by recursive halving, then an allgather by doubling.
func (c *Circle) AllReduce(buf []byte, unit int, k *kernel.Kernel) error {
	q := c.cube()
	return c.bySegment(buf, unit, k, func(r *reduction, _ int, segment []byte) error {
		if !q.paired(c.Me) {
			return r.halve(q, 1, segment)
		}
		if q.outside(c.Me) {
			if err := c.send(c.Me+1, segment); err != nil {
				return err
			}
			return c.receive(c.Me+1, segment)
		}
		if err := r.trade(c.Me, nil, c.Me-1, segment, segment); err != nil {
			return err
		}
		if err := r.halve(q, 1, segment); err != nil {
			return err
		}
		return c.send(c.Me-1, segment)
	})
}

// halve leaves half of part to the member across bit, finishes the other half
// with the members across the higher bits, and then swaps the results.
func (r *reduction) halve(q cube, bit int, part []byte) error {
	if bit == q.size {
		return nil
	}
	peer := q.across(r.Me, bit)
	middle := len(part) / r.unit / 2 * r.unit
	keep, give := part[:middle], part[middle:]
	if peer < r.Me {
		keep, give = give, keep
	}
	if err := r.trade(peer, give, peer, keep, keep); err != nil {
		return err
	}
	if err := r.halve(q, 2*bit, keep); err != nil {
		return err
	}
	return r.exchange(peer, keep, peer, give)
}

// Reduce combines every member's buf into the root's, up a binomial tree. It
// changes no other member's buf.
func (c *Circle) Reduce(buf []byte, unit int, k *kernel.Kernel, root int) error {
	partial := Borrow(len(buf), unit)
	defer partial.Return()
	place := c.wrap(c.Me - root)
	return c.bySegment(buf, unit, k, func(r *reduction, _ int, mine []byte) error {
		sum := mine
		if place != 0 {
			sum = partial.Bytes[:len(mine)]
		}
		for bit := 1; bit < len(c.Members); bit *= 2 {
			if place&bit != 0 {
				return c.send(c.Me-bit, mine)
			}
			if place+bit < len(c.Members) {
				if err := r.trade(c.Me, nil, c.Me+bit, sum, mine); err != nil {
					return err
				}
				mine = sum
			}
		}
		return nil
	})
}

// ReduceScatter combines block i of every member's src into dst on member i,
// by one exchange with each. dst may be this member's block.
func (c *Circle) ReduceScatter(dst []byte, src *call.Blocks, unit int, k *kernel.Kernel) error {
	copy(dst, src.At(c.Me))
	return c.bySegment(dst, unit, k, func(r *reduction, offset int, sum []byte) error {
		for d := 1; d < len(c.Members); d++ {
			out := call.Cut(src.At(c.wrap(c.Me+d)), offset, len(sum))
			if err := r.trade(c.Me+d, out, c.Me-d, sum, sum); err != nil {
				return err
			}
		}
		return nil
	})
}

// Scan replaces buf on member i with the combination of members 0 to i. Each
// round doubles the run of members that a buffer covers.
func (c *Circle) Scan(buf []byte, unit int, k *kernel.Kernel) error {
	return c.bySegment(buf, unit, k, func(r *reduction, _ int, segment []byte) error {
		for d := 1; d < len(c.Members); d *= 2 {
			out, mine := segment, segment
			if c.Me+d >= len(c.Members) {
				out = nil
			}
			if c.Me < d {
				mine = nil
			}
			if err := r.trade(c.Me+d, out, c.Me-d, mine, mine); err != nil {
				return err
			}
		}
		return nil
	})
}
