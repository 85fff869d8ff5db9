package collectives

import (
	"cmp"
	"context"
	"errors"

	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/msgalgo"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// SendRecv is a [Send] of src and a [Recv] into dst at once, so ranks that pass
// data around a ring cannot block each other. It is not collective. dst may be
// src, or overlap it.
//
// A bad argument starts neither. Otherwise each ends as it would alone, and the
// error has those of both.
func SendRecv[T any](ctx context.Context, g *Group, dst []T, from Rank, src []T, to Rank) error {
	return g.sendRecv(ctx, "SendRecv", sliceMessage(new(match.Message), g, dst, from), sliceMessage(new(match.Message), g, src, to))
}

// SendRecvAppend is [SendRecv] that receives as [RecvAppend] does. To replace a
// slice by one of another length, pass buf[:0] and buf. It returns dst as it was
// unless a message was received.
func SendRecvAppend[T any](ctx context.Context, g *Group, dst []T, from Rank, src []T, to Rank) ([]T, error) {
	in := appendingMessage(new(match.Message), g, dst, from)
	err := g.sendRecv(ctx, "SendRecvAppend", in, sliceMessage(new(match.Message), g, src, to))
	return elem.Appended(dst, in.Data, in.Count), err
}

func (g *Group) sendRecv(ctx context.Context, name string, in, out *match.Message) error {
	if err := cmp.Or(g.checkMessage(in), g.checkMessage(out)); err != nil {
		return g.report(ctx, name, err)
	}
	out.Peer = g.ranks[out.Peer]
	if g.messages.TrySend(ctx, out) {
		return g.receive(ctx, name, in)
	}
	written := in.Data
	if in.Appends {
		written = in.Data[len(in.Data):cap(in.Data)]
	}
	if _, overlap := elem.Offset(written, out.Data); !overlap {
		return g.receiveWhileSending(ctx, name, in, out)
	}
	return msgalgo.WithScratch(len(out.Data), len(out.Data), func(scratch []byte) error {
		copied := *out
		copied.Data = scratch[:copy(scratch, out.Data)]
		return g.receiveWhileSending(ctx, name, in, &copied)
	})
}

func (g *Group) receiveWhileSending(ctx context.Context, name string, in, out *match.Message) error {
	sending := g.postSend(ctx, out)
	return errors.Join(g.receive(ctx, name, in), g.finishSend(name, sending, out.Peer))
}
