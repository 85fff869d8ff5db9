package shmalgo

import (
	"math/bits"
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/world"
)

// publish raises a counter of this rank or of the root, and wakes the ranks that
// sleep on it.
func (h *Host) publish(owner int, word *atomic.Uint32, value uint32) {
	word.Store(value)
	sleepers := h.wakes
	if owner != h.me {
		sleepers = h.sleepers(owner)
	}
	for i := range sleepers {
		if set := sleepers[i].Load(); set != 0 {
			h.wake(h.members[i*64:], set)
		}
	}
}

func (h *Host) wake(members []world.Rank, set uint64) {
	for ; set != 0; set &= set - 1 {
		member := members[bits.TrailingZeros64(set)]
		h.waiter.Context.NotifyMember(member)
	}
}

// reached allows for counters that wrap.
func reached(value, target uint32) bool { return int32(value-target) >= 0 }

// await returns when a counter of a rank or of the root has reached target.
func (h *Host) await(owner int, word *atomic.Uint32, target uint32) error {
	h.counts.Reads++
	if reached(word.Load(), target) {
		return nil
	}
	// A tree does not say who is missing. Each rank watches the next, so that one
	// of them notices a rank that has closed the group.
	watched := owner
	if owner == h.root() {
		watched = (h.me + 1) % len(h.members)
	}
	h.awaited = awaited{host: h, owner: owner, word: word, target: target}
	err := h.waiter.Await(h.members[watched], &h.awaited, progress.Host)
	if h.awaited.asleep {
		h.sleepers(owner)[h.me/64].And(^(1 << (h.me % 64)))
	}
	return err
}

// awaited is the progress.Condition of await.
type awaited struct {
	host   *Host
	owner  int
	word   *atomic.Uint32
	target uint32
	asleep bool
}

func (a *awaited) Met() bool { return reached(a.word.Load(), a.target) }

func (a *awaited) PrepareToSleep() *progress.Signal {
	h := a.host
	if !a.asleep {
		a.asleep = true
		h.sleepers(a.owner)[h.me/64].Or(1 << (h.me % 64))
	}
	return &h.waiter.Context.Changed
}
