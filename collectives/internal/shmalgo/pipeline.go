package shmalgo

import (
	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
)

// In an AllReduce across hosts the leader only works the network. While it has one
// segment, its followers copy the last one out and combine the next among themselves.
// Two buffers in turn carry their sums to the leader, and its results back.

// MaxSegment is the size of each of those buffers.
const MaxSegment = 1 << 20

// PipelineSize is what UsePipeline needs after the stages of so many ranks.
func PipelineSize(ranks int) int {
	each, rest := ControlSize(ranks-1, 0)
	return 2*MaxSegment + (ranks-1)*each + rest
}

// UsePipeline follows UseStages on one host among several, for a region with
// PipelineSize more.
func (h *Host) UsePipeline() {
	h.led, h.buffers = true, h.stages[len(h.members)*StagesPerRank:]
	if h.me > 0 {
		h.followers = newHost(h.buffers[2*MaxSegment:], h.members[1:], h.domains[1:], h.me-1, 0, h.waiter)
		h.followers.stages, h.followers.counts = h.stages[StagesPerRank:], h.counts
	}
}

func (h *Host) buffer(segment uint32) []byte { return h.buffers[segment%2*MaxSegment:] }

// LeadAllReduce has across combine each segment of the host's sum with those of the
// other hosts.
func (h *Host) LeadAllReduce(buf []byte, segmentSize, unit int, k *kernel.Kernel, across func(segment []byte) error) error {
	for _, segment := range call.Segments(buf, segmentSize, unit) {
		h.segments++
		if err := h.await(1, &h.counters(1).segments, h.segments); err != nil {
			return err
		}
		shared := h.buffer(h.segments)[:len(segment)]
		h.combine(k, segment, segment, shared)
		if err := across(segment); err != nil {
			return err
		}
		h.copy(shared, segment)
		h.publish(0, &h.counters(0).segments, h.segments)
	}
	return nil
}

// FollowAllReduce is the other ranks' side of LeadAllReduce.
func (h *Host) FollowAllReduce(buf []byte, segmentSize, unit int, k *kernel.Kernel, order Order) error {
	var previous []byte
	for _, segment := range call.Segments(buf, segmentSize, unit) {
		if err := h.followers.reduceInto(h.buffer(h.segments+1), segment, unit, k, order); err != nil {
			return err
		}
		if h.segments++; h.me == 1 {
			h.publish(1, &h.counters(1).segments, h.segments)
		}
		if previous != nil {
			if err := h.collect(previous, h.segments-1); err != nil {
				return err
			}
		}
		previous = segment
	}
	return h.collect(previous, h.segments)
}

// reduceInto combines every rank's src in memory that all share. Nobody writes to
// that before the first barrier, by which all have read what was there.
func (h *Host) reduceInto(shared, src []byte, unit int, k *kernel.Kernel, order Order) error {
	in := shares(src, len(h.members), unit)
	mine := call.Cut(shared[:len(src)], h.me*in.Each, in.Each)
	if err := h.ReduceScatter(mine, &in, in.Each, unit, k, order); err != nil {
		return err
	}
	return h.barrier()
}

func (h *Host) collect(dst []byte, segment uint32) error {
	if err := h.await(0, &h.counters(0).segments, segment); err != nil {
		return err
	}
	h.copy(dst, h.buffer(segment))
	return nil
}
