package shmalgo

import (
	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
)

// In every reduction each rank combines only its own share of a piece, so its work
// does not grow with the number of ranks. The order of the operands depends on that
// number and on the size alone.

// An Order says how operands may be combined.
type Order bool

// The orders.
const (
	AnyOrder  Order = false
	RankOrder Order = true
)

func (h *Host) scheduleIn(order Order, size, unit int) schedule {
	if order == RankOrder {
		size = 0
	}
	s := h.schedule(size, unit)
	if len(h.members) > 2 && len(h.partial) < s.share {
		h.partial = make([]byte, max(s.share, maxShare))
	}
	return s
}

// shares cuts src into n blocks. The last may be shorter.
func shares(src []byte, n, unit int) call.Blocks {
	grain := grainOf(unit)
	return call.Blocks{Data: src, Each: ceilDiv(len(src), n*grain) * grain}
}

// fold combines this rank's share of a round's stages. The last round leaves the
// result in dst and also, if it has one. This rank's own operand is mine.
func (s *schedule) fold(in lane, dst, also, mine []byte, step uint32, round int, k *kernel.Kernel) {
	if len(mine) == 0 {
		return
	}
	operand := func(rank int) []byte {
		if rank == s.me {
			return mine
		}
		return s.at(in, rank, s.me, step)[:len(mine)]
	}
	partial := call.Cut(s.partial, 0, len(mine))
	rank, end := s.team(s.me, -round)
	sum := partial
	if round == 0 {
		sum, rank = operand(rank), rank+1
	}
	last := round == s.rounds-1
	if rank == end { // a team of one
		if last {
			partial = dst
		}
		s.copy(partial, sum)
	}
	for ; rank < end; rank++ {
		switch {
		case !last || rank < end-1:
			s.combine(k, partial, sum, operand(rank))
			sum = partial
		case also == nil:
			s.combine(k, dst[:len(mine)], sum, operand(rank))
		default:
			s.counts.Moved += 2 * int64(len(mine))
			k.CombineTwice(dst[:len(mine)], also, sum, operand(rank))
		}
	}
}

// result is where a rank leaves its share of a sum: in place of an operand of the last
// round. Those cache lines have just come to it, and their owner is the next to write them.
func (s *schedule) result(rank int, step uint32) []byte {
	first, end := s.team(rank, 1)
	return s.at(own, first+(rank+1)%(end-first), rank, step)
}

// Reduce combines every rank's src into dst, on the ranks that have a dst.
// It may be src.
func (h *Host) Reduce(dst, src []byte, unit int, k *kernel.Kernel, order Order) error {
	in := shares(src, len(h.members), unit)
	out, s := call.Blocks{Data: dst, Each: in.Each}, h.scheduleIn(order, in.Each, unit)
	// Results are collected a step after they were made, with one last step
	// for that alone.
	for offset := 0; offset < in.Each+s.share; offset += s.share {
		for round := 0; round == 0 || round < s.rounds && offset < in.Each; round++ {
			step := h.steps
			s.deal(own, &in, offset, round)
			if err := h.barrier(); err != nil {
				return err
			}
			s.fold(own, s.result(h.me, step), call.Cut(out.At(h.me), offset, s.share), call.Cut(in.At(h.me), offset, s.share), step, round, k)
			if round == 0 && offset > 0 && dst != nil {
				s.collectResults(&out, offset-s.share, step-1)
			}
		}
	}
	return nil
}

func (s *schedule) collectResults(out *call.Blocks, offset int, step uint32) {
	for rank := range s.members {
		if rank != s.me {
			s.copy(call.Cut(out.At(rank), offset, s.share), s.result(rank, step))
		}
	}
}

// ReduceScatter combines block i of every rank's src into dst on rank i.
// Blocks have up to size bytes, and dst may be this rank's block.
func (h *Host) ReduceScatter(dst []byte, src *call.Blocks, size, unit int, k *kernel.Kernel, order Order) error {
	s := h.scheduleIn(order, size, unit)
	for offset := 0; offset < size; offset += s.share {
		for round := range s.rounds {
			step := h.steps
			s.deal(swapping, src, offset, round)
			if err := h.barrier(); err != nil {
				return err
			}
			s.fold(swapping, call.Cut(dst, offset, s.share), nil, call.Cut(src.At(h.me), offset, s.share), step, round, k)
		}
	}
	return nil
}

// ReduceTo is Reduce with a result on the root alone.
func (h *Host) ReduceTo(root int, dst, src []byte, unit int, k *kernel.Kernel, order Order) error {
	if h.me != root {
		dst = nil
	}
	if len(h.members) > 2 {
		return h.Reduce(dst, src, unit, k, order)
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
			handBack(stage)
		}
	}
	return nil
}
