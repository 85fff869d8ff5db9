// Package harness runs a test's body on the ranks of a job. Package grouptest
// is its public face; the library's own tests also choose hosts and settings.
package harness

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/inproc"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// A Body is one rank's part in a test.
type Body = func(t *testing.T, g *collectives.Group)

// Processes runs body in the ranks that l starts, with env added.
func Processes(t *testing.T, l testjob.Launcher, body Body, env ...string) {
	t.Helper()
	Opening(t, l, body, nil, env...)
}

// Opening is Processes with options for Open.
func Opening(t *testing.T, l testjob.Launcher, body Body, opts []collectives.Option, env ...string) {
	t.Helper()
	testjob.InRanks(t, l, func(t *testing.T) {
		g, err := collectives.Open(t.Context(), opts...)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if t.Failed() {
				return // the job is ending, and Close might wait for it
			}
			if err := g.Close(); err != nil {
				t.Error(err)
			}
		})
		body(t, g)
	}, env...)
}

// Goroutines runs body in one goroutine for each entry of hosts, which says
// where that rank pretends to run.
func Goroutines(t *testing.T, hosts []int, body Body, opts ...collectives.Option) {
	t.Helper()
	runJob(t, hosts, opts, func(g *collectives.Group, stop func()) {
		if !t.Run(fmt.Sprint("rank", g.Rank()), func(t *testing.T) { body(watched(t, stop), g) }) {
			stop()
		}
	})
}

// InBubble is Goroutines within synctest.Test, whose clock moves only when every rank is
// blocked. So no timer runs out because the machine is busy. Waits sleep at once, since
// polling would stop that clock, and the ranks share t, since a bubble has no subtests.
// No rank may call WaitAny, whose signal is shared with the tests outside.
func InBubble(t *testing.T, hosts []int, body Body, opts ...collectives.Option) {
	t.Helper()
	withoutNaps := func(s *setup.Settings) { s.Policy, s.NoSearch = new(progress.Policy), true }
	// A failure leaves the job to its deadline, which costs no real time. Stopping it at once would wait on
	// a mutex for a call that waits for a timer, and so stop the clock.
	runJob(t, hosts, append([]collectives.Option{withoutNaps}, opts...), func(g *collectives.Group, _ func()) {
		var running sync.WaitGroup
		var returned bool
		running.Go(func() { // which t.FailNow ends
			body(t, g)
			returned = true
		})
		if running.Wait(); !returned {
			t.Errorf("rank %d failed", g.Rank())
		}
	})
}

// runJob opens each rank's group and calls run with it.
func runJob(t *testing.T, hosts []int, opts []collectives.Option, run func(g *collectives.Group, stop func())) {
	t.Helper()
	if testjob.IsRank() {
		return // this process is here for another job of the same test
	}
	if len(hosts) == 0 {
		t.Fatal("a job needs at least 1 rank")
	}
	timeout, err := testjob.Timeout()
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithTimeout(t.Context(), timeout)
	defer stop()

	nets, memory := inproc.NewJob(len(hosts)), new(shm.Heap)
	var ranks sync.WaitGroup
	for rank, host := range hosts {
		place := func(s *setup.Settings) {
			s.Host, s.Net, s.Transport = fmt.Sprint("host", host), nets[rank], setup.InProcess
			s.Connect = func(context.Context, *setup.Settings) error { return nil }
			s.Policy, s.OwnsProcess = progress.Goroutines, false
			if s.Memory != nil {
				s.Memory = memory
			}
		}
		ranks.Go(func() {
			g, err := collectives.Open(ctx, append([]collectives.Option{place}, opts...)...)
			if err != nil {
				t.Errorf("rank %d: %v", rank, err)
				stop()
				return
			}
			// Closing ends whatever the rank waits for, under any context.
			context.AfterFunc(ctx, func() { _ = g.Close() })
			run(g, stop)
			if err := g.Close(); err != nil {
				t.Errorf("rank %d: %v", rank, err)
			}
		})
	}
	ranks.Wait()
	if ctx.Err() == context.DeadlineExceeded {
		t.Errorf("the job was stopped at its deadline of %v", timeout)
	}
}

// watched calls stop if t fails: after t.Error a body goes on, perhaps to wait
// for ranks that never come.
func watched(t *testing.T, stop func()) *testing.T {
	var watcher sync.WaitGroup
	t.Cleanup(watcher.Wait) // t may not be asked once it has ended
	watcher.Go(func() {
		for !t.Failed() {
			select {
			case <-t.Context().Done():
				return
			case <-time.After(200 * time.Millisecond):
			}
		}
		stop()
	})
	return t
}
