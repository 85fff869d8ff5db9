package post

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

// ErrLeft says that a call needs a rank that has closed the group.
var ErrLeft = errors.New("it has closed the group")

// A NoteHandler is lent each note as it arrives. It must not block.
type NoteHandler func(from Rank, note []byte)

// A Box holds one group's mail.
type Box struct {
	office *Office
	id     uint64
	broken atomic.Pointer[error]
	bell   chan struct{} // wakes the goroutine that is in a collective
	timer  *time.Timer   // that goroutine's

	members    []Rank // sorted; nil until opened
	onNote     NoteHandler
	earlyNotes []func(NoteHandler)
	peers      map[Rank]*peer
	fromAnyone queue[*Message]   // receives that take any sender
	moving     map[*Message]bool // messages whose buffer the transport has
	clock      uint64            // orders arrivals and receives, and names offers
}

// A peer is what a box knows about one other rank.
type peer struct {
	rank     Rank
	heard    bool      // it has sent something, so it is told when we close
	told     bool      // we have sent something, so it tells us
	leftAt   time.Time // zero until it has closed the box
	letters  queue[*Letter]
	tickets  queue[uint32]
	sends    queue[*Message] // only the first can be on offer
	spent    int             // of the window, by small messages not yet received
	arrivals queue[arrival]
	receives queue[*Message]
	owed     int      // window that we have yet to give back
	accepted *Message // the receive that took its latest offer
}

// Open opens the box with this id, which all members derive alike and use
// once. Members are sorted. Notes go to onNote once Listen has set it.
func (o *Office) Open(id uint64, members []Rank) *Box {
	o.mu.Lock()
	defer o.mu.Unlock()
	b := o.box(id)
	b.members = members
	for rank, cause := range o.gone {
		b.noteGone(rank, cause)
	}
	return b
}

// Listen sends notes to onNote, those that have already come first.
func (b *Box) Listen(onNote NoteHandler) {
	b.office.mu.Lock()
	early := b.earlyNotes
	b.onNote, b.earlyNotes = onNote, nil
	b.office.mu.Unlock()
	for _, replay := range early {
		replay(onNote)
	}
}

// Note sends a note of at most MaxLetter bytes. It works in a broken box too.
func (b *Box) Note(to Rank, note []byte) {
	b.office.mu.Lock()
	defer b.office.mu.Unlock()
	b.send(b.peer(to), kindNote, 0, nil, note)
}

func (b *Box) peer(rank Rank) *peer {
	p := b.peers[rank]
	if p == nil {
		p = &peer{rank: rank}
		b.peers[rank] = p
	}
	return p
}

func (b *Box) send(p *peer, k kind, arg uint32, head, body []byte) {
	p.told = true
	b.office.send(p.rank, b.id, k, arg, head, body)
}

// deliver files a frame. For a note it returns the handler, to be called
// without the lock.
func (b *Box) deliver(from Rank, k kind, arg uint32, body []byte) NoteHandler {
	p := b.peer(from)
	p.heard = true
	switch k {
	case kindLetter:
		p.letters.push(b.office.newLetter(body))
		b.ring()
	case kindTicket:
		p.tickets.push(arg)
		b.ring()
	case kindNote:
		if b.onNote == nil {
			note := slices.Clone(body)
			b.earlyNotes = append(b.earlyNotes, func(h NoteHandler) { h(from, note) })
		}
		return b.onNote
	case kindBroken:
		b.breakHere(errors.New(string(body)))
	case kindWatch:
	case kindLeft:
		b.noteLeft(p)
	default:
		b.deliverMessage(p, k, arg, body)
	}
	return nil
}

func (b *Box) ring() {
	select {
	case b.bell <- struct{}{}:
	default:
	}
}

func (b *Box) noteGone(rank Rank, cause error) {
	if _, member := slices.BinarySearch(b.members, rank); !member {
		return
	}
	if cause != nil {
		b.breakHere(cause)
	} else {
		b.noteLeft(b.peer(rank))
	}
}

func (b *Box) noteLeft(p *peer) {
	if p.leftAt.IsZero() {
		p.leftAt = time.Now()
		b.failWaiting(p, ErrLeft)
		b.failIfAlone()
	}
}

// Left returns when a rank was found to have closed the box, or the zero time.
// Ranks tell only those they have heard from, so the first call subscribes.
func (b *Box) Left(rank Rank) time.Time {
	b.office.mu.Lock()
	defer b.office.mu.Unlock()
	p := b.peer(rank)
	b.watch(p)
	return p.leftAt
}

func (b *Box) watch(p *peer) {
	if !p.told && p.rank != b.office.me {
		b.send(p, kindWatch, 0, nil, nil)
	}
}

// Err returns what broke the box, or nil.
func (b *Box) Err() error {
	if cause := b.broken.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Break ends every wait on this rank with cause, and refuses later calls. The
// first cause stands.
func (b *Box) Break(cause error) {
	b.office.mu.Lock()
	defer b.office.mu.Unlock()
	b.breakHere(cause)
}

// BreakEverywhere is Break on every member.
func (b *Box) BreakEverywhere(cause error) {
	b.office.mu.Lock()
	defer b.office.mu.Unlock()
	if b.Err() != nil {
		return
	}
	b.breakHere(cause)
	for _, rank := range b.members {
		if rank != b.office.me {
			b.send(b.peer(rank), kindBroken, 0, nil, []byte(cause.Error()))
		}
	}
}

func (b *Box) breakHere(cause error) {
	if !b.broken.CompareAndSwap(nil, &cause) {
		return
	}
	b.ring()
	for _, m := range b.pending() {
		if m.transfer == nil {
			m.finish(cause)
			continue
		}
		m.abandoned = true
		go func(m *Message) {
			b.office.reclaim(m.transfer, cause)
			b.office.mu.Lock()
			defer b.office.mu.Unlock()
			m.finish(cause)
		}(m)
	}
}

// Close ends the messages still pending with cause, and tells the ranks that
// may be waiting. No collective may be under way.
func (b *Box) Close(cause error) {
	o := b.office
	o.mu.Lock()
	pending := b.pending()
	// Last first, or withdrawing one send would release the next.
	for _, m := range slices.Backward(pending) {
		m.cancel(cause)
	}
	o.mu.Unlock()
	for _, m := range pending {
		<-m.done
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	b.breakHere(cause)
	b.leave()
}

func (b *Box) leave() {
	for _, p := range b.peers {
		if p.heard && p.leftAt.IsZero() {
			b.send(p, kindLeft, 0, nil, nil)
		}
	}
	clear(b.peers)
	delete(b.office.boxes, b.id)
	b.office.closed[b.id] = true
}
