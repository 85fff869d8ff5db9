package collectives_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

type rankMain = func(ctx context.Context, g *collectives.Group) error

// byRank runs one function on each rank, and the last on the rest.
func byRank(programs ...rankMain) rankMain {
	return func(ctx context.Context, g *collectives.Group) error {
		return programs[min(int(g.Rank()), len(programs)-1)](ctx, g)
	}
}

func receiveFrom(from Rank) rankMain {
	return func(ctx context.Context, g *collectives.Group) error { return collectives.Recv(ctx, g, []int{0}, from) }
}

func inBarrier(ctx context.Context, g *collectives.Group) error { return g.Barrier(ctx) }
func nothing(context.Context, *collectives.Group) error         { return nil }

// A mistake is a row of the table in docs/errors.md.
type mistake struct {
	name  string
	ranks int
	run   rankMain
	says  []string // the first is in the table too
}

var deadlocks = []mistake{
	{"Receives that wait in a cycle", 3, func(ctx context.Context, g *collectives.Group) error {
		return collectives.Recv(ctx, g, []int{0}, g.Rank().Shift(1, g.Size()))
	}, []string{"waits in Recv from job rank 1", "job rank 2 on ", "Recv from job rank 0 in the job's group at collectives/mistakes_test.go:"}},

	{"Two large sends that face each other", 2, func(ctx context.Context, g *collectives.Group) error {
		return collectives.Send(ctx, g, make([]int, 100_000), 1-g.Rank())
	}, []string{"waits in Send to job rank 1", "waits in Send to job rank 0"}},

	{"A receive with the wrong tag", 2, byRank(func(ctx context.Context, g *collectives.Group) error {
		return collectives.Send(ctx, g.Tag(1), make([]int, 100_000), 1)
	}, func(ctx context.Context, g *collectives.Group) error { return receiveFrom(0)(ctx, g.Tag(2)) }),
		[]string{"Recv from job rank 0 with tag 2", "Send to job rank 1 with tag 1"}},

	{"A receive from any rank, when none will send", 3, byRank(func(ctx context.Context, g *collectives.Group) error {
		return errorOf(collectives.RecvAny(ctx, g, []int{0}))
	}, inBarrier), []string{"waits in RecvAny from any rank", "job rank 1 on ", " wait in Barrier"}},

	{"A receive from the rank itself", 1, receiveFrom(0), []string{"waits in Recv from job rank 0"}},

	{"A collective against a message", 2, byRank(inBarrier, receiveFrom(0)), []string{"waits in Barrier in the job's group", "waits in Recv"}},

	{"Collectives of two groups in different orders", 2, func(ctx context.Context, g *collectives.Group) error {
		dup, err := g.Dup(ctx)
		if err != nil {
			return err
		}
		return collectives.AllReduce(ctx, []*collectives.Group{g, dup}[g.Rank()], []int{1}, collectives.Sum)
	}, []string{"waits in AllReduce in the group of job ranks [0 1] (made at", "waits in AllReduce in the job's group"}},

	{"`NewGroup` with different sets of ranks", 3, func(ctx context.Context, g *collectives.Group) error {
		return errorOf(g.NewGroup(ctx, []Rank{g.Rank(), g.Rank().Shift(1, g.Size())}))
	}, []string{"waits in NewGroup in the group of job ranks [0 2]", "job ranks [1 2]"}},

	{"Waiting for requests too early", 3, byRank(func(ctx context.Context, g *collectives.Group) error {
		return g.IBarrier(ctx).Wait()
	}, func(ctx context.Context, g *collectives.Group) error {
		r := collectives.IRecv(ctx, g, []int{0}, 2)
		<-r.Done()
		return r.Wait()
	}, func(ctx context.Context, g *collectives.Group) error {
		first, second := collectives.IRecv(ctx, g, []int{0}, 0), collectives.IRecv(ctx, g, []int{0}, 1)
		defer collectives.WaitAll(first, second) //nolint:errcheck // the same again
		return errorOf(collectives.WaitAny(first, second))
	}), []string{"waits in Done, for Recv from job rank 2", "Wait, for Barrier", "WaitAny, for Recv from job rank 0", "WaitAny, for Recv from job rank 1"}},
}

var onlyInStrictMode = []mistake{
	{"Two small sends that face each other", 2, func(ctx context.Context, g *collectives.Group) error {
		return collectives.Send(ctx, g, []int{}, 1-g.Rank())
	}, []string{"waits in Send to job rank 1"}},

	{"A buffer changed while its send is pending", 2, byRank(func(ctx context.Context, g *collectives.Group) error {
		buf := []int{1}
		sending := collectives.ISend(ctx, g, buf, 1)
		buf[0]++
		return cmp.Or(g.Barrier(ctx), sending.Wait())
	}, func(ctx context.Context, g *collectives.Group) error {
		return cmp.Or(g.Barrier(ctx), receiveFrom(0)(ctx, g))
	}),
		[]string{"the buffer was changed while its send was pending"}},
}

var foundAtClose = []mistake{
	{"A message that is never received", 2, func(ctx context.Context, g *collectives.Group) error {
		if g.Rank() == 0 {
			collectives.ISend(ctx, g.Tag(4), []int{1, 2}, 1).Done()
		}
		if err := g.Barrier(ctx); err != nil || g.Rank() == 1 {
			return err
		}
		_ = receiveFrom(1)(ctx, g) // until it has closed
		return nil
	}, []string{"a message of 2 int from rank 0 with tag 4 was never received"}},

	{"A request that is never waited for", 2, byRank(func(ctx context.Context, g *collectives.Group) error {
		collectives.ISend(ctx, g, []int{1}, 1)
		return g.Barrier(ctx)
	}, func(ctx context.Context, g *collectives.Group) error {
		return cmp.Or(receiveFrom(0)(ctx, g), g.Barrier(ctx))
	}),
		[]string{"a request was never waited for"}},

	{"A collective that is never joined", 2, byRank(func(ctx context.Context, g *collectives.Group) error {
		g.IBarrier(ctx)
		return nil
	}, nothing), []string{"IBarrier was started, but never joined by all ranks"}},
}

var refused = []mistake{
	{"A buffer that a pending call uses", 1, func(ctx context.Context, g *collectives.Group) error {
		ctx, cancel := context.WithCancel(ctx)
		buf := []int{0, 0}
		pending := collectives.IRecv(ctx, g, buf[1:], 0)
		defer pending.Done()
		defer cancel()
		return collectives.Recv(ctx, g, buf, 0)
	}, []string{"a pending call still uses the buffer"}},

	{"A message of another type or length", 2, byRank(func(ctx context.Context, g *collectives.Group) error {
		return collectives.Send(ctx, g, []int32{1, 2}, 1)
	}, receiveFrom(0)), []string{"rank 0 sent 2 int32, but rank 1 expects 1 int"}},

	{"Collectives that differ", 2, byRank(inBarrier, func(ctx context.Context, g *collectives.Group) error {
		return collectives.Broadcast(ctx, g, []int{1}, 0)
	}), []string{"rank 0 called Barrier; rank 1 called Broadcast"}},

	{"A peer that does not exist", 1, receiveFrom(1), []string{"peer 1 is out of range for a group of 1"}},

	{"A rank that returns early", 2, byRank(inBarrier, nothing), []string{"rank 1 closed the group"}},
}

// A transcript has a job's errors and its log.
type transcript struct {
	mu      sync.Mutex
	text    strings.Builder
	onWrite func(line string)
}

func (tr *transcript) Write(p []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.onWrite != nil {
		tr.onWrite(string(p))
	}
	return tr.text.Write(p)
}

func (tr *transcript) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.String()
}

func (tr *transcript) logger() collectives.Option {
	return collectives.WithLogger(slog.New(slog.NewTextHandler(tr, nil)))
}

// commit runs a mistake until its ranks end, or a deadlock is logged.
func (m mistake) commit(t *testing.T, hosts []int, strict bool) (errs []error, log string) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tr := &transcript{onWrite: func(line string) {
		if strings.Contains(line, "deadlock") {
			cancel()
		}
	}}
	opts := []collectives.Option{tr.logger()}
	if strict {
		opts = append(opts, collectives.WithStrict())
	}
	errs = make([]error, m.ranks)
	harness.Goroutines(t, hosts[:m.ranks], func(_ *testing.T, g *collectives.Group) {
		errs[g.Rank()] = cmp.Or(m.run(ctx, g), g.Close())
	}, opts...)
	return errs, tr.String()
}

// atOnce runs subtests that mostly sleep, more of them than t.Parallel would.
func atOnce(t *testing.T, mistakes []mistake, test func(t *testing.T, m mistake, hosts []int)) {
	table, err := os.ReadFile("../docs/errors.md")
	require.NoError(t, err)
	var all sync.WaitGroup
	for _, m := range mistakes {
		_, row, _ := strings.Cut(string(table), "| "+m.name+" |")
		row, _, _ = strings.Cut(row, "\n")
		assert.Contains(t, row, m.says[0], "the manual's row for %q", m.name)
		for _, hosts := range [][]int{{0, 0, 0}, {0, 1, 1}} {
			all.Go(func() { t.Run(fmt.Sprint(m.name, hosts), func(t *testing.T) { test(t, m, hosts) }) })
		}
	}
	all.Wait()
}

func (m mistake) isIn(t *testing.T, text string) {
	t.Helper()
	for _, part := range m.says {
		assert.Contains(t, text, part)
	}
}

func TestDeadlockIsLoggedOnce(t *testing.T) {
	t.Parallel()
	atOnce(t, deadlocks, func(t *testing.T, m mistake, hosts []int) {
		errs, log := m.commit(t, hosts, false)
		assert.Equal(t, 1, strings.Count(log, "deadlock"), log)
		m.isIn(t, log)
		for _, err := range errs {
			assert.NotErrorIs(t, err, collectives.ErrDeadlock)
		}
	})
}

func TestDeadlockIsAnErrorInStrictMode(t *testing.T) {
	t.Parallel()
	atOnce(t, append(onlyInStrictMode[:1:1], deadlocks...), func(t *testing.T, m mistake, hosts []int) {
		errs, log := m.commit(t, hosts, true)
		assert.Empty(t, log)
		for _, err := range errs {
			require.ErrorIs(t, err, collectives.ErrDeadlock)
			m.isIn(t, err.Error())
		}
	})
}

func TestOtherMistakes(t *testing.T) {
	// Each says whether it is an error, and whether a warning, by default.
	for _, c := range []struct {
		mistakes     []mistake
		fails, warns bool
	}{{onlyInStrictMode[1:], false, false}, {foundAtClose, false, true}, {refused, true, false}} {
		atOnce(t, c.mistakes, func(t *testing.T, m mistake, hosts []int) {
			errs, _ := m.commit(t, hosts, true)
			m.isIn(t, fmt.Sprint(errs))
			errs, log := m.commit(t, hosts, false)
			assert.Equal(t, c.fails, strings.Contains(fmt.Sprint(errs), m.says[0]), errs)
			assert.Equal(t, c.warns, strings.Contains(log, m.says[0]), log)
		})
	}
}

func TestStrictModeEndsAJobOfProcesses(t *testing.T) {
	for _, m := range []mistake{deadlocks[len(deadlocks)-1], foundAtClose[1]} {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			onEachLauncher(t, m.ranks, func(t *testing.T, l testjob.Launcher) {
				result := runMain(t, l, m.run, "TUTTI_STRICT=1")
				assert.Equal(t, 1, result.Status)
				m.isIn(t, result.Stderr)
				assert.Contains(t, result.Stderr, " at collectives/mistakes_test.go:")
			})
		})
	}
}
