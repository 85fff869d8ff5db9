package shmalgo

import "github.com/tutti-hpc/tutti/collectives/internal/call"

// A stage cut in a share for each of 128 ranks would have shares of 1 KiB. So many
// ranks form teams of consecutive ranks, and take rounds: in round k a rank deals to
// the team k after its own. A step moves as much as before, in fewer and larger shares.
const (
	minShare = 8 << 10

	// maxShare keeps the stages of a few ranks within the L2 cache.
	maxShare = 32 << 10
)

// A schedule says who deals to whom, and how much.
type schedule struct {
	*Host
	width  int // the ranks of a team; the last may have fewer
	rounds int // and so teams
	share  int // in whole elements, and in whole cache lines where elements allow
}

// schedule takes as few rounds as give blocks of size bytes shares of minShare.
// With a size of 0 it takes one, which keeps operands in rank order.
func (h *Host) schedule(size, unit int) schedule {
	grain := grainOf(unit)
	s := schedule{Host: h, width: len(h.members), rounds: 1}
	if wanted := min(size, minShare); wanted*s.width > StageSize {
		s.rounds = ceilDiv(s.width, StageSize/(ceilDiv(wanted, grain)*grain))
		s.width = ceilDiv(s.width, s.rounds)
	}
	s.share = min(StageSize/s.width, max(maxShare, unit)) / grain * grain
	h.counts.Share = s.share
	return s
}

func grainOf(unit int) int {
	if line%unit == 0 {
		return line
	}
	return unit
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// team returns the ranks of the team that is ahead of a rank's own by so many.
func (s *schedule) team(rank, ahead int) (first, end int) {
	if s.rounds == 1 {
		return 0, s.width
	}
	first = (rank/s.width + ahead + s.rounds) % s.rounds * s.width
	return first, min(first+s.width, len(s.members))
}

// A lane says where one rank leaves a share for another.
type lane bool

const (
	// own is the sender's own stage.
	own lane = false
	// swapping has two ranks trade places each time the stages come round, so that
	// each writes the cache lines that it read last, and already has.
	swapping lane = true
)

func (s *schedule) at(in lane, from, to int, step uint32) []byte {
	if in == swapping && step/stages%2 == 1 {
		from, to = to, from
	}
	if to >= s.width {
		to %= s.width
	}
	return s.stage(from, step)[to*s.share:][:s.share]
}

// deal leaves each other rank of a round's team a share of its block.
func (s *schedule) deal(in lane, src *call.Blocks, offset, round int) {
	for rank, end := s.team(s.me, round); rank < end; rank++ {
		if rank != s.me {
			s.copy(s.at(in, s.me, rank, s.steps), call.Cut(src.At(rank), offset, s.share))
		}
	}
}
