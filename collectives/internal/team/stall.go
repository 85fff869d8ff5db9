package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// A Stall is what breaks a team when a rank gives up on a call. Who was
// missing is known a little later.
type Stall struct {
	Cause error // the context's error on the rank that gave up

	by      Rank
	began   time.Time
	entered uint64      // this rank's calls until then; later ones only fail
	asked   atomic.Bool // another rank calls the roll
	report  atomic.Pointer[Report]
}

// Report is empty while it is not known who was missing.
func (s *Stall) Report() *Report { return cmp.Or(s.report.Load(), new(Report)) }

func (s *Stall) reported() bool { return s.report.Load() != nil }

func (s *Stall) Error() string {
	if r := s.Report(); len(r.Missing) > 0 {
		return fmt.Sprintf("%s did not arrive before rank %d gave up: %v", r.Who(), s.by, s.Cause)
	}
	return fmt.Sprintf("rank %d gave up waiting: %v", s.by, s.Cause)
}

func (s *Stall) Unwrap() error { return s.Cause }

// stall breaks the team on this rank. It returns nil if something other than
// a stall has broken it before.
func (t *Team) stall(by int, cause error) (s *Stall) {
	t.Context.Break(&Stall{Cause: cause, by: t.labels[by], began: time.Now(), entered: t.Entered()})
	errors.As(t.Context.Err(), &s)
	return s
}

// setReport lets the first stand.
func (t *Team) setReport(s *Stall, r *Report) {
	s.report.CompareAndSwap(nil, r)
	t.Context.Changed.Notify()
}

// fail breaks the team for every member, for the reason that ended one of its
// waits. It returns the error to report, once the call's buffers are free.
func (t *Team) fail(reason error) (report error) {
	if left, ok := errors.AsType[*match.LeftError](reason); ok {
		t.await(t.leftGrace(), func() bool { return t.waiter.Err() != nil })
		reason = cmp.Or(t.waiter.Err(), fmt.Errorf("rank %d closed the group while others were waiting for it", t.labels[t.placeOf(left.Rank)]))
	}
	if ended := t.waiter.CallContext().Err(); t.Context.Err() == nil && ended != nil && errors.Is(reason, ended) {
		report = t.GiveUp(ended)
	} else {
		t.Context.BreakEverywhere(reason)
		report = t.awaitReport()
	}
	t.all.Abandon(report)
	if t.leadsAcrossHosts() {
		t.leaders.Abandon(report)
	}
	return report
}

// failAtEntry ends a call that finds the team broken before it has waited for anything. If it
// was entered in time, the rank has answered that it is present, and so is owed the report.
func (t *Team) failAtEntry() error {
	if s, ok := errors.AsType[*Stall](t.Context.Err()); ok && s.entered == t.Entered() {
		return t.awaitReport()
	}
	return t.Context.Err()
}

// leftGrace lets the news of why a rank left overtake the news that it has. In a tree,
// the former may be held up by a silent rank.
func (t *Team) leftGrace() time.Duration {
	const grace = 200 * time.Millisecond
	if t.hasTree() {
		return treeTime + grace
	}
	return grace
}

// GiveUp breaks the team for every member, and finds out who was missing. Any
// goroutine may call it.
func (t *Team) GiveUp(cause error) error {
	if s := t.stall(t.Me, cause); s != nil && !t.await(stagger(t.Me), s.asked.Load) {
		if r := t.callRoll(t.Entered(), s); r != nil {
			t.setReport(s, r)
		}
	}
	return t.awaitReport()
}

// stagger delays the higher ranks of a large team. When all time out together,
// a few call the roll for everybody.
func stagger(place int) time.Duration {
	return time.Duration(bits.Len(uint(place/8))) * 50 * time.Millisecond
}

// awaitReport returns what broke the team, once there is no more to learn.
func (t *Team) awaitReport() error {
	if s, ok := errors.AsType[*Stall](t.Context.Err()); ok {
		t.await(time.Until(s.began.Add(t.reportTime())), s.reported)
	}
	return t.Context.Err()
}

// await reports whether something that notifies the context came true within limit.
func (t *Team) await(limit time.Duration, met func() bool) bool {
	return t.Job.Endpoint.Engine.Wait(context.Background(), progress.When(&t.Context.Changed, met), progress.Passive, limit)
}
