package shmalgo

import (
	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
)

// Scan replaces buf on rank i with the combination of ranks 0 to i. Each team scans
// its own stages. If there are several, the first then scans their last stages, and
// every rank adds that of the team before its own.
func (h *Host) Scan(buf []byte, unit int, k *kernel.Kernel) error {
	s := h.schedule(len(buf), unit)
	first, end := s.team(h.me, 0)
	for _, part := range call.Segments(buf, s.share*s.width, unit) {
		step := h.steps
		staged := func(rank int) []byte { return h.stage(rank, step)[:len(part)] }
		share := shares(part, end-first, unit).Each
		scan := func(from, to, stride int) error {
			mine := func(rank int) []byte { return call.Cut(staged(rank), (h.me-first)*share, share) }
			for rank := from + stride; rank < to; rank += stride {
				h.combine(k, mine(rank), mine(rank-stride), mine(rank))
			}
			return h.barrier()
		}

		h.copy(staged(h.me), part)
		err := h.barrier()
		if err == nil {
			err = scan(first, end, 1)
		}
		// The last team's total is of no use to another.
		totals := (s.rounds - 1) * s.width
		switch {
		case err != nil || s.rounds <= 2:
		case first == 0:
			err = scan(s.width-1, totals, s.width)
		default:
			err = h.barrier()
		}
		if err != nil {
			return err
		}
		if first == 0 || h.me == end-1 && h.me < totals {
			h.copy(part, staged(h.me))
		} else {
			h.combine(k, part, staged(first-1), staged(h.me))
		}
	}
	return nil
}
