package team

import (
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/post"
)

// leftGrace lets the news of why a rank left overtake the news that it has.
const leftGrace = 200 * time.Millisecond

// A Stall is what breaks a team when a rank gives up on a call. Who was
// missing is known a little later.
type Stall struct {
	Cause error // the context's error on the rank that gave up

	by       Rank
	began    time.Time
	asked    chan struct{} // closed once another rank calls the roll
	reported chan struct{} // closed once missing is known
	missing  []Rank
	ask      sync.Once
	report   sync.Once
}

// Missing returns the ranks that were not in the call, or nil if that is not
// known yet.
func (s *Stall) Missing() []Rank {
	select {
	case <-s.reported:
		return s.missing
	default:
		return nil
	}
}

func (s *Stall) Error() string {
	if missing := s.Missing(); len(missing) > 0 {
		return fmt.Sprintf("%s did not arrive before rank %d gave up: %v", NameRanks(missing), s.by, s.Cause)
	}
	return fmt.Sprintf("rank %d gave up waiting: %v", s.by, s.Cause)
}

func (s *Stall) Unwrap() error { return s.Cause }

func (s *Stall) settle(missing []Rank) {
	s.report.Do(func() {
		s.missing = missing
		close(s.reported)
	})
}

// stall breaks the team on this rank. It returns nil if something other than
// a stall has broken it before.
func (t *Team) stall(by int, cause error) (s *Stall) {
	t.Box.Break(&Stall{Cause: cause, by: t.labels[by], began: time.Now(), asked: make(chan struct{}), reported: make(chan struct{})})
	errors.As(t.Box.Err(), &s)
	return s
}

// Check implements wait.Monitor. Once the ranks have agreed, the call goes on
// past its context for as long as it gets on: that way it ends alike for all.
func (t *Team) Check(peer Rank, waited time.Duration) error {
	if err := t.Box.Err(); err != nil {
		return err
	}
	if err := t.ctx.Err(); err != nil && (!t.committed || waited > post.Grace) {
		return err
	}
	if t.parent != nil && t.parent.Box.Err() != nil {
		return t.parent.Box.Err()
	}
	if waited > leftGrace && (t.wasLeftBy(peer) || t.parent != nil && t.parent.wasLeftBy(peer)) {
		return fmt.Errorf("rank %d closed the group while others were waiting for it", t.labels[t.index[peer]])
	}
	t.warn(waited)
	return nil
}

func (t *Team) wasLeftBy(peer Rank) bool {
	left := t.Box.Left(peer)
	return !left.IsZero() && time.Since(left) > leftGrace
}

// Fail implements wait.Monitor. It breaks the team for every member.
func (t *Team) Fail(reason error) error {
	if ended := t.ctx.Err(); t.Box.Err() == nil && ended != nil && errors.Is(reason, ended) {
		return t.GiveUp(ended)
	}
	t.Box.BreakEverywhere(reason)
	return t.awaitReport()
}

// GiveUp breaks the team for every member, and finds out who was missing. Any
// goroutine may call it.
func (t *Team) GiveUp(cause error) error {
	if s := t.stall(t.Me, cause); s != nil && !t.await(s.asked, t.stagger()) {
		s.settle(t.callRoll(cause))
	}
	return t.awaitReport()
}

// stagger delays the higher ranks of a large team. When all time out together,
// a few call the roll for everybody.
func (t *Team) stagger() time.Duration {
	return time.Duration(bits.Len(uint(t.Me/8))) * 50 * time.Millisecond
}

// awaitReport returns what broke the team, once there is no more to learn.
func (t *Team) awaitReport() error {
	var s *Stall
	if errors.As(t.Box.Err(), &s) {
		t.await(s.reported, time.Until(s.began.Add(answerTime*7/4)))
	}
	return t.Box.Err()
}

// await drives the transport until event is closed, and reports whether that
// happened within limit.
func (t *Team) await(event <-chan struct{}, limit time.Duration) bool {
	for deadline := time.Now().Add(limit); ; t.Job.Net.Poll() {
		select {
		case <-event:
			return true
		default:
		}
		if time.Now().After(deadline) {
			return false
		}
		select {
		case <-event:
		case <-time.After(rollInterval):
		}
	}
}
