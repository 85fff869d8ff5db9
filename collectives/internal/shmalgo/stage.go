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
)

// StagesPerRank is each rank's part of the region that UseStages needs.
const StagesPerRank = stages * StageSize

// UseStages takes over the region for large payloads.
func (h *Host) UseStages(r *shm.Region) { h.stages, h.regions = r.Bytes, append(h.regions, r) }

// stage returns a rank's stage for a step.
func (h *Host) stage(rank int, step uint32) []byte {
	return h.stages[rank*StagesPerRank+int(step%stages)*StageSize:][:StageSize]
}

func (h *Host) copy(dst, src []byte) { h.counts.Moved += int64(copy(dst, src)) }

// take is copy from a stage that nobody else reads.
func (h *Host) take(dst, stage []byte) {
	h.copy(dst, stage)
	handBack(stage[:min(len(dst), len(stage))])
}

// handBack readies a stage for its next writer, once its only reader has finished.
func handBack(stage []byte) {
	if shm.DirtyingPays {
		shm.Dirty(stage)
	}
}

func (h *Host) combine(k *kernel.Kernel, dst, a, b []byte) {
	h.counts.Moved += int64(len(dst))
	k.Combine(dst, a, b)
}

// Fits reports whether ranks can deal elements of unit bytes through a stage.
func Fits(ranks, unit int) bool { return ranks*max(unit, line) <= StageSize }
