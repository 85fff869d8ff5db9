package collectives

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/world"
)

// Main opens the group of all ranks, calls run, closes the group and returns.
// If any of that fails or panics, it prints the cause with the rank and ends
// the whole job with a non-zero status. The first SIGINT or SIGTERM cancels ctx.
func Main(run func(ctx context.Context, g *Group) error) {
	g, err := Open(context.Background())
	if err != nil {
		rank := world.NoRank
		if launch, _ := world.Detect(); launch.Rank.Known { // err says why not
			rank = launch.Rank.Value
		}
		transport.Exit(rank, err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	// Deferred, so that runtime.Goexit ends the job too.
	err = errors.New("run ended its goroutine")
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n\n%s", p, debug.Stack())
		}
		if err != nil {
			g.job.Abort(err)
		}
	}()
	if err = run(ctx, g); err == nil {
		err = g.Close()
	}
}

// An Option changes how [Open] joins the job.
type Option func(*setup.Settings)

// WithStallWarning sets how long a collective waits before it logs which ranks
// are missing, and then between repeats. Zero means never. It overrides
// TUTTI_STALL_WARNING, whose default is a minute.
func WithStallWarning(after time.Duration) Option {
	return func(s *setup.Settings) { s.WarnAfter = after }
}

// WithStrict makes suspected mistakes errors, as TUTTI_STRICT=1 does. It is for programs
// that communicate from one goroutine a rank. A deadlock then gives [ErrDeadlock], every
// send waits for its receive, an ISend fails if its buffer is changed, and [Group.Close]
// returns what it would have logged.
func WithStrict() Option {
	return func(s *setup.Settings) { s.Strict = true }
}

// WithProfile has every rank keep the counters of [Group.Profile]. Unlike TUTTI_PROFILE=1,
// it prints nothing.
func WithProfile() Option {
	return func(s *setup.Settings) { s.Profile = true }
}

// WithLogger sends the group's log records to l instead of slog's default.
func WithLogger(l *slog.Logger) Option {
	return func(s *setup.Settings) { s.Logger = l }
}

// Open joins the job and returns the group of all its ranks, for programs that
// own their main. It is collective, and ctx covers only this call.
//
// Under an MPI launcher the transport is MPI, which Open starts if nobody has.
// With RANK, WORLD_SIZE and MASTER_ADDR it is TCP. With no launcher the job is
// this one rank. TUTTI_TRANSPORT=mpi or tcp overrides the choice.
func Open(ctx context.Context, opts ...Option) (*Group, error) {
	g, err := open(ctx, opts)
	return g, new(Group).report(ctx, "Open", err)
}

func open(ctx context.Context, opts []Option) (*Group, error) {
	s, err := setup.FromEnvironment()
	if err != nil {
		return nil, err
	}
	for _, opt := range opts {
		opt(s)
	}
	if err := s.Connect(ctx, s); err != nil {
		return nil, err
	}
	t, err := team.Open(ctx, s.Config)
	if err != nil {
		return nil, err
	}
	return newGroup(team.WholeJobID, t), nil
}
