package post

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/collectives/internal/wait"
	"github.com/tutti-hpc/tutti/world"
)

// Anyone is the source of a receive that takes the oldest message of any sender.
const Anyone = world.NoRank

// AnySize in the label of a receive has the box allocate the buffer.
const AnySize = -1

// A Label says what a message holds. A receive takes only an equal one.
type Label struct {
	Type  uint64 // identifies the element type
	Count int
	Size  int    // in bytes
	Name  string // of the type, for errors; not compared
}

const (
	labelFixedSize = 25
	maxNameSize    = 200
)

func (l Label) fits(sent Label) bool {
	return l.Type == sent.Type && (l.Size == AnySize || l.Count == sent.Count && l.Size == sent.Size)
}

func (l Label) encode() []byte {
	name := l.Name[:min(len(l.Name), maxNameSize)]
	b := make([]byte, 0, labelFixedSize+len(name))
	b = binary.LittleEndian.AppendUint64(b, l.Type)
	b = binary.LittleEndian.AppendUint64(b, uint64(l.Count))
	b = binary.LittleEndian.AppendUint64(b, uint64(l.Size))
	return append(append(b, byte(len(name))), name...)
}

func decodeLabel(b []byte) (l Label, rest []byte) {
	end := labelFixedSize + int(b[labelFixedSize-1])
	return Label{
		Type:  binary.LittleEndian.Uint64(b),
		Count: int(binary.LittleEndian.Uint64(b[8:])),
		Size:  int(binary.LittleEndian.Uint64(b[16:])),
		Name:  string(b[labelFixedSize:end]),
	}, b[end:]
}

// A MisfitError says that a receive met a message that it cannot take. The
// message is consumed.
type MisfitError struct{ Sent Label }

func (e *MisfitError) Error() string {
	return fmt.Sprintf("a message of %d %s does not fit", e.Sent.Count, e.Sent.Name)
}

// A Message is a send or a receive. Its fields may be read once it is done.
type Message struct {
	Peer Rank // for a receive from Anyone, the sender once there is one
	Data []byte

	box       *Box
	label     Label
	wanted    Rank   // the source that a receive asked for
	stamp     uint64 // when it was posted, by the box's clock
	sending   bool
	offered   bool
	offer     uint32 // the offer that a receive has accepted
	transfer  transport.Transfer
	cancelled error // why it was cancelled during its transfer
	abandoned bool  // the box broke during its transfer
	stop      func() bool
	finished  bool
	err       error
	done      chan struct{}
}

// Send starts to send data, which the box owns until the message is done.
func (b *Box) Send(ctx context.Context, to Rank, label Label, data []byte) *Message {
	return b.start(ctx, &Message{Peer: to, Data: data, label: label, sending: true}, b.postSend)
}

// Receive starts to receive into data, which the box owns until the message
// is done.
func (b *Box) Receive(ctx context.Context, from Rank, label Label, data []byte) *Message {
	return b.start(ctx, &Message{Peer: from, Data: data, label: label, wanted: from}, b.postReceive)
}

func (b *Box) start(ctx context.Context, m *Message, post func(*Message)) *Message {
	m.box, m.done = b, make(chan struct{})
	ended := ctx.Err()
	b.office.mu.Lock()
	defer b.office.mu.Unlock()
	b.clock++
	m.stamp = b.clock
	switch {
	case b.Err() != nil:
		m.finish(b.Err())
	case ended != nil:
		m.finish(ended)
	default:
		post(m)
	}
	if !m.finished {
		m.stop = context.AfterFunc(ctx, func() {
			b.office.mu.Lock()
			defer b.office.mu.Unlock()
			m.cancel(ctx.Err())
		})
	}
	return m
}

// Done is closed when the message has ended, well or not.
func (m *Message) Done() <-chan struct{} { return m.done }

// Wait drives the transport until the message has ended.
func (m *Message) Wait() error {
	m.EndsWithin(math.MaxInt64)
	return m.err
}

// EndsWithin is Wait for a limited time.
func (m *Message) EndsWithin(limit time.Duration) bool {
	net := m.box.office.net
	start := time.Now()
	for turn := 0; !m.ended() && time.Since(start) < net.Patience(); turn++ {
		if net.Poll(); !m.ended() {
			wait.Yield(turn)
		}
	}
	for watching := false; !m.ended(); net.Poll() {
		waited := time.Since(start)
		if waited > limit {
			return false
		}
		if m.wanted == Anyone && !watching && waited > watchAllAfter {
			watching = true
			m.box.watchAll()
		}
		select {
		case <-m.done:
		case <-time.After(wait.Nap(waited)):
		}
	}
	return true
}

func (m *Message) ended() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}

// The rest of this file runs under the office's lock.

func (m *Message) finish(err error) {
	if m.finished {
		return
	}
	m.finished, m.err = true, err
	delete(m.box.moving, m)
	if m.stop != nil {
		m.stop()
	}
	close(m.done)
}

// cancel ends a message that has not begun to move, and leaves the box as if
// it had never been posted. One that has begun gets time to finish.
func (m *Message) cancel(cause error) {
	b := m.box
	isThis := func(other *Message) bool { return other == m }
	switch {
	case m.finished || m.cancelled != nil:
	case m.transfer != nil:
		m.cancelled = cause
		time.AfterFunc(Grace, func() {
			if !m.ended() {
				b.BreakEverywhere(fmt.Errorf("job rank %d gave up in the middle of a message: %w", b.office.me, cause))
			}
		})
	case m.sending:
		p := b.peer(m.Peer)
		if m.offered {
			b.send(p, kindWithdraw, uint32(m.stamp), nil, nil)
		}
		p.sends.remove(isThis)
		m.finish(cause)
		b.flush(p)
	default:
		b.receivesFrom(m.wanted).remove(isThis)
		m.finish(cause)
	}
}

// moved returns the transport's callback for the message's transfer.
func (m *Message) moved() func() {
	m.box.moving[m] = true
	return func() {
		m.box.office.mu.Lock()
		defer m.box.office.mu.Unlock()
		if !m.abandoned {
			m.finish(nil)
		}
	}
}
