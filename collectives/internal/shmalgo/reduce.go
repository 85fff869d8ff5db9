package shmalgo

import (
	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
)

// In every reduction each rank combines only its own share of a piece, in rank
// order, so its work does not grow with the number of ranks.

// shares cuts src into one block for each rank. The last may be shorter.
func (h *Host) shares(src []byte, unit int) call.Blocks {
	if line%unit == 0 {
		unit = line
	}
	round := len(h.members) * unit
	return call.Blocks{Data: src, Each: (len(src) + round - 1) / round * unit}
}

// fold combines this rank's share of all ranks' stages into dst and also,
// if it has one. Its own operand is mine, and its own lane is free to hold
// partial results.
func (h *Host) fold(in lane, dst, also, mine []byte, step uint32, share int, k *kernel.Kernel) {
	if len(mine) == 0 {
		return
	}
	staged := func(rank int) []byte { return in(h, rank, h.me, step, share)[:len(mine)] }
	operand := func(rank int) []byte {
		if rank == h.me {
			return mine
		}
		return staged(rank)
	}
	last := len(h.members) - 1
	partial := operand(0)
	for rank := 1; rank < last; rank++ {
		h.combine(k, staged(h.me), partial, operand(rank))
		partial = staged(h.me)
	}
	if also == nil {
		h.combine(k, dst[:len(mine)], partial, operand(last))
	} else {
		h.moved += 2 * int64(len(mine))
		k.CombineTwice(dst[:len(mine)], also, partial, operand(last))
	}
}

// Reduce combines every rank's src into dst, on the ranks that have a dst.
// It may be src.
func (h *Host) Reduce(dst, src []byte, unit int, k *kernel.Kernel) error {
	share := h.share(unit)
	in := h.shares(src, unit)
	out := call.Blocks{Data: dst, Each: in.Each}
	// A result replaces an operand in the next rank's stage. Its cache lines
	// have just come here, and that rank is the next to write them.
	result := func(rank int, step uint32) []byte {
		return own(h, (rank+1)%len(h.members), rank, step, share)
	}
	// Results are collected a step after they were made, with one last step
	// for that alone.
	for offset := 0; offset < in.Each+share; offset += share {
		step := h.steps
		h.deal(own, &in, offset, share)
		if err := h.barrier(); err != nil {
			return err
		}
		h.fold(own, result(h.me, step), call.Cut(out.At(h.me), offset, share), call.Cut(in.At(h.me), offset, share), step, share, k)
		for rank := range h.members {
			if rank != h.me && offset > 0 {
				h.copy(call.Cut(out.At(rank), offset-share, share), result(rank, step-1))
			}
		}
	}
	return nil
}

// ReduceScatter combines block i of every rank's src into dst on rank i.
// Blocks have up to size bytes, and dst may be this rank's block.
func (h *Host) ReduceScatter(dst []byte, src *call.Blocks, size, unit int, k *kernel.Kernel) error {
	share := h.share(unit)
	for offset := 0; offset < size; offset += share {
		step := h.steps
		h.deal(swapping, src, offset, share)
		if err := h.barrier(); err != nil {
			return err
		}
		h.fold(swapping, call.Cut(dst, offset, share), nil, call.Cut(src.At(h.me), offset, share), step, share, k)
	}
	return nil
}

// Scan replaces buf on rank i with the combination of ranks 0 to i.
func (h *Host) Scan(buf []byte, unit int, k *kernel.Kernel) error {
	share := h.share(unit)
	for _, part := range call.Segments(buf, share*len(h.members), unit) {
		step := h.steps
		h.copy(h.stage(h.me, step), part)
		if err := h.barrier(); err != nil {
			return err
		}
		mine := func(rank int) []byte { return call.Cut(h.stage(rank, step)[:len(part)], h.me*share, share) }
		for rank := 1; rank < len(h.members); rank++ {
			h.combine(k, mine(rank), mine(rank-1), mine(rank))
		}
		if err := h.barrier(); err != nil {
			return err
		}
		h.copy(part, h.stage(h.me, step))
	}
	return nil
}

// ReduceTo is Reduce with a result on the root alone.
func (h *Host) ReduceTo(root int, dst, src []byte, unit int, k *kernel.Kernel) error {
	if h.me != root {
		dst = nil
	}
	if len(h.members) > 2 {
		return h.Reduce(dst, src, unit, k)
	}
	// Of two ranks, one copies while the other combines: sharing the sum would
	// only add copies.
	for offset, mine := range call.Segments(src, piece(len(src)), unit) {
		stage := h.stage(1-root, h.steps)[:len(mine)]
		if h.me != root {
			h.copy(stage, mine)
		}
		if err := h.barrier(); err != nil {
			return err
		}
		if h.me == root {
			operands := [2][]byte{stage, stage}
			operands[root] = mine
			h.combine(k, dst[offset:][:len(mine)], operands[0], operands[1])
		}
	}
	return nil
}
