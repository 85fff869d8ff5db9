package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tutti-hpc/tutti/collectives/internal/codec"
	"github.com/tutti-hpc/tutti/collectives/internal/post"
	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/world"
)

// Send sends buf to one member, and may block until that member receives it.
// It is not collective. Messages between two ranks arrive in order. If ctx ends
// before the receiver has asked for the message, it is not delivered and the
// group stays usable.
func Send[T any](ctx context.Context, g *Group, buf []T, to Rank) error {
	return sendSlice(ctx, g, buf, to).wait()
}

// ISend starts a [Send]. A rank may send to itself.
func ISend[T any](ctx context.Context, g *Group, buf []T, to Rank) *Request {
	return sendSlice(ctx, g, buf, to).request()
}

// Recv fills buf with the next message from one member. It is not collective.
// A message of another length or type is consumed, leaves buf unchanged, and
// gives [ErrMismatch] on this rank only. If ctx ends before a message has
// matched, the group stays usable.
func Recv[T any](ctx context.Context, g *Group, buf []T, from Rank) error {
	return receiveSlice(ctx, g.peer("Recv", from), buf).wait()
}

// IRecv starts a [Recv]. Receives take messages in the order they were started.
func IRecv[T any](ctx context.Context, g *Group, buf []T, from Rank) *Request {
	return receiveSlice(ctx, g.peer("Recv", from), buf).request()
}

// RecvAny is [Recv] of the oldest message from any member, and returns the
// sender, also with [ErrMismatch]. If no message matched it is [world.NoRank].
func RecvAny[T any](ctx context.Context, g *Group, buf []T) (Rank, error) {
	m := receiveSlice(ctx, g.anyone("RecvAny"), buf)
	err := m.wait()
	return m.other, err
}

// SendValue is [Send] of one Go value, for [RecvValue]. It refuses what
// [BroadcastValue] does, and sends nothing then.
func SendValue[T any](ctx context.Context, g *Group, v T, to Rank) error {
	m := g.peer("SendValue", to)
	data, err := codec.Marshal(&v)
	m.err = cmp.Or(m.err, err)
	return m.send(ctx, valueLabel[T](g, len(data)), data).wait()
}

// RecvValue is [Recv] of one Go value from [SendValue]. It replaces *v whole,
// and leaves it unchanged after an error.
func RecvValue[T any](ctx context.Context, g *Group, v *T, from Rank) error {
	return receiveValue(ctx, g.peer("RecvValue", from), v)
}

// RecvAnyValue is [RecvValue] from any member, as in [RecvAny].
func RecvAnyValue[T any](ctx context.Context, g *Group, v *T) (Rank, error) {
	m := g.anyone("RecvAnyValue")
	err := receiveValue(ctx, m, v)
	return m.other, err
}

// A message is one point-to-point call.
type message struct {
	group  *Group
	call   string
	other  Rank // of the group; NoRank while any will do
	err    error
	ctx    context.Context
	label  post.Label
	posted *post.Message // nil if err kept it from starting
}

func (g *Group) anyone(call string) *message {
	return &message{group: g, call: call, other: world.NoRank, err: g.usable()}
}

func (g *Group) peer(call string, rank Rank) *message {
	return &message{group: g, call: call, other: rank, err: cmp.Or(g.usable(), g.checkRank("peer", rank))}
}

func (m *message) send(ctx context.Context, label post.Label, data []byte) *message {
	if m.ctx, m.label = ctx, label; m.err == nil {
		m.posted = m.group.team.Box.Send(ctx, m.group.ranks[m.other], label, data)
	}
	return m
}

func (m *message) receive(ctx context.Context, label post.Label, data []byte) *message {
	if m.ctx, m.label = ctx, label; m.err == nil {
		from := post.Anyone
		if m.other != world.NoRank {
			from = m.group.ranks[m.other]
		}
		m.posted = m.group.team.Box.Receive(ctx, from, label, data)
	}
	return m
}

func sliceLabel[T any](m *message, buf []T) post.Label {
	t := typeOf[T](m.group)
	m.err = cmp.Or(m.err, t.Refusal)
	return post.Label{Type: t.ID, Count: len(buf), Size: len(buf) * t.Size, Name: t.Name}
}

// valueLabel differs from the label of a slice of T.
func valueLabel[T any](g *Group, size int) post.Label {
	t := typeOf[T](g)
	return post.Label{Type: ^t.ID, Count: 1, Size: size, Name: t.Name + " value"}
}

func sendSlice[T any](ctx context.Context, g *Group, buf []T, to Rank) *message {
	m := g.peer("Send", to)
	return m.send(ctx, sliceLabel(m, buf), elem.Bytes(buf))
}

func receiveSlice[T any](ctx context.Context, m *message, buf []T) *message {
	return m.receive(ctx, sliceLabel(m, buf), elem.Bytes(buf))
}

func receiveValue[T any](ctx context.Context, m *message, v *T) error {
	if v == nil {
		m.err = cmp.Or(m.err, errNilValue)
	}
	if err := m.receive(ctx, valueLabel[T](m.group, post.AnySize), nil).wait(); err != nil {
		return err
	}
	return m.group.report(ctx, m.call, codec.Unmarshal(v, m.posted.Data))
}

func (m *message) request() *Request {
	if m.posted == nil {
		return failedRequest(m.wait())
	}
	return &Request{done: m.posted.Done(), result: m.wait}
}

func (m *message) wait() error {
	if m.posted == nil {
		return m.group.report(m.ctx, m.call, m.err)
	}
	if j := m.group.job; j.WarnAfter > 0 && m.other != world.NoRank && !m.posted.EndsWithin(j.WarnAfter) {
		j.Log().Warn(fmt.Sprintf("tutti: a message is still waiting for rank %d", m.other),
			"rank", m.group.Rank(), "call", m.call, "waited", j.WarnAfter)
	}
	err := m.posted.Wait()
	if m.other == world.NoRank && m.posted.Peer != post.Anyone {
		sender, _ := m.group.team.Index(m.posted.Peer) // only members write to the box
		m.other = Rank(sender)
	}
	var misfit *post.MisfitError
	if errors.As(err, &misfit) {
		err = fmt.Errorf("%w: rank %d sent %d %s, but rank %d expects %d %s",
			ErrMismatch, m.other, misfit.Sent.Count, misfit.Sent.Name, m.group.Rank(), m.label.Count, m.label.Name)
	} else if err != nil && m.other != world.NoRank && !m.group.brokenBy(err) {
		err = fmt.Errorf("waiting for rank %d: %w", m.other, err)
	}
	return m.group.report(m.ctx, m.call, err)
}
