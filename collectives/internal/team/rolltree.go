package team

import (
	"iter"
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

// A roll call goes through a tree. A rank cuts those that it is to ask into branches, and the
// head of each asks the rest. An offset counts from the rank after this one, around the team.
const fanOut = 32

func (t *Team) after(offset int) int { return (t.Me + 1 + offset) % len(t.Ranks) }
func (t *Team) offsetOf(i int) int   { return (i - t.Me - 1 + len(t.Ranks)) % len(t.Ranks) }

// branches yields the head and the end of each branch of the offsets from lo up to hi.
func branches(lo, hi int) iter.Seq2[int, int] {
	return func(yield func(head, end int) bool) {
		size := (hi - lo + fanOut - 1) / fanOut
		for head := lo; head < hi; head += size {
			if !yield(head, min(head+size, hi)) {
				return
			}
		}
	}
}

// A mark is what a roll call has found out about a rank.
type mark uint8

const (
	unknown mark = iota // the time ran out before it could have answered
	present
	absent
	silent
	left
)

// A tally is the result for consecutive ranks.
type tally struct {
	Marks []mark
	Doing map[int]string // of the lowest that are absent, by their places in the team
}

// An answer has a mark if it is for the rank itself, and otherwise the tally of its branch.
type answer struct {
	from   Rank
	mark   mark
	doing  string
	behind tally
}

// A roll is one rank's part in a roll call.
type roll struct {
	tally
	team     *Team
	ask      control
	deadline time.Time
	open     map[Rank]*question
}

// A question is open until its head has answered for itself, and for the ranks up to end.
type question struct {
	head, end int
	overdue   time.Time // when it counts as silent
	left      *atomic.Bool
}

// takeRoll asks the ranks that are behind this one, unless it is interrupted.
func (t *Team) takeRoll(ask control, interrupted func() bool) (result tally, complete bool) {
	r := &roll{tally{make([]mark, ask.Behind), map[int]string{}}, t, ask, time.Now().Add(ask.Time), map[Rank]*question{}}
	t.mu.Lock()
	if t.answers == nil {
		t.answers = map[uint32][]answer{}
	}
	t.taken++
	r.ask.Roll, t.answers[t.taken] = t.taken, nil
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.answers, r.ask.Roll)
	}()

	r.askAll(0, len(r.Marks))
	for len(r.open) > 0 && time.Now().Before(r.deadline) {
		t.await(time.Until(r.nextDue()), func() bool { return interrupted() || r.hasNews() })
		if interrupted() {
			return tally{}, false
		}
		r.review()
	}
	return r.tally, true
}

// patience is how long a rank waits for a head before it asks the rest of the branch itself.
func (c *Config) patience() time.Duration { return c.answerTime() / 5 }

func (r *roll) askAll(lo, hi int) {
	t, m := r.team, r.ask
	for head, end := range branches(lo, hi) {
		rank := t.Ranks[t.after(head)]
		m.Behind, m.Time = uint32(end-head-1), time.Until(r.deadline)-t.Job.patience()/2 // the tally has to get back
		t.Context.SendControl(rank, m.encode())
		r.open[rank] = &question{head, end, time.Now().Add(t.Job.patience()), t.Context.Subscribe(rank)}
	}
}

func (r *roll) nextDue() time.Time {
	due := r.deadline
	for _, q := range r.open {
		if r.Marks[q.head] == unknown && q.overdue.Before(due) {
			due = q.overdue
		}
	}
	return due
}

func (r *roll) hasNews() bool {
	for _, q := range r.open {
		if q.left.Load() {
			return true
		}
	}
	r.team.mu.Lock()
	defer r.team.mu.Unlock()
	return len(r.team.answers[r.ask.Roll]) > 0
}

// review counts the answers, and takes over the branches of heads that are silent or have left.
func (r *roll) review() {
	for _, a := range r.team.collect(r.ask.Roll) {
		r.count(a)
	}
	now := time.Now()
	for rank, q := range maps.Clone(r.open) {
		switch m := &r.Marks[q.head]; {
		case q.left.Load():
			if *m == unknown || *m == silent {
				*m = left
			}
			delete(r.open, rank)
		case *m == unknown && !now.Before(q.overdue):
			*m = silent // until it answers
		default:
			continue
		}
		r.askAll(q.head+1, q.end)
		q.end = q.head + 1
	}
}

func (r *roll) count(a answer) {
	head, q := r.team.offsetOf(r.team.placeOf(a.from)), r.open[a.from]
	if a.mark == absent {
		r.Doing[r.team.after(head)] = a.doing
	}
	if a.mark != unknown {
		r.Marks[head] = a.mark // also if the news that it has left came first
	}
	if q == nil {
		return
	}
	copy(r.Marks[head+1:q.end], a.behind.Marks)
	maps.Copy(r.Doing, a.behind.Doing)
	if a.mark == unknown || q.end == head+1 {
		delete(r.open, a.from)
	}
}

// receive keeps an answer for its roll, unless that is over.
func (t *Team) receive(serial uint32, a answer) {
	t.mu.Lock()
	if answers, open := t.answers[serial]; open {
		t.answers[serial] = append(answers, a)
	}
	t.mu.Unlock()
	t.Context.Changed.Notify()
}

func (t *Team) collect(serial uint32) (answers []answer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	answers, t.answers[serial] = t.answers[serial], nil
	return answers
}

// forwardRoll asks the rest of this rank's branch in the background. If the team is closed
// meanwhile, the asker hears of that and takes over.
func (t *Team) forwardRoll(asker Rank, ask control) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed.Load() {
		return
	}
	t.forwarding.Go(func() {
		if behind, complete := t.takeRoll(ask, t.closed.Load); complete {
			for _, i := range slices.Sorted(maps.Keys(behind.Doing))[min(len(behind.Doing), maxDescribed):] {
				delete(behind.Doing, i)
			}
			t.Context.SendControl(asker, encodeWith(control{Kind: controlTally, Roll: ask.Roll}, behind))
		}
	})
}

func (t *Team) stopForwarding() {
	t.mu.Lock()
	t.closed.Store(true)
	t.mu.Unlock()
	t.Context.Changed.Notify()
	t.forwarding.Wait()
}
