package collectives_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
)

// stallOf has the caller give up on a Barrier, once all but the late ranks are in it and every
// rank has got ready. A late rank returns nil.
func stallOf(t *testing.T, sub *collectives.Group, caller Rank, late []Rank, ready *sync.WaitGroup) (stall *collectives.StallError) {
	var request *collectives.Request
	isLate := slices.Contains(late, sub.Rank())
	if !isLate && sub.Rank() != caller {
		request = sub.IBarrier(context.Background())
		collectives.AwaitEntry(sub)
	}
	if ready.Done(); isLate {
		return nil
	}
	if sub.Rank() == caller {
		ready.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		request = sub.IBarrier(ctx)
	}
	require.ErrorAs(t, request.Wait(), &stall)
	require.ErrorIs(t, stall, context.Canceled)
	return stall
}

func waitGroupOf(count int) *sync.WaitGroup {
	wg := new(sync.WaitGroup)
	wg.Add(count)
	return wg
}

func TestRollCallGoesThroughATree(t *testing.T) {
	for _, ranks := range some(200, 200, 1200) {
		t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const caller, closed = 20, 21 // the head of its first branch
				late := []Rank{3, 5, 6, 7, 19, closed, 23, Rank(ranks - 1)}
				sent, ready, began := make([]atomic.Int64, ranks), waitGroupOf(ranks), time.Now()
				harness.InBubble(t, hostsOf(ranks, 1), func(t *testing.T, g *collectives.Group) {
					sub := subgroup(t, g, everyone(g))
					if g.Rank() == closed {
						require.NoError(t, sub.Close())
					}
					before := sent[g.Rank()].Load()
					if stall := stallOf(t, sub, caller, late, ready); stall != nil {
						require.Equal(t, late, stall.Missing)
						require.Regexp(t, `(; rank [3567] is job rank . on host., and it[^;]+){4}$`, stall)
					}
					require.NoError(t, g.Barrier(t.Context()))
					// A question and a report to 32 heads, and to the branch of the one that closed, and two barriers.
					require.LessOrEqual(t, sent[g.Rank()].Load()-before, int64(2*(32+ranks/32)+2*12))
				}, counting(sent))
				require.Less(t, time.Since(began), 150*time.Millisecond, "the caller's stagger: any other timer is a lost wake-up")
			})
		})
	}
}

// A stoppableNet holds back a rank's frames, as if its process were stopped.
type stoppableNet struct {
	transport.Transport
	mu      sync.Mutex
	stopped bool
	spared  int // frames for rank 0 that it sends before it stops
	held    []func()
}

func (n *stoppableNet) Send(to Rank, head, body []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.stopped && n.spared == 0 {
		head, body = slices.Clone(head), slices.Clone(body)
		n.held = append(n.held, func() { n.Transport.Send(to, head, body) })
		return
	}
	if n.stopped && to == 0 && len(body) > 0 {
		n.spared--
	}
	n.Transport.Send(to, head, body)
}

func (n *stoppableNet) stopAfter(frames int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopped, n.spared = true, frames
}

func (n *stoppableNet) resume() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, send := range n.held {
		send()
	}
	n.stopped, n.held = false, nil
}

func stoppable(nets []stoppableNet) collectives.Option {
	return func(s *setup.Settings) {
		n := &nets[s.Net.Rank()]
		n.Transport, s.Net = s.Net, n
	}
}

func TestRollCallGetsPastStoppedRanks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ranks = 97                                                         // in branches of 3, whose heads are 1, 4, 7...
		stopsAfter := map[Rank]int{1: 0, 2: 0, 8: 0, 10: 1, 14: 0, 16: 2, 19: 1} // 10 and 19 have answered for themselves, 16 for its branch too
		const closes = 13                                                        // while it waits for 14
		const askedTwice = 15                                                    // by 13, and by the caller once a call of its own has failed
		late, failed := []Rank{1, 2, 3, 8, 10, 11, closes, 14, askedTwice, 16}, waitGroupOf(1)
		nets, ready, stalled := make([]stoppableNet, ranks), waitGroupOf(ranks), waitGroupOf(ranks)
		harness.InBubble(t, hostsOf(ranks, 1), func(t *testing.T, g *collectives.Group) {
			sub := subgroup(t, g, everyone(g))
			if frames, stops := stopsAfter[g.Rank()]; stops {
				nets[g.Rank()].stopAfter(frames)
			}
			func() {
				defer stalled.Done()
				if stall := stallOf(t, sub, 0, late, ready); stall != nil {
					require.Equal(t, late, stall.Missing)
					require.ErrorContains(t, stall, "on host8, and it does not answer")
				} else if g.Rank() == askedTwice {
					defer failed.Done()
					require.ErrorIs(t, collectives.Recv(t.Context(), sub, []int{0}, 0), collectives.ErrBroken)
					require.ErrorIs(t, sub.Barrier(t.Context()), collectives.ErrBroken)
				} else if g.Rank() == closes {
					failed.Wait()
					require.NoError(t, sub.Close())
				}
			}()
			stalled.Wait()
			nets[g.Rank()].resume()
			require.NoError(t, g.Barrier(t.Context()))
		}, stoppable(nets))
	})
}

func TestManyCallersNameTheSameRanks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ranks = 100
		late, ready := []Rank{5, 6, 7, 8, 9, 70}, waitGroupOf(ranks)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { ready.Wait(); cancel() }()
		harness.InBubble(t, hostsOf(ranks, 8), func(t *testing.T, g *collectives.Group) {
			sub := subgroup(t, g, everyone(g))
			if slices.Contains(late, g.Rank()) {
				ready.Done()
			} else {
				request := sub.IBarrier(ctx)
				collectives.AwaitEntry(sub)
				ready.Done()
				var stall *collectives.StallError
				require.ErrorAs(t, request.Wait(), &stall)
				require.NoError(t, sub.Close())
				require.Equal(t, late, stall.Missing, "and none that closed because of the stall")
			}
			require.NoError(t, g.Barrier(t.Context()))
		})
	})
}

// Rank 2 closes on rank 0's report. Rank 1, which calls the roll too, hears of that before the report.
func TestRankThatLeftForAnotherReportIsNotNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const late, lag = 3, 100 * time.Millisecond
		lags := map[Rank]map[Rank]time.Duration{0: {1: lag}, 1: {0: time.Millisecond, 2: lag * 3 / 2}} // so neither is asked first
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		harness.InBubble(t, hostsOf(4, 1), func(t *testing.T, g *collectives.Group) {
			if sub := subgroup(t, g, everyone(g)); g.Rank() != late {
				var stall *collectives.StallError
				require.ErrorAs(t, sub.Barrier([]context.Context{ctx, ctx, t.Context()}[g.Rank()]), &stall)
				require.NoError(t, sub.Close())
				require.Equal(t, []Rank{late}, stall.Missing)
			}
			require.NoError(t, g.Barrier(t.Context()))
		}, lagging(lags))
	})
}

// With silent ranks, one that has left and several callers, each of a caller's waits runs out.
func TestRanksAwaitTheSlowestRollCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ranks, closes = 97, 40
		late := []Rank{closes, 60, 61, 62}
		nets, ready, stalled := make([]stoppableNet, ranks), waitGroupOf(ranks-1), waitGroupOf(ranks)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		began := time.Now()
		harness.InBubble(t, hostsOf(ranks, 1), func(t *testing.T, g *collectives.Group) {
			sub := subgroup(t, g, everyone(g))
			func() {
				defer stalled.Done()
				switch {
				case g.Rank() == closes:
					defer cancel()
					ready.Wait()
					require.NoError(t, sub.Close())
				case slices.Contains(late, g.Rank()):
					nets[g.Rank()].stopAfter(0)
					ready.Done()
				default:
					request := sub.IBarrier(ctx)
					collectives.AwaitEntry(sub)
					ready.Done()
					var stall *collectives.StallError
					require.ErrorAs(t, request.Wait(), &stall)
					require.Equal(t, late, stall.Missing)
					require.Less(t, time.Since(began), 3*time.Second)
				}
			}()
			stalled.Wait()
			nets[g.Rank()].resume()
			require.NoError(t, g.Barrier(t.Context()))
		}, stoppable(nets))
	})
}

// The silent rank holds up the report, so the group breaks well before that comes.
func TestOnlyACallThatWasStartedInTimeAwaitsTheReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const caller, started, late, silent = 0, 1, 2, 3
		nets, ready, stalled := make([]stoppableNet, 4), waitGroupOf(4), waitGroupOf(4)
		harness.InBubble(t, hostsOf(4, 1), func(t *testing.T, g *collectives.Group) {
			sub := subgroup(t, g, everyone(g))
			awaitBreak := func() {
				ready.Done()
				require.ErrorIs(t, collectives.Recv(t.Context(), sub, []int{0}, caller), collectives.ErrBroken)
			}
			func() {
				defer stalled.Done()
				switch g.Rank() {
				case caller:
					require.Equal(t, []Rank{late, silent}, stallOf(t, sub, caller, nil, ready).Missing)
				case started:
					release := collectives.HoldQueue(sub)
					request := sub.IBarrier(t.Context())
					awaitBreak()
					release()
					var stall *collectives.StallError
					require.ErrorAs(t, request.Wait(), &stall)
					require.Equal(t, []Rank{late, silent}, stall.Missing)
				case late:
					awaitBreak()
					began := time.Now()
					require.ErrorIs(t, sub.Barrier(t.Context()), collectives.ErrBroken)
					require.Zero(t, time.Since(began))
				case silent:
					nets[silent].stopAfter(0)
					ready.Done()
				}
			}()
			stalled.Wait()
			nets[g.Rank()].resume()
			require.NoError(t, g.Barrier(t.Context()))
		}, stoppable(nets))
	})
}

// Otherwise one silent rank would have all others call the roll, each for its own warning.
func TestRankThatWasAskedAwaitsTheWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lines, nets, sent := make(logLines, 100), make([]stoppableNet, 3), make([]atomic.Int64, 3)
		entered, logged := waitGroupOf(2), waitGroupOf(1)
		harness.InBubble(t, []int{0, 0, 1}, func(t *testing.T, g *collectives.Group) {
			sub := subgroup(t, g, everyone(g))
			switch g.Rank() {
			case 0:
				entered.Wait()
				require.NoError(t, sub.Barrier(t.Context()))
			case 1:
				before, done := sent[1].Load(), make(chan error, 1)
				go func() { done <- sub.Barrier(t.Context()) }()
				collectives.AwaitEntry(sub)
				entered.Done()
				for line := ""; !strings.Contains(line, `waiting for rank 2" rank=1`) && len(done) == 0; {
					select {
					case line = <-lines:
					case err := <-done: // at the job's deadline
						done <- err
					}
				}
				questions := sent[1].Load() - before
				logged.Done()
				require.NoError(t, <-done)
				require.Zero(t, questions)
			case 2:
				nets[2].stopAfter(0)
				entered.Done()
				logged.Wait()
				nets[2].resume()
				require.NoError(t, sub.Barrier(t.Context()))
			}
		}, lines.logger(), stoppable(nets), func(s *setup.Settings) {
			s.Net, s.WarnAfter = countingNet{s.Net, sent}, []time.Duration{10 * time.Millisecond, 600 * time.Millisecond, 0}[s.Net.Rank()]
		})
	})
}
