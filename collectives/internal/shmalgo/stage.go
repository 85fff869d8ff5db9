package shmalgo

import (
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
)

// A large payload moves in steps. In each, every rank fills its stage with a
// piece, passes a barrier, and then works on the others'. A stage is in use for at
// most two barriers, so three in turn would do; four survive the counter wrapping.
const (
	StageSize = 128 << 10
	stages    = 4

	// maxShare keeps the stages of a few ranks within the L2 cache.
	maxShare = 32 << 10
)

// StagesPerRank is each rank's part of the region that UseStages needs.
const StagesPerRank = stages * StageSize

// UseStages takes over the region for large payloads.
func (h *Host) UseStages(r *shm.Region) { h.stages = r }

// Moved is the number of bytes that this rank has copied or combined in steps.
func (h *Host) Moved() int64 { return h.moved }

// stage returns a rank's stage for a step.
func (h *Host) stage(rank int, step uint32) []byte {
	return h.stages.Bytes[rank*StagesPerRank+int(step%stages)*StageSize:][:StageSize]
}

// A lane returns where one rank leaves a share for another in a step.
type lane func(h *Host, from, to int, step uint32, share int) []byte

// own is the sender's own stage.
func own(h *Host, from, to int, step uint32, share int) []byte {
	return h.stage(from, step)[to*share:][:share]
}

// swapping has two ranks trade places each time the stages come round, so that
// each writes the cache lines that it read last, and already has.
func swapping(h *Host, from, to int, step uint32, share int) []byte {
	if step/stages%2 == 1 {
		from, to = to, from
	}
	return own(h, from, to, step, share)
}

// barrier ends the current step, and waits until all ranks have ended it.
func (h *Host) barrier() error {
	h.steps++
	h.publish(&h.counters[h.me].steps, h.steps)
	for rank := range h.members {
		if err := h.await(rank, &h.counters[rank].steps, h.steps); err != nil {
			return err
		}
	}
	return nil
}

func (h *Host) copy(dst, src []byte) { h.moved += int64(copy(dst, src)) }

func (h *Host) combine(k *kernel.Kernel, dst, a, b []byte) {
	h.moved += int64(len(dst))
	k.Combine(dst, a, b)
}

// share is the size of each rank's part of a stage, in whole elements, and in
// whole cache lines where elements allow.
func (h *Host) share(unit int) int {
	share := min(StageSize/len(h.members), max(maxShare, unit))
	if line%unit == 0 {
		unit = line
	}
	return share / unit * unit
}

// Fits reports whether ranks can deal elements of unit bytes through a stage.
func Fits(ranks, unit int) bool { return ranks*max(unit, line) <= StageSize }
