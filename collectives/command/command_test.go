package command_test

import (
	"bytes"
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/command"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
	"github.com/tutti-hpc/tutti/world"
)

type task struct {
	Serial int
	Data   []byte
}

type result struct {
	Worker collectives.Rank
	Task   task
}

func TestChannel(t *testing.T) {
	for name, run := range map[string]func(*testing.T, int, func(*testing.T, *collectives.Group)){
		"in-process": grouptest.Run, "mpi": grouptest.RunMPI, "tcp": grouptest.RunTCP,
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 4, func(t *testing.T, g *collectives.Group) {
				for _, check := range []func(*testing.T, *collectives.Group){
					checkOrder, checkApartFromData, checkSizeLimit, checkContexts, checkRoles, checkDisagreement, checkClose,
				} {
					check(t, g)
					require.NoError(t, g.Barrier(t.Context()))
				}
			})
		})
	}
}

func open[C, R any](t *testing.T, g *collectives.Group, opts ...command.Option) *command.Channel[C, R] {
	ch, err := command.Open[C, R](t.Context(), g, opts...)
	require.NoError(t, err)
	return ch
}

// taskNumber mixes messages that go at once with ones that wait for their receiver.
func taskNumber(serial int) task {
	return task{serial, bytes.Repeat([]byte{byte(serial)}, []int{1, 100, 100_000}[serial%3])}
}

func checkOrder(t *testing.T, g *collectives.Group) {
	const tasks = 30
	ctx, ch := t.Context(), open[task, result](t, g)
	if g.Rank() != command.Master {
		for serial := range tasks {
			got, err := ch.Next(ctx)
			require.NoError(t, err)
			require.Equal(t, taskNumber(serial), got)
			require.NoError(t, ch.Reply(ctx, result{g.Rank(), got}))
		}
		return
	}
	for worker := collectives.Rank(1); worker < g.Size(); worker++ {
		go func() {
			for serial := range tasks {
				assert.NoError(t, ch.Send(ctx, taskNumber(serial), worker))
			}
		}()
	}
	last := g.Size() - 1
	for serial := range tasks {
		got, err := ch.Recv(ctx, last)
		require.NoError(t, err)
		require.Equal(t, result{last, taskNumber(serial)}, got)
	}
	next := make([]int, last)
	for range tasks * (last - 1) {
		got, from, err := ch.RecvAny(ctx)
		require.NoError(t, err)
		require.Equal(t, result{from, taskNumber(next[from])}, got)
		next[from]++
	}
}

func checkApartFromData(t *testing.T, g *collectives.Group) {
	ctx, first, second := t.Context(), open[string, string](t, g), open[string, string](t, g)
	if g.Rank() == 1 {
		require.NoError(t, first.Reply(ctx, "first"))
		require.NoError(t, second.Reply(ctx, "second"))
		require.NoError(t, collectives.SendValue(ctx, g, "data", 0))
	}
	require.NoError(t, g.Barrier(ctx))
	if g.Rank() == command.Master {
		got := make([]string, 3)
		err := collectives.RecvValue(ctx, g, &got[0], 1)
		require.NoError(t, err)
		got[1], _, err = second.RecvAny(ctx)
		require.NoError(t, err)
		got[2], _, err = first.RecvAny(ctx)
		require.NoError(t, err)
		require.Equal(t, []string{"data", "second", "first"}, got)
	}
}

func checkSizeLimit(t *testing.T, g *collectives.Group) {
	ctx, ch := t.Context(), open[[]byte, string](t, g, command.WithMaxSize(1000))
	switch g.Rank() {
	case command.Master:
		err := ch.Send(ctx, make([]byte, 1001), 1)
		require.ErrorIs(t, err, command.ErrTooLarge)
		require.ErrorContains(t, err, "it has 1009 bytes, and the limit is 1000 bytes")
		require.NoError(t, ch.Send(ctx, make([]byte, 900), 1))
	case 1:
		require.ErrorIs(t, ch.Reply(ctx, string(make([]byte, 1<<20))), command.ErrTooLarge)
		got, err := ch.Next(ctx)
		require.NoError(t, err)
		require.Len(t, got, 900)
	}
}

func checkContexts(t *testing.T, g *collectives.Group) {
	ctx, ch := t.Context(), open[task, int](t, g)
	brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	switch g.Rank() {
	case command.Master:
		require.ErrorIs(t, ch.Send(brief, taskNumber(2), 1), context.DeadlineExceeded)
		_, from, err := ch.RecvAny(brief)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, world.NoRank, from)
	case 2:
		_, err := ch.Next(brief)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	require.NoError(t, g.Barrier(ctx))
	switch g.Rank() {
	case command.Master:
		require.NoError(t, ch.Send(ctx, taskNumber(5), 1))
		require.NoError(t, ch.Send(ctx, taskNumber(5), 2))
	case 1, 2:
		got, err := ch.Next(ctx)
		require.NoError(t, err)
		require.Equal(t, 5, got.Serial)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func checkRoles(t *testing.T, g *collectives.Group) {
	type unsendable struct{ Answer chan int }
	ctx, ch := t.Context(), open[int, unsendable](t, g)
	if g.Rank() == command.Master {
		require.ErrorContains(t, ch.Send(ctx, 0, 0), "rank 0 is the master")
		require.ErrorContains(t, ch.Send(ctx, 0, g.Size()), "out of range")
		require.ErrorContains(t, errorOf(ch.Recv(ctx, 0)), "rank 0 is the master")
		require.ErrorContains(t, errorOf(ch.Next(ctx)), "rank 0 is the master")
		require.ErrorContains(t, ch.Reply(ctx, unsendable{}), "rank 0 is the master")
		return
	}
	require.ErrorContains(t, ch.Send(ctx, 0, 2), "is a worker")
	require.ErrorContains(t, errorOf(ch.Recv(ctx, 2)), "is a worker")
	_, _, err := ch.RecvAny(ctx)
	require.ErrorContains(t, err, "is a worker")
	require.ErrorContains(t, ch.Reply(ctx, unsendable{make(chan int)}), "Answer")
}

func checkDisagreement(t *testing.T, g *collectives.Group) {
	ctx := t.Context()
	var err error
	if g.Rank() == 2 {
		_, err = command.Open[int, float32](ctx, g)
	} else {
		_, err = command.Open[int, float64](ctx, g)
	}
	require.ErrorIs(t, err, collectives.ErrMismatch)
	require.ErrorContains(t, err, "float32 replies")
	require.ErrorIs(t, errorOf(command.Open[int, int](ctx, g, command.WithMaxSize(100+int(g.Rank())))), collectives.ErrMismatch)
	require.ErrorContains(t, errorOf(command.Open[int, int](ctx, g, command.WithMaxSize(0))), "must be positive")
}

func checkClose(t *testing.T, g *collectives.Group) {
	ctx, ch := t.Context(), open[int, int](t, g)
	if g.Rank() == command.Master {
		require.NoError(t, ch.Send(ctx, 7, 1))
		require.NoError(t, ch.Close())
		require.ErrorIs(t, ch.Send(ctx, 8, 1), collectives.ErrClosed)
	}
	require.NoError(t, g.Barrier(ctx))
	if g.Rank() == 1 {
		got, err := ch.Next(ctx)
		require.NoError(t, err)
		require.Equal(t, 7, got)
	}
	if g.Rank() != command.Master {
		require.Equal(t, io.EOF, errorOf(ch.Next(ctx)))
	}
}

func TestRecvAnyFailsWithNobodyToReply(t *testing.T) {
	for _, ranks := range []int{1, 3} {
		grouptest.Run(t, ranks, func(t *testing.T, g *collectives.Group) {
			ch := open[int, int](t, g)
			if g.Rank() == command.Master {
				_, _, err := ch.RecvAny(t.Context())
				require.Regexp(t, "no workers|every other rank has closed", err)
			}
			require.NoError(t, ch.Close())
		})
	}
}
