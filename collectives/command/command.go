// Package command is a channel of typed messages between a master and its
// workers: commands go out, and replies come back.
//
// A channel has a group of its own, so its messages never meet the program's
// other traffic, and it works on every transport. Between the master and one
// worker, messages arrive in the order they were sent. Replies need not pair up
// with commands, and workers cannot reach each other.
//
// Messages are Go values, under the rules of [collectives.BroadcastValue]: they
// arrive exactly or are refused.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/codec"
	"github.com/tutti-hpc/tutti/world"
)

// Master is the rank that gives commands. For another master, open the channel
// on a group that lists that rank first.
const Master collectives.Rank = 0

// DefaultMaxSize is the size limit of a message, in bytes, without [WithMaxSize].
const DefaultMaxSize = 64 << 20

// ErrTooLarge says that a message is over the channel's limit. It was not sent,
// and the channel stays usable.
var ErrTooLarge = errors.New("the message is too large")

// A Channel carries commands of type C from the master to each worker, and
// replies of type R back. The master calls Send, Recv and RecvAny; workers call
// Next and Reply. None of these is collective, and goroutines may call them at once.
//
// If a context ends before its message has matched, nothing is sent or taken,
// and the channel stays usable. If a rank is lost, every call fails and names it.
type Channel[C, R any] struct {
	group   *collectives.Group
	maxSize int
}

// An Option changes how [Open] sets a channel up.
type Option func(*settings)

type settings struct{ maxSize int }

// WithMaxSize sets the limit on a message's encoded size, in bytes. That is its
// data and a short description of its type.
func WithMaxSize(bytes int) Option {
	return func(s *settings) { s.maxSize = bytes }
}

// Open returns a channel between rank 0 of g and its other members. It is
// collective. If they differ in C, R or the size limit, all get
// [collectives.ErrMismatch] and g stays usable.
func Open[C, R any](ctx context.Context, g *collectives.Group, opts ...Option) (*Channel[C, R], error) {
	s := settings{maxSize: DefaultMaxSize}
	for _, opt := range opts {
		opt(&s)
	}
	var invalid error
	if s.maxSize <= 0 {
		invalid = fmt.Errorf("the size limit must be positive, not %d", s.maxSize)
	}
	claim := fmt.Sprintf("a channel of %v commands and %v replies of up to %d bytes", reflect.TypeFor[C](), reflect.TypeFor[R](), s.maxSize)
	if err := g.Agree(ctx, claim, invalid); err != nil {
		return nil, report("Open", err)
	}
	own, err := g.Dup(ctx)
	if err != nil {
		return nil, report("Open", err)
	}
	return &Channel[C, R]{own, s.maxSize}, nil
}

// Send sends a copy of a command to one worker. It may block until the worker takes it.
func (c *Channel[C, R]) Send(ctx context.Context, command C, to collectives.Rank) error {
	if err := c.checkWorker(to); err != nil {
		return report("Send", err)
	}
	return report("Send", send(ctx, c, command, to))
}

// Recv returns the next reply of one worker.
func (c *Channel[C, R]) Recv(ctx context.Context, from collectives.Rank) (reply R, err error) {
	if err = c.checkWorker(from); err == nil {
		err = collectives.RecvValue(ctx, c.group, &reply, from)
	}
	return reply, report("Recv", err)
}

// RecvAny returns the oldest reply of any worker, and that worker. It fails when
// no worker is left to reply.
func (c *Channel[C, R]) RecvAny(ctx context.Context) (reply R, from collectives.Rank, err error) {
	switch from = world.NoRank; {
	case c.group.Rank() != Master:
		err = c.notMaster()
	case c.group.Size() == 1:
		err = errors.New("there are no workers")
	default:
		from, err = collectives.RecvAnyValue(ctx, c.group, &reply)
	}
	return reply, from, report("RecvAny", err)
}

// Next returns this worker's next command. After the last one of a master that
// has closed the channel, it returns [io.EOF].
func (c *Channel[C, R]) Next(ctx context.Context) (command C, err error) {
	if c.group.Rank() == Master {
		return command, report("Next", errNotWorker)
	}
	if err = collectives.RecvValue(ctx, c.group, &command, Master); errors.Is(err, collectives.ErrPeerClosed) {
		return command, io.EOF
	}
	return command, report("Next", err)
}

// Reply sends a copy of a reply to the master. It may block until the master takes it.
func (c *Channel[C, R]) Reply(ctx context.Context, reply R) error {
	if c.group.Rank() == Master {
		return report("Reply", errNotWorker)
	}
	return report("Reply", send(ctx, c, reply, Master))
}

// Close leaves the channel, and waits for nobody. What this rank has sent can
// still be received; its calls under way end with [collectives.ErrClosed].
func (c *Channel[C, R]) Close() error { return report("Close", c.group.Close()) }

var errNotWorker = errors.New("rank 0 is the master, not a worker")

func (c *Channel[C, R]) notMaster() error {
	return fmt.Errorf("rank %d is a worker, not the master", c.group.Rank())
}

func (c *Channel[C, R]) checkWorker(rank collectives.Rank) error {
	switch {
	case c.group.Rank() != Master:
		return c.notMaster()
	case rank == Master:
		return errNotWorker
	}
	return nil
}

func send[C, R, T any](ctx context.Context, c *Channel[C, R], message T, to collectives.Rank) error {
	size, err := codec.Size(&message)
	if err != nil {
		return err
	}
	if size > c.maxSize {
		return fmt.Errorf("%w: it has %d bytes, and the limit is %d bytes", ErrTooLarge, size, c.maxSize)
	}
	return collectives.SendValue(ctx, c.group, message, to)
}

func report(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("command: %s: %w", call, err)
}
