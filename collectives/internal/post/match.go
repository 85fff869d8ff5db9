package post

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"
)

// A small message is sent at once, while the sender has room in its window at
// the receiver. A large one stays with the sender until a receive accepts its
// offer, and holds back the sends after it. So a receiver keeps at most one
// window of unclaimed messages for each sender.
const (
	MaxEager = 16 << 10
	window   = 128 << 10
	overhead = 256 // what keeping a message costs beyond its data
)

// watchAllAfter spares a receive from Anyone a frame to every member, unless
// it has to wait long.
const watchAllAfter = time.Second

var errAllLeft = errors.New("every other rank has closed the group")

// An arrival is a message or an offer that no receive has taken yet.
type arrival struct {
	label   Label
	data    []byte
	isOffer bool
	offer   uint32
	stamp   uint64
}

// All but watchAll runs under the office's lock.

func (b *Box) postSend(m *Message) {
	switch p := b.peer(m.Peer); {
	case p.rank == b.office.me:
		b.arrive(p, arrival{label: m.label, data: m.Data})
		m.finish(nil)
	case !p.leftAt.IsZero():
		m.finish(ErrLeft)
	default:
		p.sends.push(m)
		b.flush(p)
	}
}

// flush sends or offers as many of the messages for p as may go.
func (b *Box) flush(p *peer) {
	for !p.sends.empty() && !p.sends.first().offered && b.Err() == nil {
		m := p.sends.first()
		cost := len(m.Data) + overhead
		switch {
		case len(m.Data) > MaxEager:
			m.offered = true
			b.send(p, kindOffer, uint32(m.stamp), m.label.encode(), nil)
		case p.spent+cost > window:
			return
		default:
			p.spent += cost
			b.send(p, kindMessage, 0, m.label.encode(), m.Data)
			p.sends.pop().finish(nil)
		}
	}
}

func (b *Box) receivesFrom(source Rank) *queue[*Message] {
	if source == Anyone {
		return &b.fromAnyone
	}
	return &b.peer(source).receives
}

func (b *Box) postReceive(m *Message) {
	if p := b.oldestSender(m.wanted); p != nil {
		b.match(m, p, p.arrivals.pop())
		return
	}
	// By stamp: a receive whose offer was withdrawn gets its place back.
	q := b.receivesFrom(m.wanted)
	i := len(q.all())
	for i > 0 && q.all()[i-1].stamp > m.stamp {
		i--
	}
	q.insert(i, m)
	if m.wanted == Anyone {
		b.failIfAlone()
	} else if p := b.peer(m.wanted); p.leftAt.IsZero() {
		b.watch(p)
	} else {
		b.failWaiting(p, ErrLeft)
	}
}

// oldestSender returns the peer whose arrival a receive from source takes.
func (b *Box) oldestSender(source Rank) (oldest *peer) {
	consider := func(p *peer) {
		if !p.arrivals.empty() && (oldest == nil || p.arrivals.first().stamp < oldest.arrivals.first().stamp) {
			oldest = p
		}
	}
	if source != Anyone {
		consider(b.peer(source))
		return oldest
	}
	for _, p := range b.peers {
		consider(p)
	}
	return oldest
}

// arrive gives a, whose data is borrowed, to the oldest receive that wants it.
func (b *Box) arrive(p *peer, a arrival) {
	q := &p.receives
	if !b.fromAnyone.empty() && (q.empty() || b.fromAnyone.first().stamp < q.first().stamp) {
		q = &b.fromAnyone
	}
	if !q.empty() {
		b.match(q.pop(), p, a)
		return
	}
	b.clock++
	a.stamp, a.data = b.clock, slices.Clone(a.data)
	p.arrivals.push(a)
}

func (b *Box) match(m *Message, p *peer, a arrival) {
	m.Peer = p.rank
	if !a.isOffer && p.rank != b.office.me {
		if p.owed += len(a.data) + overhead; p.owed >= window/2 {
			b.send(p, kindCredit, uint32(p.owed), nil, nil)
			p.owed = 0
		}
	}
	if !m.label.fits(a.label) {
		if a.isOffer {
			b.send(p, kindDecline, a.offer, nil, nil)
		}
		m.finish(&MisfitError{Sent: a.label})
		return
	}
	if m.label.Size == AnySize {
		m.Data = make([]byte, a.label.Size)
	}
	if !a.isOffer {
		copy(m.Data, a.data)
		m.finish(nil)
		return
	}
	var ticket uint32
	ticket, m.transfer = b.office.net.Pull(p.rank, m.Data, m.moved())
	m.offer, p.accepted = a.offer, m
	b.send(p, kindAccept, a.offer, binary.LittleEndian.AppendUint32(nil, ticket), nil)
}

func (b *Box) deliverMessage(p *peer, k kind, arg uint32, body []byte) {
	if b.Err() != nil {
		return
	}
	switch k {
	case kindMessage, kindOffer:
		label, data := decodeLabel(body)
		b.arrive(p, arrival{label: label, data: data, isOffer: k == kindOffer, offer: arg})
	case kindAccept, kindDecline:
		if p.sends.empty() || uint32(p.sends.first().stamp) != arg {
			return // withdrawn meanwhile
		}
		if m := p.sends.pop(); k == kindAccept {
			m.transfer = b.office.net.Push(p.rank, binary.LittleEndian.Uint32(body), m.Data, m.moved())
		} else {
			m.finish(nil) // only the receiver sees a mismatch
		}
		b.flush(p)
	case kindWithdraw:
		b.withdraw(p, arg)
	case kindCredit:
		p.spent -= int(arg)
		b.flush(p)
	}
}

// withdraw forgets an offer. A receive that had accepted it waits again.
func (b *Box) withdraw(p *peer, offer uint32) {
	if p.arrivals.remove(func(a arrival) bool { return a.isOffer && a.offer == offer }) {
		return
	}
	// Nothing was pushed, so even MPI lets go of the buffer.
	m := p.accepted
	if m == nil || m.finished || m.offer != offer || !m.transfer.Cancel() {
		return
	}
	delete(b.moving, m)
	m.transfer, m.Peer, p.accepted = nil, m.wanted, nil
	if m.cancelled != nil {
		m.finish(m.cancelled)
	} else {
		b.postReceive(m)
	}
}

// failWaiting ends the sends to p and receives from p that are not moving.
func (b *Box) failWaiting(p *peer, cause error) {
	finishAll(&p.sends, cause)
	finishAll(&p.receives, cause)
}

// failIfAlone ends the receives from Anyone when nobody is left to send.
func (b *Box) failIfAlone() {
	present := func(rank Rank) bool {
		p := b.peers[rank]
		return rank != b.office.me && (p == nil || p.leftAt.IsZero())
	}
	if !b.fromAnyone.empty() && len(b.members) > 1 && !slices.ContainsFunc(b.members, present) {
		finishAll(&b.fromAnyone, errAllLeft)
	}
}

func finishAll(q *queue[*Message], cause error) {
	for !q.empty() {
		q.pop().finish(cause)
	}
}

// pending lists the messages that have been posted, each queue in its order.
func (b *Box) pending() []*Message {
	all := slices.AppendSeq(slices.Clone(b.fromAnyone.all()), maps.Keys(b.moving))
	for _, p := range b.peers {
		all = append(append(all, p.sends.all()...), p.receives.all()...)
	}
	return all
}

func (b *Box) watchAll() {
	for _, rank := range b.members {
		b.Left(rank)
	}
}
