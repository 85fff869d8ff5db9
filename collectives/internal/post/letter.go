package post

import (
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/collectives/internal/wait"
)

// MaxLetter is the size limit of a letter or a note.
const MaxLetter = transport.MaxFrame - headerSize

// maxSpare bounds the letters that an office keeps for reuse.
const maxSpare = 8

// A Letter is small data of a collective. Letters need no tags, because both
// sides follow one schedule, and no flow control, because the agreement keeps
// any rank from running more than one call ahead.
type Letter struct{ Data []byte }

func (o *Office) newLetter(data []byte) *Letter {
	var l *Letter
	if last := len(o.spare) - 1; last >= 0 {
		l, o.spare = o.spare[last], o.spare[:last]
	} else {
		l = new(Letter)
	}
	l.Data = append(l.Data[:0], data...)
	return l
}

// SendLetter sends head and body as one letter, without waiting.
func (b *Box) SendLetter(to Rank, head, body []byte) {
	b.office.mu.Lock()
	defer b.office.mu.Unlock()
	b.send(b.peer(to), kindLetter, 0, head, body)
}

// ReceiveLetter waits for a rank's next letter, which the caller recycles.
func (b *Box) ReceiveLetter(m wait.Monitor, from Rank) (*Letter, error) {
	return next(b, m, from, func(p *peer) *queue[*Letter] { return &p.letters })
}

// Recycle takes back a letter that has been read.
func (b *Box) Recycle(l *Letter) {
	o := b.office
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.spare) < maxSpare {
		o.spare = append(o.spare, l)
	}
}

// Exchange sends out to one rank while it fills in from another. Either may be
// empty. Each side knows the length that the other uses.
func (b *Box) Exchange(m wait.Monitor, to Rank, out []byte, from Rank, in []byte) (err error) {
	o := b.office
	var pull, push *leg
	defer func() {
		if err != nil {
			pull.reclaim(o, err)
			push.reclaim(o, err)
		}
	}()

	if len(in) > MaxLetter {
		pull = &leg{box: b}
		var ticket uint32
		ticket, pull.transfer = o.net.Pull(from, in, pull.finish)
		o.mu.Lock()
		b.send(b.peer(from), kindTicket, ticket, nil, nil)
		o.mu.Unlock()
	}
	if len(out) > MaxLetter {
		ticket, err := next(b, m, to, func(p *peer) *queue[uint32] { return &p.tickets })
		if err != nil {
			return err
		}
		push = &leg{box: b}
		push.transfer = o.net.Push(to, ticket, out, push.finish)
	} else if len(out) > 0 {
		b.SendLetter(to, nil, out)
	}
	if pull == nil && len(in) > 0 {
		l, err := b.ReceiveLetter(m, from)
		if err != nil {
			return err
		}
		copy(in, l.Data)
		b.Recycle(l)
	}
	if err := pull.await(m); err != nil {
		return err
	}
	return push.await(m)
}

// A leg is one transfer of an Exchange. A nil leg has nothing to do.
type leg struct {
	box      *Box
	transfer transport.Transfer
	done     atomic.Bool
}

func (l *leg) finish() {
	l.done.Store(true)
	l.box.ring()
}

func (l *leg) await(m wait.Monitor) error {
	if l == nil {
		return nil
	}
	// The wait is for the transport. The peer may be done, and even have left.
	return l.box.await(m, l.box.office.me, l.done.Load)
}

func (l *leg) reclaim(o *Office, cause error) {
	if l != nil {
		o.reclaim(l.transfer, cause)
	}
}

// next waits for the next item in one of a peer's queues.
func next[T any](b *Box, m wait.Monitor, from Rank, lane func(*peer) *queue[T]) (item T, err error) {
	err = b.await(m, from, func() bool {
		b.office.mu.Lock()
		defer b.office.mu.Unlock()
		q := lane(b.peer(from))
		if q.empty() {
			return false
		}
		item = q.pop()
		return true
	})
	return item, err
}

// await polls the transport while that pays, and then sleeps between looks.
func (b *Box) await(m wait.Monitor, peer Rank, arrived func() bool) error {
	net := b.office.net
	start := time.Now()
	for turn := 0; !arrived(); turn++ {
		if net.Poll(); arrived() {
			break
		}
		waited := time.Since(start)
		if reason := m.Check(peer, waited); reason != nil {
			if arrived() {
				break
			}
			return m.Fail(reason)
		}
		if waited < net.Patience() {
			wait.Yield(turn)
		} else {
			b.sleep(wait.Nap(waited))
		}
	}
	return nil
}

func (b *Box) sleep(d time.Duration) {
	if b.timer == nil {
		b.timer = time.NewTimer(d)
	}
	b.timer.Reset(d)
	select {
	case <-b.bell:
		b.timer.Stop()
	case <-b.timer.C:
	}
}
