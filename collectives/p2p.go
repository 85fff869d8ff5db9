package collectives

import (
	"cmp"
	"context"

	"github.com/tutti-hpc/tutti/collectives/internal/codec"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/world"
)

// Send sends buf to one member, and may block until that member receives it.
// It is not collective. Messages between two ranks arrive in order for each
// [Group.Tag]. If ctx ends before the receiver has asked for the message, it is not
// delivered and the group stays usable.
func Send[T any](ctx context.Context, g *Group, buf []T, to Rank) error {
	return g.send(ctx, "Send", sliceMessage(new(match.Message), g, buf, to))
}

// ISend starts a [Send]. A rank may send to itself. After ctx has ended, the
// receiver may still get in before the request is done: its result says which.
func ISend[T any](ctx context.Context, g *Group, buf []T, to Rank) *Request {
	return new(startSend(ctx, g, buf, to)) // inlined, so that it can stay on the caller's stack
}

// Recv fills buf with the next message from one member. It is not collective.
// A message of another length or type is consumed, leaves buf unchanged, and
// gives [ErrMismatch] on this rank only. If ctx ends before a message has
// matched, the group stays usable.
func Recv[T any](ctx context.Context, g *Group, buf []T, from Rank) error {
	m := sliceMessage(new(match.Message), g, buf, from)
	if err := g.checkMessage(m); err != nil {
		return g.report(ctx, "Recv", err)
	}
	return g.receive(ctx, "Recv", m)
}

// IRecv starts a [Recv]. Receives take messages in the order they were started.
func IRecv[T any](ctx context.Context, g *Group, buf []T, from Rank) *Request {
	return new(startReceive(ctx, g, buf, from))
}

// RecvAny is [Recv] of the oldest message from any member, and returns the
// sender, also with [ErrMismatch]. If no message matched it is [world.NoRank].
func RecvAny[T any](ctx context.Context, g *Group, buf []T) (Rank, error) {
	m := sliceMessage(new(match.Message), g, buf, world.NoRank)
	err := g.receive(ctx, "RecvAny", m)
	return m.Peer, err
}

// RecvAppend is [Recv] of a message of any length, which it appends to dst. After
// an error it returns dst as it was.
func RecvAppend[T any](ctx context.Context, g *Group, dst []T, from Rank) ([]T, error) {
	m := appendingMessage(new(match.Message), g, dst, from)
	if err := g.checkMessage(m); err != nil {
		return dst, g.report(ctx, "RecvAppend", err)
	}
	err := g.receive(ctx, "RecvAppend", m)
	return elem.Appended(dst, m.Data, m.Count), err
}

// RecvAnyAppend is [RecvAppend] from any member, as in [RecvAny].
func RecvAnyAppend[T any](ctx context.Context, g *Group, dst []T) ([]T, Rank, error) {
	m := appendingMessage(new(match.Message), g, dst, world.NoRank)
	err := g.receive(ctx, "RecvAnyAppend", m)
	return elem.Appended(dst, m.Data, m.Count), m.Peer, err
}

// SendValue is [Send] of one Go value, for [RecvValue]. It refuses what
// [BroadcastValue] does, and sends nothing then.
func SendValue[T any](ctx context.Context, g *Group, v T, to Rank) error {
	m := valueMessage[T](g, to)
	var err error
	if m.Data, err = codec.Marshal(&v); err != nil {
		return g.report(ctx, "SendValue", cmp.Or(g.checkMessage(m), err))
	}
	return g.send(ctx, "SendValue", m)
}

// RecvValue is [Recv] of one Go value from [SendValue]. It replaces *v whole,
// and leaves it unchanged after an error.
func RecvValue[T any](ctx context.Context, g *Group, v *T, from Rank) error {
	m := valueMessage[T](g, from)
	return receiveValue(ctx, g, "RecvValue", m, v, g.checkRank("peer", from))
}

// RecvAnyValue is [RecvValue] from any member, as in [RecvAny].
func RecvAnyValue[T any](ctx context.Context, g *Group, v *T) (Rank, error) {
	m := valueMessage[T](g, world.NoRank)
	err := receiveValue(ctx, g, "RecvAnyValue", m, v, nil)
	return m.Peer, err
}

func sliceMessage[T any](m *match.Message, g *Group, buf []T, peer Rank) *match.Message {
	m.Peer, m.Type, m.Count, m.Data = peer, typeOf[T](g), len(buf), elem.Bytes(buf)
	return m
}

func appendingMessage[T any](m *match.Message, g *Group, dst []T, peer Rank) *match.Message {
	m.Peer, m.Type, m.Data, m.Appends = peer, typeOf[T](g), elem.Appendable(dst), true
	return m
}

func valueMessage[T any](g *Group, peer Rank) *match.Message {
	return &match.Message{Peer: peer, Type: typeOf[T](g).Encoded, Count: 1, Appends: true}
}

func receiveValue[T any](ctx context.Context, g *Group, name string, m *match.Message, v *T, invalid error) error {
	if v == nil {
		refuse(&invalid, errNilValue)
	}
	if invalid != nil {
		return g.report(ctx, name, cmp.Or(g.usable(), invalid))
	}
	if err := g.receive(ctx, name, m); err != nil {
		return err
	}
	return g.report(ctx, name, codec.Unmarshal(v, m.Data))
}
