// Package shmalgo has the algorithms of collectives among the ranks of one host,
// in shared memory.
//
// A rank writes, and then raises a counter atomically. Others read only after an
// atomic has shown them the counter. Nothing else orders memory, so the protocol
// holds wherever Go's atomics do.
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

// counters follow a rank's slots in its part of the control region. After them
// comes a bit for each rank that needs waking when this one moves on.
type counters struct {
	steps    atomic.Uint32 // of the data phase
	segments atomic.Uint32 // of a pipeline
	_        [apart - 8]byte
}

func sleeperWords(ranks int) int { return (ranks + 63) / 64 }

// SlotPayload is the longest inline payload, given the ranks on the fullest
// host. Some rank reads every slot, so it shrinks as they grow.
func SlotPayload(ranks int) int { return min(4<<10, max(32<<10/ranks&^(apart-1), apart)) }

// ControlSize returns the size of each rank's part of the region that NewHost needs,
// and of the rest, which holds the tree.
func ControlSize(ranks, slotPayload int) (each, rest int) {
	each = slots*(apart+slotPayload) + apart + ceilDiv(8*sleeperWords(ranks), apart)*apart
	if ranks > MaxFlat {
		rest = each + ranks*int(unsafe.Sizeof(node{}))
	}
	return each, rest
}

// A Host is one rank's view of a group's memory on its host. Ranks are numbered
// from 0 within the host. One goroutine uses it at a time.
type Host struct {
	me      int
	members []world.Rank // as job ranks
	domains []shm.Domains
	waiter  *match.Waiter
	awaited awaited
	regions []*shm.Region
	counts  *Counts

	control  []byte
	stride   int // from one rank's part to the next
	slotSize int
	calls    uint32
	wakes    []atomic.Uint64 // this rank's sleepers
	nodes    []node
	path     []branch // from this rank to the root of the tree

	stages  []byte // nil until a payload needs them
	steps   uint32
	partial []byte // a sum that still lacks operands

	led       bool  // the first rank works the network
	followers *Host // all ranks but the first, in a pipeline
	buffers   []byte
	segments  uint32
}

// Counts is the work that a rank has done.
type Counts struct {
	Barriers int64
	Reads    int64 // of counters and signatures, in agreements and barriers
	Moved    int64 // bytes copied or combined in steps
	Share    int   // the room for one share, in the last call that dealt any
}

// Counts returns the totals so far.
func (h *Host) Counts() Counts { return *h.counts }

// NewHost takes over a region of ControlSize.
func NewHost(control *shm.Region, members []world.Rank, domains []shm.Domains, me, slotPayload int, w *match.Waiter) *Host {
	h := newHost(control.Bytes, members, domains, me, slotPayload, w)
	h.regions, h.counts = []*shm.Region{control}, new(Counts)
	return h
}

func newHost(control []byte, members []world.Rank, domains []shm.Domains, me, slotPayload int, w *match.Waiter) *Host {
	h := &Host{me: me, members: members, domains: domains, waiter: w, control: control, slotSize: apart + slotPayload}
	h.stride, _ = ControlSize(len(members), slotPayload)
	h.wakes = h.sleepers(me)
	if len(members) > MaxFlat {
		h.nodes = unsafe.Slice((*node)(unsafe.Pointer(&control[(h.root()+1)*h.stride])), len(members))
		h.path = pathFrom(me, buildTree(domains))
	}
	return h
}

// Close unmaps the memory.
func (h *Host) Close() {
	for _, r := range h.regions {
		r.Unmap()
	}
}

func (h *Host) counters(rank int) *counters {
	return (*counters)(unsafe.Pointer(&h.control[rank*h.stride+slots*h.slotSize]))
}

func (h *Host) sleepers(rank int) []atomic.Uint64 {
	first := &h.control[rank*h.stride+slots*h.slotSize+apart]
	return unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(first)), sleeperWords(len(h.members)))
}

// slotsOf returns the first rank's slot for a call, and all that follows.
func (h *Host) slotsOf(call uint32) []byte { return h.control[int(call%slots)*h.slotSize:] }

// Begin starts the next call.
func (h *Host) Begin() { h.calls++ }

func (h *Host) slot(rank int) *slot {
	return (*slot)(unsafe.Pointer(&h.slotsOf(h.calls)[rank*h.stride]))
}

// Payloads returns the slots' payloads of size bytes: that of rank i starts at
// i*stride. They stay as they are until this rank posts again.
func (h *Host) Payloads(size int) (first []byte, stride int) {
	offset := line
	if size <= len(slot{}.tiny) {
		offset = int(unsafe.Offsetof(slot{}.tiny))
	}
	return h.slotsOf(h.calls)[offset:], h.stride
}

// Post shows this rank's call, with a payload of up to size bytes.
func (h *Host) Post(s *call.Signature, payload []byte, size int) {
	if len(payload) > 0 {
		first, stride := h.Payloads(size)
		copy(first[h.me*stride:], payload)
	}
	mine := h.slot(h.me)
	mine.signature = *s
	h.publish(h.me, &mine.calls, h.calls)

	// Take back the free slot's cache lines while waiting, or a later Post would
	// wait for them. Calls tend to repeat, so this one's size is the guess.
	if len(payload) > len(mine.tiny) {
		prefetchForWrite(h.slotsOf(h.calls + 2)[h.me*h.stride+line:][:len(payload)])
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
