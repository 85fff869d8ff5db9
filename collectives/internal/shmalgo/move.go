package shmalgo

import "github.com/tutti-hpc/tutti/collectives/internal/call"

// piece is how much of size bytes to move in a step: a few pieces at least, so
// that readers work on one while the next is written.
func piece(size int) int { return min(max(size/4&^(line-1), 8<<10), StageSize) }

// Broadcast copies size bytes from src on the root to dst on the other ranks.
// A rank that does not want them passes no dst.
func (h *Host) Broadcast(dst, src []byte, size, root int) error {
	for offset, n := 0, piece(size); offset < size; offset += n {
		stage := h.stage(root, h.steps)
		if h.me == root {
			h.copy(stage, call.Cut(src, offset, n))
		}
		if err := h.barrier(); err != nil {
			return err
		}
		switch {
		case h.me == root:
		case len(h.members) == 2:
			h.take(call.Cut(dst, offset, n), stage)
		default:
			h.copy(call.Cut(dst, offset, n), stage)
		}
	}
	return nil
}

// Gather copies each rank's src, of up to size bytes, to its block of dst, on
// the ranks that have a dst. The block of rank i is blocks[i].
func (h *Host) Gather(dst *call.Blocks, blocks []int, src []byte, size int) error {
	n, stage := StageSize/2, h.stage
	if len(h.members) == 2 {
		s := h.schedule(0, 1)
		n, stage = s.share, func(rank int, step uint32) []byte { return s.at(swapping, rank, 1-rank, step) }
	}
	for offset := 0; offset < size; offset += n {
		step, mine := h.steps, call.Cut(src, offset, n)
		h.copy(stage(h.me, step), mine)
		h.copy(call.Cut(dst.At(blocks[h.me]), offset, n), mine)
		if err := h.barrier(); err != nil {
			return err
		}
		for rank, block := range blocks {
			if rank != h.me {
				h.copy(call.Cut(dst.At(block), offset, n), stage(rank, step))
			}
		}
	}
	return nil
}

// Scatter copies each rank's block of the root's src, of up to size bytes, to its
// dst. The block of rank i is blocks[i].
func (h *Host) Scatter(dst []byte, src *call.Blocks, blocks []int, size, root int) error {
	for offset, n := 0, piece(size); offset < size; offset += n {
		step := h.steps
		if h.me == root {
			for rank, block := range blocks {
				to := h.stage(rank, step)
				if rank == root {
					to = call.Cut(dst, offset, n)
				}
				h.copy(to, call.Cut(src.At(block), offset, n))
			}
		}
		if err := h.barrier(); err != nil {
			return err
		}
		if h.me != root {
			h.take(call.Cut(dst, offset, n), h.stage(h.me, step))
		}
	}
	return nil
}

// AllToAll copies block j of src on rank i to block i of dst on rank j. Blocks
// have up to size bytes, and any of them may be empty.
func (h *Host) AllToAll(dst, src *call.Blocks, size int) error {
	s := h.schedule(size, 1)
	for offset := 0; offset < size; offset += s.share {
		for round := range s.rounds {
			step := h.steps
			s.deal(swapping, src, offset, round)
			if round == 0 {
				h.copy(call.Cut(dst.At(h.me), offset, s.share), call.Cut(src.At(h.me), offset, s.share))
			}
			if err := h.barrier(); err != nil {
				return err
			}
			for rank, end := s.team(h.me, -round); rank < end; rank++ {
				if rank != h.me {
					h.copy(call.Cut(dst.At(rank), offset, s.share), s.at(swapping, rank, h.me, step))
				}
			}
		}
	}
	return nil
}
