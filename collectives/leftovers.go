package collectives

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives/internal/callsite"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// unwaited counts a group's requests on which neither Wait nor Done has been called.
type unwaited struct {
	count atomic.Int64
	sent  sentAtOnce

	mu     sync.Mutex
	stacks map[*atomic.Bool]*[16]uintptr // in strict mode, where each was started
}

// noteStarted sets a flag of the request's, which noteObserved clears.
func (g *Group) noteStarted(unobserved *atomic.Bool) {
	u := &g.unwaited
	unobserved.Store(true)
	if u.count.Add(1); g.job.Strict {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.stacks == nil {
			u.stacks = map[*atomic.Bool]*[16]uintptr{}
		}
		u.stacks[unobserved] = new([16]uintptr)
		callsite.Capture(u.stacks[unobserved][:])
	}
}

// noteObserved reports whether this is the first time.
func (g *Group) noteObserved(unobserved *atomic.Bool) (first bool) {
	if !unobserved.Swap(false) {
		return false
	}
	u := &g.unwaited
	if u.count.Add(-1); g.job.Strict {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.stacks, unobserved)
	}
	return true
}

// sentAtOnce is the call behind every ISend of a group that needed no state of its own.
// It cannot tell a second Wait from a first, so it may count too few.
type sentAtOnce struct{ unwaited atomic.Int64 }

func (s *sentAtOnce) wait(uint64) error {
	s.unwaited.Add(-1)
	return nil
}

func (s *sentAtOnce) done(uint64) <-chan struct{} {
	s.unwaited.Add(-1)
	return progress.Closed
}

func (*sentAtOnce) watch(uint64) (watched, *Group) { return nil, nil }

// leftovers returns the suspected mistakes that Close finds. After a group has broken,
// a program has good reason to leave messages and requests behind.
func (g *Group) leftovers() (found []error) {
	requests := g.unwaited.count.Load() + max(g.unwaited.sent.unwaited.Load(), 0)
	if c := g.last; c != nil && c.unobserved.Load() && (!c.finished.Load() || c.err != nil) {
		found = append(found, fmt.Errorf("%v was started, but never joined by all ranks, nor waited for%s", c, g.startedAt(&c.unobserved)))
		requests--
	}
	if g.team.Context.Err() != nil {
		return found
	}
	if requests > 0 {
		found = append(found, fmt.Errorf("a request was never waited for%s%s", g.startedAt(nil), inAll(int(requests))))
	}
	if m, count := g.team.Context.Unclaimed(); count > 0 {
		found = append(found, fmt.Errorf("a message of %d %s from rank %d%s was never received%s",
			m.Count, m.Type, g.fromJob(m.From), withTag(int(m.Tag)), inAll(count)))
	}
	return found
}

// startedAt says, if it is known, where a request was started, or with nil any.
func (g *Group) startedAt(request *atomic.Bool) string {
	u := &g.unwaited
	u.mu.Lock()
	defer u.mu.Unlock()
	for r, stack := range u.stacks {
		if site := callsite.Find(stack[:]); request == nil || r == request {
			delete(u.stacks, r)
			return fmt.Sprintf(": %s at %s", site.Call, site.Line)
		}
	}
	return ""
}

func inAll(count int) string {
	if count == 1 {
		return ""
	}
	return fmt.Sprintf(" (%d in all)", count)
}

// complain logs suspected mistakes, or in strict mode returns them.
func (g *Group) complain(mistakes []error) error {
	for i, m := range mistakes {
		if mistakes[i] = g.withLegend(m); !g.job.Strict {
			g.job.Log().Warn(fmt.Sprint("tutti: at Close, ", mistakes[i]), "rank", g.Rank(), "job_rank", g.job.Net.Rank())
		}
	}
	if !g.job.Strict {
		return nil
	}
	return errors.Join(mistakes...)
}
