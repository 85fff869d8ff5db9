package overshm

import "slices"

const (
	// A link looks for cells to release once it holds releaseAt. It never holds
	// more than maxHeld, or a stopped receiver could take them all.
	releaseAt = 64
	maxHeld   = 200

	// reservedWords of the pool are for links that hold nothing, which so keep
	// moving however much several stopped receivers hold.
	reservedWords = 2
)

// Send sends head followed by body as one frame. If there is no room, it keeps a
// copy for Poll to send. Frames to one rank arrive in order.
func (t *Transport) Send(to int, head, body []byte) (sent bool) {
	if t.TrySend(to, head, body) {
		return true
	}
	l := &t.links[to]
	if l.backlog = append(l.backlog, slices.Concat(head, body)); len(l.backlog) == 1 {
		t.backlogged = append(t.backlogged, l)
		t.anyBacklog.Store(true)
	}
	return false
}

// TrySend is Send that does nothing unless there is room.
func (t *Transport) TrySend(to int, head, body []byte) bool {
	l := &t.links[to]
	return len(l.backlog) == 0 && t.write(l, head, body)
}

func (t *Transport) write(l *link, head, body []byte) bool {
	if int(l.sent-l.released) == len(l.runs) && !t.release(l) {
		return false
	}
	e, length := l.out.entry(l.sent), len(head)+len(body)
	into := e.inline[:]
	if length > len(into) {
		r, ok := t.takeCells(l, (length+cellSize-1)/cellSize)
		if !ok {
			return false
		}
		*l.run(l.sent), into = r, t.cells[int(r.first)*cellSize:]
	}
	// The entry is written last and at once, since its receiver is polling it.
	var arrival uint16
	if t.hasSeveralPeers() {
		arrival = uint16(l.arrivals.Add(1))
	}
	copy(into[copy(into, head):], body)
	if length > len(e.inline) {
		*e.cell() = uint32(l.run(l.sent).first)
	}
	l.sent++
	e.length, e.arrival = uint16(length), arrival
	e.sequence.Store(l.sent)

	if word, bit := &l.polled[t.me/64], uint64(1)<<(t.me%64); word.Load()&bit == 0 {
		word.Or(bit)
	}
	l.ringDoorbell(wantsFrames)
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
	if r, ok = t.pool.take(cells, l.words()); !ok {
		for i := range t.links {
			if t.links[i].held > 0 {
				t.release(&t.links[i])
			}
		}
		r, ok = t.pool.take(cells, l.words())
	}
	l.held += int(r.cells)
	return r, ok
}

// words is how much of the pool the link may use.
func (l *link) words() int {
	if l.held > 0 {
		return poolWords - reservedWords
	}
	return poolWords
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

// TakeBacklog returns the frames that wait for room, for the caller to send in
// some other way.
func (t *Transport) TakeBacklog(to int) (frames [][]byte) {
	frames, t.links[to].backlog = t.links[to].backlog, nil
	t.sendBacklog()
	return frames
}

// Forget drops what waits for a rank that has gone, and takes its cells back.
// Nothing more may be sent to it.
func (t *Transport) Forget(rank int) {
	l := &t.links[rank]
	for count := l.released; count != l.sent; count++ {
		l.out.entry(count).sequence.Store(count) // in case the rank still polls
	}
	if dirtied := l.out.dirtied.Load(); dirtied == l.out.consumed.Load()+1 {
		*l.run(dirtied - 1) = run{} // it may be writing to those cells, so they stay in use
	}
	t.releaseUpTo(l, l.sent)
	t.TakeBacklog(rank)
}
