package msgalgo

import (
	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
)

// A reduction holds what the steps of one call share.
type reduction struct {
	*Peers
	unit    int
	kernel  *kernel.Kernel
	operand []byte // from another member
}

// bySegment runs step on each segment of buf.
func (p *Peers) bySegment(buf []byte, unit int, k *kernel.Kernel, step func(r *reduction, offset int, segment []byte) error) error {
	return WithScratch(len(buf), unit, func(scratch []byte) error {
		r := &reduction{Peers: p, unit: unit, kernel: k, operand: scratch}
		for offset, segment := range call.Segments(buf, Segment, unit) {
			if err := step(r, offset, segment); err != nil {
				return err
			}
		}
		return nil
	})
}

// trade sends out to one member, and combines mine with what another sends.
func (r *reduction) trade(to int, out []byte, from int, dst, mine []byte) error {
	theirs := r.operand[:len(mine)]
	if err := r.exchange(to, out, from, theirs); err != nil {
		return err
	}
	r.combineWith(from, r.kernel, dst, mine, theirs)
	return nil
}

// AllReduce combines every member's buf in place and in rank order: a
// reduce-scatter by recursive halving, then an allgather by doubling.
func (p *Peers) AllReduce(buf []byte, unit int, k *kernel.Kernel) error {
	q := p.cube()
	return p.bySegment(buf, unit, k, func(r *reduction, _ int, segment []byte) error {
		if !q.paired(p.Me) {
			return r.halve(q, 1, segment)
		}
		if q.outside(p.Me) {
			if err := p.send(p.Me+1, segment); err != nil {
				return err
			}
			return p.receive(p.Me+1, segment)
		}
		if err := r.trade(p.Me, nil, p.Me-1, segment, segment); err != nil {
			return err
		}
		if err := r.halve(q, 1, segment); err != nil {
			return err
		}
		return p.send(p.Me-1, segment)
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
func (p *Peers) Reduce(buf []byte, unit int, k *kernel.Kernel, root int) error {
	return WithScratch(len(buf), unit, func(partial []byte) error {
		return p.bySegment(buf, unit, k, func(r *reduction, _ int, mine []byte) error {
			return r.toParent(root, partial[:len(mine)], mine)
		})
	})
}

// toParent adds the children's sums to mine, in sum unless this is the root.
func (r *reduction) toParent(root int, sum, mine []byte) error {
	place := r.wrap(r.Me - root)
	if place == 0 {
		sum = mine
	}
	for bit := 1; bit < len(r.Members); bit *= 2 {
		if place&bit != 0 {
			return r.send(r.Me-bit, mine)
		}
		if place+bit < len(r.Members) {
			if err := r.trade(r.Me, nil, r.Me+bit, sum, mine); err != nil {
				return err
			}
			mine = sum
		}
	}
	return nil
}

// ReduceScatter combines block i of every member's src into dst on member i,
// by one exchange with each. dst may be this member's block.
func (p *Peers) ReduceScatter(dst []byte, src *call.Blocks, unit int, k *kernel.Kernel) error {
	copy(dst, src.At(p.Me))
	return p.bySegment(dst, unit, k, func(r *reduction, offset int, sum []byte) error {
		for d := 1; d < len(p.Members); d++ {
			out := call.Cut(src.At(p.wrap(p.Me+d)), offset, len(sum))
			if err := r.trade(p.Me+d, out, p.Me-d, sum, sum); err != nil {
				return err
			}
		}
		return nil
	})
}

// Scan replaces buf on member i with the combination of members 0 to i. Each
// round doubles the run of members that a buffer covers.
func (p *Peers) Scan(buf []byte, unit int, k *kernel.Kernel) error {
	return p.bySegment(buf, unit, k, func(r *reduction, _ int, segment []byte) error {
		for d := 1; d < len(p.Members); d *= 2 {
			out, mine := segment, segment
			if p.Me+d >= len(p.Members) {
				out = nil
			}
			if p.Me < d {
				mine = nil
			}
			if err := r.trade(p.Me+d, out, p.Me-d, mine, mine); err != nil {
				return err
			}
		}
		return nil
	})
}
