package msgalgo

import (
	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
)

// Small blocks travel packed together, in about log P rounds. A member's buffer
// starts with its own bytes, and goes on around the ring of members: those of member
// Me+i lie between bounds[i] and bounds[i+1].

// AllGatherPacked fills the rest of every member's buf. Each round doubles what it
// has (Bruck's algorithm).
func (p *Peers) AllGatherPacked(buf []byte, bounds []int) error {
	for have := 1; have < len(p.Members); have *= 2 {
		n := min(have, len(p.Members)-have)
		if err := p.exchange(p.Me-have, buf[:bounds[n]], p.Me+have, buf[bounds[have]:bounds[have+n]]); err != nil {
			return err
		}
	}
	return nil
}

// GatherPacked fills the rest of the root's buf, up a binomial tree.
func (p *Peers) GatherPacked(buf []byte, bounds []int, root int) error {
	place := p.wrap(p.Me - root)
	parent, below := subtree(place, len(p.Members))
	for child := 1; child < below; child *= 2 {
		if err := p.receive(p.Me+child, buf[bounds[child]:bounds[min(2*child, below)]]); err != nil {
			return err
		}
	}
	if place == 0 {
		return nil
	}
	return p.send(p.Me-parent, buf[:bounds[below]])
}

// ScatterPacked brings every member its own bytes of the root's buf, down a
// binomial tree.
func (p *Peers) ScatterPacked(buf []byte, bounds []int, root int) error {
	place := p.wrap(p.Me - root)
	parent, below := subtree(place, len(p.Members))
	if place != 0 {
		if err := p.receive(p.Me-parent, buf[:bounds[below]]); err != nil {
			return err
		}
	}
	for child := parent / 2; child > 0; child /= 2 {
		if child >= below {
			continue
		}
		if err := p.send(p.Me+child, buf[bounds[child]:bounds[min(2*child, below)]]); err != nil {
			return err
		}
	}
	return nil
}

// AllToAllPacked is AllToAll for blocks of up to size bytes, with about log P peers
// (Bruck's algorithm). A block makes one hop for each bit of the distance that it has to go.
func (p *Peers) AllToAllPacked(dst, src *call.Blocks, size int) error {
	n := len(p.Members)
	return WithBuffer(2*n*size, func(scratch []byte) error {
		byDistance := call.Blocks{Data: scratch[:n*size], Each: size}
		out, in := scratch[n*size:][:n/2*size], scratch[(n+n/2)*size:]
		for d := range n {
			block := byDistance.At(d)
			clear(block[copy(block, src.At(p.wrap(p.Me+d))):])
		}
		for bit := 1; bit < n; bit *= 2 {
			run, length := bit*size, 0 // the distances with this bit come in runs
			for at := run; at < n*size; at += 2 * run {
				length += copy(out[length:], call.Cut(byDistance.Data, at, run))
			}
			if err := p.exchange(p.Me+bit, out[:length], p.Me-bit, in[:length]); err != nil {
				return err
			}
			for at, read := run, 0; at < n*size; at += 2 * run {
				read += copy(call.Cut(byDistance.Data, at, run), in[read:])
			}
		}
		for d := range n {
			copy(dst.At(p.wrap(p.Me-d)), byDistance.At(d))
		}
		return nil
	})
}

// ReduceScatterPacked is ReduceScatter by AllToAllPacked.
func (p *Peers) ReduceScatterPacked(dst []byte, src *call.Blocks, k *kernel.Kernel) error {
	return WithBuffer(len(p.Members)*len(dst), func(buf []byte) error {
		operands := call.Blocks{Data: buf, Each: len(dst)}
		if err := p.AllToAllPacked(&operands, src, len(dst)); err != nil {
			return err
		}
		copy(dst, operands.At(0))
		for i := 1; i < len(p.Members); i++ {
			k.Combine(dst, dst, operands.At(i))
		}
		return nil
	})
}
