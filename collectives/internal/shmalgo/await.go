package shmalgo

import (
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// publish raises one of this rank's counters, and wakes the ranks that sleep on it.
func (h *Host) publish(word *atomic.Uint32, value uint32) {
	word.Store(value)
	if h.counters[h.me].sleepers.Load() > 0 {
		h.wakeSleepers()
	}
}

func (h *Host) wakeSleepers() {
	for rank, member := range h.members {
		if int(h.counters[rank].sleepsOn.Load()) == h.me+1 {
			h.waiter.Context.NotifyMember(member)
		}
	}
}

// reached allows for counters that wrap.
func reached(value, target uint32) bool { return int32(value-target) >= 0 }

// await returns when a rank's counter has reached target.
func (h *Host) await(rank int, word *atomic.Uint32, target uint32) error {
	if reached(word.Load(), target) {
		return nil
	}
	h.awaited = awaited{host: h, rank: rank, word: word, target: target}
	err := h.waiter.Await(h.members[rank], &h.awaited, progress.Host)
	if h.awaited.asleep {
		h.counters[h.me].sleepsOn.Store(0)
		h.counters[rank].sleepers.Add(-1)
	}
	return err
}

// awaited is the progress.Condition of await.
type awaited struct {
	host   *Host
	rank   int
	word   *atomic.Uint32
	target uint32
	asleep bool
}

func (a *awaited) Met() bool { return reached(a.word.Load(), a.target) }

func (a *awaited) PrepareToSleep() *progress.Signal {
	h := a.host
	if !a.asleep {
		a.asleep = true
		h.counters[h.me].sleepsOn.Store(int32(a.rank) + 1)
		h.counters[a.rank].sleepers.Add(1)
	}
	return &h.waiter.Context.Changed
}
