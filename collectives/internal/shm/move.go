package shm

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
		if err := h.meet(); err != nil {
			return err
		}
		if h.me != root {
			h.copy(call.Cut(dst, offset, n), stage)
		}
	}
	return nil
}

// Gather copies each rank's src, of up to size bytes, to its block of dst, on
// the ranks that have a dst. The block of rank i is blocks[i].
func (h *Host) Gather(dst *call.Blocks, blocks []int, src []byte, size int) error {
	for offset := 0; offset < size; offset += StageSize {
		step, mine := h.steps, call.Cut(src, offset, StageSize)
		h.copy(h.stage(h.me, step), mine)
		h.copy(call.Cut(dst.At(blocks[h.me]), offset, StageSize), mine)
		if err := h.meet(); err != nil {
			return err
		}
		for rank, block := range blocks {
			if rank != h.me {
				h.copy(call.Cut(dst.At(block), offset, StageSize), h.stage(rank, step))
			}
		}
	}
	return nil
}

// AllToAll copies block j of src on rank i to block i of dst on rank j. Blocks
// have up to size bytes, and any of them may be empty.
func (h *Host) AllToAll(dst, src *call.Blocks, size int) error {
	share := h.share(1)
	for offset := 0; offset < size; offset += share {
		step := h.steps
		h.deal(src, offset, share)
		h.copy(call.Cut(dst.At(h.me), offset, share), call.Cut(src.At(h.me), offset, share))
		if err := h.meet(); err != nil {
			return err
		}
		for rank := range h.members {
			if rank != h.me {
				h.copy(call.Cut(dst.At(rank), offset, share), h.stage(rank, step)[h.me*share:])
			}
		}
	}
	return nil
}

// deal fills this rank's stage with a share of each other rank's block.
func (h *Host) deal(src *call.Blocks, offset, share int) {
	stage := h.stage(h.me, h.steps)
	for rank := range h.members {
		if rank != h.me {
			h.copy(stage[rank*share:], call.Cut(src.At(rank), offset, share))
		}
	}
}
