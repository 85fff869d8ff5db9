// Package msgalgo has the algorithms of collectives over messages, among any
// number of ranks on any transport.
package msgalgo

import (
	"context"
	"math/bits"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/world"
)

// Segment is how much of a payload goes through an algorithm at a time. It
// bounds scratch memory, and lets the levels of a tree overlap.
const Segment = 1 << 20

// Peers are the ranks that run an algorithm together, numbered from 0: a whole
// group, or its hosts' leaders. One goroutine uses them at a time. After an
// error the caller breaks the group, and calls Abandon.
type Peers struct {
	Members []world.Rank // as job ranks
	Me      int
	Traffic

	waiter             *match.Waiter
	channel            *match.Channel
	outgoing, incoming request
	many               []*match.Request // of ExchangeSparse
	mine, theirs       []byte           // messages of Agree
}

// Traffic counts a member's messages. It sends one at a time and receives one at a
// time, so the greater count is the rounds that it took part in.
type Traffic struct {
	Sends, Receives int64
	Bytes           int64 // sent
}

// A request also knows whether it has been started.
type request struct {
	match.Request
	started bool
}

// NewPeers returns members, of which this rank is me.
func NewPeers(w *match.Waiter, members []world.Rank, me int) *Peers {
	return &Peers{Members: members, Me: me, waiter: w, channel: w.Context.Channel(match.CollectiveTag)}
}

// The waiter honours the call's context, so the requests need none.

func (p *Peers) startSend(to int, out []byte) {
	p.Sends++
	p.Bytes += int64(len(out))
	m := match.Message{Peer: p.member(to), Type: call.Byte, Count: len(out), Data: out}
	if p.outgoing.started = !p.channel.TrySend(context.Background(), &m); p.outgoing.started {
		p.channel.Send(context.Background(), &p.outgoing.Request, &m)
	}
}

func (p *Peers) startReceive(from int, in []byte, appends bool) {
	p.Receives++
	p.incoming.started = true
	m := match.Message{Peer: p.member(from), Type: call.Byte, Count: len(in), Data: in, Appends: appends}
	p.channel.Receive(context.Background(), &p.incoming.Request, &m)
}

// finish waits for a request, if it was started, and returns its buffer.
func (p *Peers) finish(r *request) ([]byte, error) {
	if !r.started {
		return nil, nil
	}
	if err := p.waiter.Finish(&r.Request); err != nil {
		return nil, err
	}
	data := r.Data
	r.started = false
	r.Reset()
	return data, nil
}

// Abandon returns once the requests of a call that failed have let go of their
// buffers. If MPI does not, it ends the job with cause.
func (p *Peers) Abandon(cause error) {
	for _, r := range []*request{&p.incoming, &p.outgoing} {
		if r.started {
			p.waiter.Abandon(&r.Request, cause)
		}
	}
	for _, r := range p.many {
		p.waiter.Abandon(r, cause)
	}
	p.many = nil
}

// exchange sends out to member to, and fills in from member from. A member
// whose buffer is empty need not exist.
func (p *Peers) exchange(to int, out []byte, from int, in []byte) error {
	if len(out) > 0 {
		p.startSend(to, out)
	}
	if len(in) > 0 {
		p.startReceive(from, in, false)
	}
	_, err := p.finish(&p.incoming)
	if err == nil {
		_, err = p.finish(&p.outgoing)
	}
	return err
}

func (p *Peers) send(to int, out []byte) error     { return p.exchange(to, out, to, nil) }
func (p *Peers) receive(from int, in []byte) error { return p.exchange(from, nil, from, in) }

// member takes i around the ring of members.
func (p *Peers) member(i int) world.Rank { return p.Members[p.wrap(i)] }

func (p *Peers) wrap(i int) int { return (i%len(p.Members) + len(p.Members)) % len(p.Members) }

// A cube arranges the members for recursive doubling, which needs a power of two.
// The first members pair up, and the odd one of each pair stands for both.
// Neighbours combine first, so operands stay in rank order.
type cube struct{ size, pairs int }

func (p *Peers) cube() cube {
	size := 1 << (bits.Len(uint(len(p.Members))) - 1)
	return cube{size: size, pairs: len(p.Members) - size}
}

func (q cube) paired(member int) bool  { return member < 2*q.pairs }
func (q cube) outside(member int) bool { return q.paired(member) && member%2 == 0 }

// across returns the member that differs from this one in a bit of its corner.
func (q cube) across(member, bit int) int {
	corner := member - q.pairs
	if q.paired(member) {
		corner = member / 2
	}
	corner ^= bit
	if corner < q.pairs {
		return 2*corner + 1
	}
	return corner + q.pairs
}

// combineWith combines mine with a peer's operand, the lower rank's first.
func (p *Peers) combineWith(peer int, k *kernel.Kernel, dst, mine, theirs []byte) {
	if peer < p.Me {
		k.Combine(dst, theirs, mine)
	} else {
		k.Combine(dst, mine, theirs)
	}
}
