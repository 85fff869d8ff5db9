package overshm

import (
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/shm"
)

const (
	// A link looks for cells to release once it holds releaseAt. It never holds
	// more than maxHeld, or a stopped receiver could take them all.
	releaseAt = 64
	maxHeld   = 200
)

// Send sends head followed by body as one frame. If there is no room, it keeps a
// copy for Poll to send. Frames to one rank arrive in order.
func (t *Transport) Send(to int, head, body []byte) {
	if t.TrySend(to, head, body) {
		return
	}
	l := &t.links[to]
	if l.backlog = append(l.backlog, slices.Concat(head, body)); len(l.backlog) == 1 {
		t.backlogged = append(t.backlogged, l)
		t.anyBacklog.Store(true)
	}
}

// TrySend is Send that does nothing unless there is room.
func (t *Transport) TrySend(to int, head, body []byte) bool {
	l := &t.links[to]
	return len(l.backlog) == 0 && t.write(l, head, body)
}

// Backlogged reports whether any frame waits for room.
func (t *Transport) Backlogged() bool { return t.anyBacklog.Load() }

func (t *Transport) write(l *link, head, body []byte) bool {
	if int(l.sent-l.released) == len(l.runs) && !t.release(l) {
		return false
	}
	e, length := l.out.entry(l.sent), len(head)+len(body)
	if length <= len(e.inline) {
		copy(e.inline[copy(e.inline[:], head):], body)
	} else {
		r, ok := t.takeCells(l, (length+cellSize-1)/cellSize)
		if !ok {
			return false
		}
		cells := t.cells[int(r.first)*cellSize:]
		copy(cells[copy(cells, head):], body)
		*l.run(l.sent), *e.cell() = r, uint32(r.first)
	}
	l.sent++
	e.length = uint32(length)
	e.sequence.Store(l.sent)

	if word, bit := &l.polled[t.me/64], uint64(1)<<(t.me%64); word.Load()&bit == 0 {
		word.Or(bit)
	}
	l.ring(wantsFrames)
	shm.PrefetchForWrite(l.out.entry(l.sent).inline[:]) // or the next store would wait for the line
	return true
}

func (l *link) run(count uint32) *run { return &l.runs[int(count)&(len(l.runs)-1)] }

func (t *Transport) takeCells(l *link, cells int) (r run, ok bool) {
	if l.held+cells > releaseAt {
		t.release(l)
	}
	if l.held+cells > maxHeld {
		return run{}, false
	}
	if r, ok = t.pool.take(cells); !ok {
		for i := range t.links {
			if t.links[i].held > 0 {
				t.release(&t.links[i])
			}
		}
		r, ok = t.pool.take(cells)
	}
	l.held += int(r.cells)
	return r, ok
}

// release frees what the peer has consumed, and reports whether that is anything.
func (t *Transport) release(l *link) bool {
	before := l.released
	t.releaseUpTo(l, l.out.consumed.Load())
	return l.released != before
}

func (t *Transport) releaseUpTo(l *link, count uint32) {
	for ; int32(count-l.released) > 0; l.released++ {
		r := l.run(l.released)
		t.pool.free(*r)
		l.held, *r = l.held-int(r.cells), run{}
	}
}

func (t *Transport) sendBacklog() (sent bool) {
	t.backlogged = slices.DeleteFunc(t.backlogged, func(l *link) bool {
		for len(l.backlog) > 0 && t.write(l, l.backlog[0], nil) {
			l.backlog[0], l.backlog, sent = nil, l.backlog[1:], true
		}
		return len(l.backlog) == 0
	})
	t.anyBacklog.Store(len(t.backlogged) > 0)
	return sent
}

// Forget drops what waits for a rank that has gone, and takes its cells back.
// Nothing more may be sent to it.
func (t *Transport) Forget(rank int) {
	l := &t.links[rank]
	l.backlog = nil
	t.releaseUpTo(l, l.sent)
	t.sendBacklog()
}
