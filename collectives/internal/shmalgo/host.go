// Package shmalgo has the algorithms of collectives among the ranks of one host,
// in shared memory.
//
// A rank writes, and then raises a counter of its own with an atomic store.
// Others read only after an atomic load has shown them the counter. Nothing
// else orders memory, so the protocol holds wherever Go's atomics do.
package shmalgo

import (
	"sync/atomic"
	"unsafe"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/world"
)

const (
	line = 64
	// apart keeps words on different cache lines, also where lines are
	// fetched in pairs.
	apart = 2 * line

	slots = 4
)

// A slot is where a rank posts its call. A tiny payload shares the cache line;
// a longer one starts on the next. A rank uses its slots in turn. It posts call
// n only after all have posted n-1, so nobody still reads call n-2 by then.
type slot struct {
	calls     atomic.Uint32
	signature call.Signature
	tiny      [line - 8 - call.SignatureSize]byte
}

// counters are a rank's other words in the control region.
type counters struct {
	steps    atomic.Uint32 // of the data phase
	_        [apart - 4]byte
	sleepers atomic.Int32 // ranks that need waking when this one moves on
	sleepsOn atomic.Int32 // the rank that has to wake this one, plus 1
	_        [apart - 8]byte
}

// SlotPayload is the longest inline payload, given the ranks on the fullest
// host. Everybody reads every slot, so it shrinks as they grow.
func SlotPayload(ranks int) int { return min(4<<10, max(32<<10/ranks&^(apart-1), apart)) }

// ControlSize is the size of the region that NewHost needs.
func ControlSize(ranks, slotPayload int) int {
	return ranks * (slots*(apart+slotPayload) + int(unsafe.Sizeof(counters{})))
}

// A Host is one rank's view of a group's memory on its host. Ranks are numbered
// from 0 within the host. One goroutine uses it at a time.
type Host struct {
	me      int
	members []world.Rank // as job ranks
	waiter  *match.Waiter
	awaited awaited

	control  *shm.Region
	counters []counters
	slots    [slots][]byte
	stride   int
	calls    uint32

	stages *shm.Region // nil until a payload needs it
	steps  uint32
	moved  int64
}

// NewHost takes over a region of ControlSize.
func NewHost(control *shm.Region, members []world.Rank, me, slotPayload int, w *match.Waiter) *Host {
	h := &Host{me: me, members: members, waiter: w, control: control, stride: apart + slotPayload}
	side := len(members) * h.stride
	for i := range h.slots {
		h.slots[i] = control.Bytes[i*side:][:side]
	}
	h.counters = unsafe.Slice((*counters)(unsafe.Pointer(&control.Bytes[slots*side])), len(members))
	return h
}

// Close unmaps the memory.
func (h *Host) Close() {
	h.control.Unmap()
	if h.stages != nil {
		h.stages.Unmap()
	}
}

// Begin starts the next call.
func (h *Host) Begin() { h.calls++ }

func (h *Host) slot(rank int) *slot {
	return (*slot)(unsafe.Pointer(&h.slots[h.calls%slots][rank*h.stride]))
}

// Payloads returns the slots' payloads of size bytes: that of rank i starts at
// i*stride. They stay as they are until this rank posts again.
func (h *Host) Payloads(size int) (first []byte, stride int) {
	offset := line
	if size <= len(slot{}.tiny) {
		offset = int(unsafe.Offsetof(slot{}.tiny))
	}
	return h.slots[h.calls%slots][offset:], h.stride
}

// Post shows this rank's call, with a payload of up to size bytes.
func (h *Host) Post(s *call.Signature, payload []byte, size int) {
	if len(payload) > 0 {
		first, stride := h.Payloads(size)
		copy(first[h.me*stride:], payload)
	}
	mine := h.slot(h.me)
	mine.signature = *s
	h.publish(&mine.calls, h.calls)

	// Take back the free slot's cache lines while waiting, or a later Post would
	// wait for them. Calls tend to repeat, so this one's size is the guess.
	if len(payload) > len(mine.tiny) {
		prefetchForWrite(h.slots[(h.calls+2)%slots][h.me*h.stride+line:][:len(payload)])
	}
}

// Matches waits for ranks from up to end, except this one, to post. It reports
// whether all of them posted s.
func (h *Host) Matches(s *call.Signature, from, end int) (same bool, err error) {
	same = !s.Conflict()
	for rank := from; rank < end; rank++ {
		if rank == h.me {
			continue
		}
		theirs := h.slot(rank)
		if err := h.await(rank, &theirs.calls, h.calls); err != nil {
			return false, err
		}
		same = same && theirs.signature == *s
	}
	return same, nil
}
