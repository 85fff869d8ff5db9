package collectives_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
)

func checkStalls(t *testing.T, g *collectives.Group) {
	if g.Size() < 2 {
		return
	}
	checkMissingRankIsNamed(t, g)
	checkArrivalAtTheDeadline(t, g)
	checkNewGroupAtTheDeadline(t, g)
}

// checkMissingRankIsNamed gives only one rank a deadline. It does not depend
// on timing: that rank calls last, when the others are known to be waiting.
func checkMissingRankIsNamed(t *testing.T, g *collectives.Group) {
	sub, late := subgroup(t, g, everyone(g)), g.Size()-1
	impatient := late / 2
	var request *collectives.Request
	if g.Rank() != late && g.Rank() != impatient {
		request = collectives.IAllReduce(t.Context(), sub, []int{1}, collectives.Sum)
		collectives.AwaitEntry(sub)
	}
	require.NoError(t, g.Barrier(t.Context()))
	if g.Rank() == impatient {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		request = collectives.IAllReduce(ctx, sub, []int{1}, collectives.Sum)
	}
	if g.Rank() != late {
		var stall *collectives.StallError
		require.ErrorAs(t, request.Wait(), &stall)
		require.Equal(t, []Rank{late}, stall.Missing)
		require.ErrorIs(t, stall, context.DeadlineExceeded)
		require.ErrorContains(t, stall, team.NameRanks([]Rank{late}))
	}
	require.NoError(t, g.Barrier(t.Context()))

	require.ErrorIs(t, sub.Barrier(context.Background()), collectives.ErrBroken)
	require.ErrorIs(t, collectives.Send(context.Background(), sub, []int{1}, 0), collectives.ErrBroken)
}

// checkArrivalAtTheDeadline sweeps one rank's arrival across the deadline of
// another. A rank that gets no error must have the right sum.
func checkArrivalAtTheDeadline(t *testing.T, g *collectives.Group) {
	const deadline = 2 * time.Millisecond
	for i := range 8 {
		sub := subgroup(t, g, everyone(g))
		buf := slices.Repeat([]int{1}, []int{1, team.MinNative / 8}[i%2])
		ctx, cancel := context.WithCancel(t.Context())
		if g.Rank() == 0 {
			time.AfterFunc(deadline, cancel)
		} else if g.Rank() == g.Size()-1 {
			time.Sleep(deadline * time.Duration(i+2) / 5)
		}
		err := collectives.AllReduce(ctx, sub, buf, collectives.Sum)
		if cancel(); err == nil {
			require.EqualValues(t, g.Size(), buf[len(buf)-1])
		} else {
			require.ErrorAs(t, err, new(*collectives.StallError))
		}
	}
}

// paths are the hosts of three ranks that use shared memory, messages, or both.
var paths = map[string][]int{"shared": {0, 0, 0}, "transport": {0, 1, 2}, "leaders": {0, 0, 1}}

func onEachPath(t *testing.T, body harness.Body) {
	for name, hosts := range paths {
		t.Run(name, func(t *testing.T) { harness.Goroutines(t, hosts, body) })
	}
}

// onEachPathInBubble is for a test whose outcome depends on a timer.
func onEachPathInBubble(t *testing.T, body harness.Body) {
	for name, hosts := range paths {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { harness.InBubble(t, hosts, body) })
		})
	}
}

func TestEndedContextStopsALoopThatNeverWaits(t *testing.T) {
	onEachPath(t, func(t *testing.T, g *collectives.Group) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var err error
		for i := 0; err == nil; i++ {
			if i == 10 && g.Rank() == 1 {
				cancel()
			}
			err = g.Barrier(ctx)
		}
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorIs(t, err, collectives.ErrBroken)
	})
}

// callsThatWait need rank 1.
var callsThatWait = map[string]func(ctx context.Context, g *collectives.Group) error{
	"Barrier":  func(ctx context.Context, g *collectives.Group) error { return g.Barrier(ctx) },
	"NewGroup": func(ctx context.Context, g *collectives.Group) error { return errorOf(g.NewGroup(ctx, everyone(g))) },
	"Recv":     func(ctx context.Context, g *collectives.Group) error { return collectives.Recv(ctx, g, []int{0}, 1) },
	"Send": func(ctx context.Context, g *collectives.Group) error {
		return collectives.Send(ctx, g, make([]int, 1<<16), 1)
	},
}

func TestWaitingForARankThatClosed(t *testing.T) {
	for name, call := range callsThatWait {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onEachPath(t, func(t *testing.T, g *collectives.Group) {
				if g.Rank() != 1 {
					require.Regexp(t, `rank 1.* closed the group`, call(context.Background(), g))
				}
			})
		})
	}
}

func TestRecvAnyEndsWhenEverySenderHasClosed(t *testing.T) {
	t.Parallel()
	harness.Goroutines(t, []int{0, 0, 0}, func(t *testing.T, g *collectives.Group) {
		if g.Rank() == 0 {
			require.ErrorContains(t, errorOf(collectives.RecvAny(context.Background(), g, []int{0})), "every other rank has closed")
		}
	})
}

func TestCloseEndsACollectiveEverywhere(t *testing.T) {
	onEachPathInBubble(t, func(t *testing.T, g *collectives.Group) {
		sub := subgroup(t, g, everyone(g))
		require.NoError(t, g.Barrier(t.Context()))
		switch g.Rank() {
		case 0:
			pending := sub.IBarrier(context.Background())
			require.NoError(t, sub.Close())
			require.ErrorIs(t, pending.Wait(), collectives.ErrClosed)
		case 1:
			require.ErrorContains(t, sub.Barrier(context.Background()), "rank 0 closed the group during a collective")
		}
		require.NoError(t, g.Barrier(t.Context()))
	})
}

func TestDeadlineBehindACollectiveWithoutOne(t *testing.T) {
	onEachPath(t, func(t *testing.T, g *collectives.Group) {
		sub := subgroup(t, g, everyone(g))
		require.NoError(t, g.Barrier(t.Context()))
		if g.Rank() == 0 {
			first := sub.IBarrier(context.Background())
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			defer cancel()
			require.ErrorIs(t, sub.Barrier(ctx), context.DeadlineExceeded)
			require.ErrorIs(t, first.Wait(), collectives.ErrBroken)
		}
		require.NoError(t, g.Barrier(t.Context()))
	})
}

func TestRacingGoroutinesBreakTheGroup(t *testing.T) {
	for _, name := range []string{"Barrier", "NewGroup"} {
		t.Run(name, func(t *testing.T) {
			harness.Goroutines(t, []int{0, 0}, func(t *testing.T, g *collectives.Group) {
				sub := subgroup(t, g, everyone(g))
				require.NoError(t, g.Barrier(t.Context()))
				results := make(chan error)
				for range 2 - g.Rank() {
					go func() {
						if g.Rank() == 0 {
							results <- callsThatWait[name](context.Background(), sub)
						} else {
							results <- callsThatWait["Recv"](context.Background(), sub)
						}
					}()
				}
				for range 2 - g.Rank() {
					err := <-results
					require.ErrorIs(t, err, collectives.ErrBroken)
					require.ErrorContains(t, err, "two goroutines of rank 0 raced")
				}
			})
		})
	}
}

func TestNewGroupThatTimesOutLeavesItsParentUsable(t *testing.T) {
	onEachPathInBubble(t, func(t *testing.T, g *collectives.Group) {
		if g.Rank() == 2 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			var stall *collectives.StallError
			require.ErrorAs(t, errorOf(g.NewGroup(ctx, []Rank{2, 1})), &stall)
			require.Equal(t, []Rank{1}, stall.Missing)
			require.NotErrorIs(t, stall, collectives.ErrBroken)
		}
		require.NoError(t, g.Barrier(t.Context()))
		if g.Rank() == 1 {
			require.Error(t, errorOf(g.NewGroup(context.Background(), []Rank{2, 1})), "the attempt that it missed")
		}
		require.NoError(t, subgroup(t, g, everyone(g)).Barrier(t.Context()))
	})
}

// checkNewGroupAtTheDeadline has rank 1 pass a handshake that rank 0 has just
// given up, if the transport is slow enough to tell it.
func checkNewGroupAtTheDeadline(t *testing.T, g *collectives.Group) {
	if g.Rank() > 1 {
		return
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if g.Rank() == 0 {
		time.AfterFunc(30*time.Millisecond, cancel)
	} else {
		time.Sleep(32 * time.Millisecond)
	}
	// Any outcome is right, except a wait that never ends.
	if sub, err := g.NewGroup(ctx, []Rank{0, 1}); err == nil {
		_ = sub.Barrier(ctx)
		require.NoError(t, sub.Close())
	}
}

func TestNewGroupEndsWithItsParent(t *testing.T) {
	for says, end := range map[string]func(*collectives.Group){
		"context canceled": func(parent *collectives.Group) {
			ctx, cancel := context.WithCancel(context.Background())
			cancel()
			_ = parent.Barrier(ctx)
		},
		"rank 1 closed the group": func(parent *collectives.Group) { _ = parent.Close() },
	} {
		harness.Goroutines(t, []int{0, 0}, func(t *testing.T, g *collectives.Group) {
			parent := subgroup(t, g, everyone(g))
			require.NoError(t, g.Barrier(t.Context()))
			if g.Rank() == 0 {
				require.ErrorContains(t, errorOf(parent.NewGroup(context.Background(), everyone(g))), says)
			} else {
				end(parent)
			}
			require.NoError(t, g.Barrier(t.Context()))
		})
	}
}

func TestPanicInAReductionBreaksTheGroup(t *testing.T) {
	onEachPath(t, func(t *testing.T, g *collectives.Group) {
		reduce := func() error {
			return collectives.AllReduceFunc(t.Context(), g, make([]int, 50_000), func(a, _ int) int {
				if g.Rank() == 2 {
					panic("boom")
				}
				return a
			})
		}
		if g.Rank() == 2 {
			require.PanicsWithValue(t, "boom", func() { _ = reduce() })
			return
		}
		require.ErrorContains(t, errors.Join(reduce(), g.Barrier(t.Context())), "panicked on rank 2")
	})
}

// logLines passes on what a logger writes.
type logLines chan string

func (l logLines) Write(p []byte) (int, error) {
	select {
	case l <- string(p):
	default:
	}
	return len(p), nil
}

func (l logLines) logger() collectives.Option {
	return collectives.WithLogger(slog.New(slog.NewTextHandler(l, nil)))
}

func TestLongWaitIsLoggedAndGoesOn(t *testing.T) {
	for name, hosts := range paths {
		t.Run(name, func(t *testing.T) {
			lines := make(logLines, 100)
			harness.Goroutines(t, hosts, func(t *testing.T, g *collectives.Group) {
				// Rank 2 comes only when both of the others have named it.
				for logged := map[bool]bool{}; g.Rank() == 2 && len(logged) < 2; {
					if line := <-lines; strings.Contains(line, `waiting for rank 2"`) && strings.Contains(line, "call=Barrier") {
						logged[strings.Contains(line, "rank=0")] = true
					}
				}
				require.NoError(t, g.Barrier(context.Background()))
			}, collectives.WithStallWarning(20*time.Millisecond), lines.logger())
		})
	}
}

func TestLongWaitForAMessageIsLogged(t *testing.T) {
	lines := make(logLines, 100)
	harness.Goroutines(t, []int{0, 0}, func(t *testing.T, g *collectives.Group) {
		if g.Rank() == 0 {
			require.NoError(t, collectives.Recv(context.Background(), g, []int{}, 1))
			return
		}
		for line := ""; !strings.Contains(line, `waiting for rank 1" rank=0 call=Recv`); {
			line = <-lines
		}
		require.NoError(t, collectives.Send(t.Context(), g, []int{}, 0))
	}, collectives.WithStallWarning(20*time.Millisecond), lines.logger())
}

func TestNewGroupSucceedsWhenAllRetryAfterOneGaveUp(t *testing.T) {
	onEachPathInBubble(t, func(t *testing.T, g *collectives.Group) {
		for i := 0; i < 2 && g.Rank() == 2; i++ {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			require.ErrorIs(t, errorOf(g.NewGroup(ctx, everyone(g))), context.DeadlineExceeded)
			cancel()
		}
		require.NoError(t, g.Barrier(t.Context()))
		for range 2 {
			require.NoError(t, subgroup(t, g, everyone(g)).Barrier(t.Context()))
		}
	})
}

func TestNewGroupSucceedsOnAllThoughAFastMemberBreaksIt(t *testing.T) {
	harness.Goroutines(t, []int{0, 0, 1, 2, 2, 2, 3}, func(t *testing.T, g *collectives.Group) {
		for round := range Rank(100) {
			parent := subgroup(t, g, everyone(g))
			sub, err := parent.Dup(t.Context())
			require.NoError(t, err)
			if g.Rank() == round%g.Size() {
				collectives.Break(sub)
				collectives.Break(parent)
			}
			require.NoError(t, errors.Join(g.Barrier(t.Context()), sub.Close(), parent.Close()))
		}
	})
}
