package msgalgo

import (
	"context"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
)

// ExchangeSparse sends out, whose peers are job ranks, and returns what was sent
// to this rank. After the barrier, every member's messages or requests to send
// have arrived, so the receivers need no counts. No member may start the next
// exchange before all have ended this one.
func (p *Peers) ExchangeSparse(out []match.Message, t *call.Type, barrier func() error) (in []match.Message, err error) {
	group := p.waiter.Context
	channel := group.Channel(match.SparseTag)
	var flushes []*match.Flush
	for i := range out {
		if !channel.TrySend(context.Background(), &out[i]) {
			channel.Send(context.Background(), p.newRequest(), &out[i])
		}
		if out[i].Peer != p.Members[p.Me] {
			flushes = append(flushes, group.Flush(out[i].Peer))
		}
	}
	for _, f := range flushes {
		if err := p.waiter.AwaitFlush(f); err != nil {
			return nil, err
		}
	}
	if err := barrier(); err != nil {
		return nil, err
	}

	sends := len(p.many)
	for sender := channel.OldestSender(); sender != match.AnySource; sender = channel.OldestSender() {
		channel.Receive(context.Background(), p.newRequest(), &match.Message{Peer: sender, Type: t, Appends: true})
		if err := group.Err(); err != nil {
			return nil, err
		}
	}
	for i, r := range p.many {
		if err := p.waiter.Finish(r); err != nil {
			return nil, err
		}
		if i >= sends {
			in = append(in, r.Message)
		}
	}
	p.many = nil
	return in, nil
}

func (p *Peers) newRequest() *match.Request {
	p.many = append(p.many, new(match.Request))
	return p.many[len(p.many)-1]
}
