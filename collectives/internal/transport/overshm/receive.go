package overshm

import (
	"math/bits"
	"runtime"

	"github.com/tutti-hpc/tutti/collectives/internal/shm"
)

// maxPolled is how many rings a rank polls before it drops the idle ones. Their
// senders put them back with their next frame.
const maxPolled = 32

// minDirtied is the shortest frame that gains from shm.Dirty.
const minDirtied = 512

// A Handler is lent each frame until it returns. It may send.
type Handler func(from int, frame []byte)

// Ready reports whether Poll may have work. Any goroutine may call it at any time.
func (t *Transport) Ready() bool {
	for word := range t.polled {
		for set := t.polled[word].Load(); set != 0; set &= set - 1 {
			if t.links[word*64+bits.TrailingZeros64(set)].in.next() != nil {
				return true
			}
		}
	}
	runtime.KeepAlive(t)
	return t.anyBacklog.Load()
}

// next returns the entry that is to be consumed, or nil if it is still to come.
func (r *ring) next() *entry {
	count := r.consumed.Load()
	if e := r.entry(count); e.sequence.Load() == count+1 {
		return e
	}
	return nil
}

// Poll delivers the oldest frame, and sends what it can of the backlog. It reports
// whether it did either. A second frame can wait: its receive may not be posted
// yet, and it would have to be copied aside.
func (t *Transport) Poll(h Handler) (worked bool) {
	from, polled := t.oldest()
	// An older frame may have come to a ring that the look had passed.
	for before := nobody; t.hasSeveralPeers() && from != before; from, polled = t.oldest() {
		before = from
	}
	worked = from != nobody && t.Deliver(from, h)
	if polled > maxPolled {
		t.dropIdle()
	}
	return len(t.backlogged) > 0 && t.sendBacklog() || worked
}

const nobody = -1

func (t *Transport) hasSeveralPeers() bool { return len(t.links) > 2 }

// oldest returns the sender of the oldest frame, and how many rings it looked at.
func (t *Transport) oldest() (from, polled int) {
	var oldest *entry
	from = nobody
	for word := range t.polled {
		for set := t.polled[word].Load(); set != 0; set &= set - 1 {
			rank := word*64 + bits.TrailingZeros64(set)
			if e := t.links[rank].in.next(); e != nil && (oldest == nil || int16(e.arrival-oldest.arrival) < 0) {
				oldest, from = e, rank
			}
			polled++
		}
	}
	return from, polled
}

// Deliver delivers one sender's next frame, and reports whether there was one.
func (t *Transport) Deliver(from int, h Handler) bool {
	l := &t.links[from]
	e := l.in.next()
	if e == nil {
		return false
	}
	if length := int(e.length); length <= len(e.inline) {
		h(from, e.inline[:length])
	} else {
		frame := l.cells[int(*e.cell())*cellSize:][:length]
		h(from, frame)
		if shm.DirtyingPays && length >= minDirtied {
			l.in.dirty(e, frame)
		}
	}
	l.in.consumed.Add(1)
	l.ringDoorbell(wantsRoom)
	return true
}

// dirty says what it is about to do and then looks at the entry, while Forget resets the
// entry and then looks at that. So no cell is written once it is another frame's.
func (r *ring) dirty(e *entry, frame []byte) {
	sequence := r.consumed.Load() + 1
	r.dirtied.Store(sequence)
	if e.sequence.Load() == sequence {
		shm.Dirty(frame)
	}
}

// dropIdle clears a bit and then looks again, while a sender writes and then
// looks at its bit. So one of them sets it if there is a frame.
func (t *Transport) dropIdle() {
	for rank := range t.links {
		in, word, bit := &t.links[rank].in, &t.polled[rank/64], uint64(1)<<(rank%64)
		if word.Load()&bit != 0 && in.next() == nil {
			word.And(^bit)
			if in.next() != nil {
				word.Or(bit)
			}
		}
	}
}
