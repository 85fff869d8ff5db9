// Package post sorts a transport's traffic into one Box for each group, and
// matches it with the calls that wait for it. All ranks here are job ranks.
//
// A Box has three independent lanes: letters for the algorithms of
// collectives, messages for users' point-to-point calls, and notes, which are
// handled as they arrive.
package post

import (
	"encoding/binary"
	"fmt"
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/world"
)

// Rank is a rank of the job.
type Rank = world.Rank

// Grace is how long a transfer under way may outlast its context or its group.
const Grace = time.Second

// A frame starts with its box (8 bytes), its kind (4) and an argument (4).
const headerSize = 16

type kind uint32

const (
	kindLetter   kind = iota // small data of a collective
	kindTicket               // the receiver is ready for large data of a collective
	kindNote                 // for the box's note handler
	kindBroken               // the group is broken, for the reason in the body
	kindWatch                // asks to be told of kindLeft
	kindLeft                 // the sender has closed the box
	kindMessage              // a small message, whole
	kindOffer                // a large message waits at the sender
	kindAccept               // the offer has a buffer, and the body its ticket
	kindDecline              // the offer met a receive that it does not fit
	kindWithdraw             // the sender takes the offer back
	kindCredit               // the receiver has made room for small messages
)

// An Office is a rank's end of the transport. One lock guards it and its boxes.
type Office struct {
	net transport.Transport
	me  Rank

	mu     sync.Mutex
	boxes  map[uint64]*Box
	closed map[uint64]bool
	gone   map[Rank]error // nil for a rank that left in good order
	spare  []*Letter
	head   []byte

	retired bool // no further box will be opened
}

// NewOffice starts the transport.
func NewOffice(net transport.Transport) *Office {
	o := &Office{net: net, me: net.Rank(), boxes: map[uint64]*Box{}, closed: map[uint64]bool{}, gone: map[Rank]error{}}
	net.Start(o)
	return o
}

// send is called with the lock held, which keeps frames in order.
func (o *Office) send(to Rank, box uint64, k kind, arg uint32, head, body []byte) {
	o.head = binary.LittleEndian.AppendUint64(o.head[:0], box)
	o.head = binary.LittleEndian.AppendUint32(o.head, uint32(k))
	o.head = binary.LittleEndian.AppendUint32(o.head, arg)
	o.head = append(o.head, head...)
	o.net.Send(to, o.head, body)
}

// Frame implements transport.Handler.
func (o *Office) Frame(from Rank, frame []byte) {
	id := binary.LittleEndian.Uint64(frame)
	k := kind(binary.LittleEndian.Uint32(frame[8:]))
	arg := binary.LittleEndian.Uint32(frame[12:])
	body := frame[headerSize:]

	var onNote NoteHandler
	o.mu.Lock()
	if o.boxes[id] != nil || !o.closed[id] && !o.retired {
		onNote = o.box(id).deliver(from, k, arg, body)
	} else if k != kindLeft {
		o.send(from, id, kindLeft, 0, nil, nil)
	}
	o.mu.Unlock()
	if onNote != nil {
		onNote(from, body)
	}
}

// Gone implements transport.Handler.
func (o *Office) Gone(rank Rank, cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if cause != nil {
		cause = fmt.Errorf("job rank %d is lost: %w", rank, cause)
	}
	o.gone[rank] = cause
	for _, b := range o.boxes {
		b.noteGone(rank, cause)
	}
}

// box returns the box with this id. Mail may come before a box is opened.
func (o *Office) box(id uint64) *Box {
	b := o.boxes[id]
	if b == nil {
		b = &Box{office: o, id: id, peers: map[Rank]*peer{}, moving: map[*Message]bool{}, bell: make(chan struct{}, 1)}
		o.boxes[id] = b
	}
	return b
}

// Retire treats every box that is not open as closed, so that nobody waits for
// this rank to join a new group.
func (o *Office) Retire() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.retired = true
	for _, b := range o.boxes {
		if b.members == nil {
			b.leave()
		}
	}
}

// reclaim gets a transfer's buffer back from the transport. If it cannot, the
// caller must not have it either, so the job ends.
func (o *Office) reclaim(t transport.Transfer, cause error) {
	for start := time.Now(); t != nil && !t.Cancel(); time.Sleep(time.Millisecond) {
		if time.Since(start) > Grace {
			o.net.Abort(fmt.Errorf("%w; MPI cannot give the buffer back", cause))
		}
		o.net.Poll()
	}
}
