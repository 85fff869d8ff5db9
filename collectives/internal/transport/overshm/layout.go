package overshm

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/tutti-hpc/tutti/collectives/internal/shm"
)

const (
	line = 64
	// apart keeps words on different cache lines, also where lines are fetched in pairs.
	apart = 2 * line

	// ringEntries is how many entries a rank's inbound rings have together.
	ringEntries = 4096
)

// A header starts each rank's part of the region.
type header struct {
	address  shm.Address
	asleep   atomic.Uint32 // what the rank wants its doorbell rung for
	_        [apart - 4 - unsafe.Sizeof(shm.Address{})]byte
	arrivals atomic.Uint32 // numbers the frames of all senders
	_        [apart - 4]byte
}

const headerSize = int(unsafe.Sizeof(header{}))

// The bits of header.asleep, below a count that tells one arming from the next.
const (
	wantsFrames = 1 << iota
	wantsRoom
	nextArming
)

// An entry is one frame in a ring: the frame itself if it fits, and otherwise
// the number of its first cell.
type entry struct {
	sequence atomic.Uint32 // counts the ring's frames, from 1
	length   uint16
	arrival  uint16
	inline   [line - 8]byte
}

func (e *entry) cell() *uint32 { return (*uint32)(unsafe.Pointer(&e.inline)) }

// A ring carries frames from one rank to another.
type ring struct {
	*receipts
	entries []entry // a power of two
}

// receipts are what a receiver has done with a sender's traffic.
type receipts struct {
	consumed atomic.Uint32 // frames
	reads    atomic.Uint32 // of the sender's buffers
	dirtied  atomic.Uint32 // the sequence of the last frame whose cells it has begun to dirty
}

func (r ring) entry(count uint32) *entry { return &r.entries[int(count)&(len(r.entries)-1)] }

// A part is one rank's share of the region.
type part struct {
	*header
	polled  []atomic.Uint64 // a bit for each sender whose ring the rank polls
	handles []atomic.Uint64
	cells   []byte
	rings   []byte // inbound, by sender
}

// A layout places the parts of a host of so many ranks.
type layout int

func (l layout) entries() int   { return min(max(ringEntries>>bits.Len(uint(l-1)), 8), 256) }
func (l layout) ringSize() int  { return apart + l.entries()*line }
func (l layout) maskWords() int { return (int(l) + 63) / 64 }
func (l layout) maskSize() int  { return (l.maskWords()*8 + apart - 1) / apart * apart }

func (l layout) partSize() int {
	return headerSize + l.maskSize() + maxHandles*8 + poolSize + int(l)*l.ringSize()
}

// RegionSize is the memory that a host of so many ranks needs.
func RegionSize(ranks int) int { return ranks * layout(ranks).partSize() }

func (l layout) part(region []byte, rank int) part {
	rest := region[rank*l.partSize():][:l.partSize()]
	take := func(size int) (taken []byte) {
		taken, rest = rest[:size], rest[size:]
		return taken
	}
	return part{
		header:  &view[header](take(headerSize), 1)[0],
		polled:  view[atomic.Uint64](take(l.maskSize()), l.maskWords()),
		handles: view[atomic.Uint64](take(maxHandles*8), maxHandles),
		cells:   take(poolSize),
		rings:   take(int(l) * l.ringSize()),
	}
}

func (l layout) ring(receiver part, sender int) ring {
	memory := receiver.rings[sender*l.ringSize():]
	return ring{receipts: &view[receipts](memory, 1)[0], entries: view[entry](memory[apart:], l.entries())}
}

func view[T any](memory []byte, n int) []T { return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), n) }
