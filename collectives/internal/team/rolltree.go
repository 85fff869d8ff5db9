package team

import (
	"iter"
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

// The roll call of a large team goes through a tree. A rank cuts those that it is to ask into
// branches, and the head of each asks the rest. Whom the tree does not reach in time, the caller
// asks itself. An offset counts from the rank after this one, around the team.
const fanOut = 32

func (t *Team) hasTree() bool { return len(t.Ranks)-1 > fanOut }

// treeTime is how long the caller waits for the tree. Each level has a quarter of it less.
const treeTime = answerTime * 2 / 5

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
	silent mark = iota
	present
	absent
	left
)

// A tally is the result for consecutive ranks.
type tally struct {
	Marks []mark
	Doing map[int]string // of the lowest that are absent, by their places in the team
}

// An answer is for the rank itself, or else has the tally of the rest of its branch.
type answer struct {
	from   Rank
	mark   mark
	doing  string
	behind *tally
}

// A roll is one rank's part in a roll call.
type roll struct {
	tally
	team *Team
	head control           // of its questions
	open map[Rank]question // until the rank has left, or answered for all that it was asked about
}

type question struct {
	behind int
	left   *atomic.Bool
}

// newRoll is for so many ranks after this one. It takes answers until it is closed.
func (t *Team) newRoll(m control, ranks int) *roll {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.answers == nil {
		t.answers = map[uint32][]answer{}
	}
	t.taken++
	m.Kind, m.Roll, t.answers[t.taken] = controlAsk, t.taken, nil
	return &roll{tally: tally{make([]mark, ranks), map[int]string{}}, team: t, head: m, open: map[Rank]question{}}
}

func (r *roll) close() {
	r.team.mu.Lock()
	defer r.team.mu.Unlock()
	delete(r.team.answers, r.head.Roll)
}

// askTree asks the head of each branch. It reports whether it got to the end uninterrupted.
func (r *roll) askTree(limit time.Duration, interrupted func() bool) bool {
	r.head.Time = limit - treeTime/4
	for head, end := range branches(0, len(r.Marks)) {
		r.ask(head, end-head-1)
	}
	return r.await(limit, interrupted)
}

// askSilent is askTree for each rank that nobody has heard from.
func (r *roll) askSilent(limit time.Duration, interrupted func() bool) bool {
	clear(r.open)
	for offset, m := range r.Marks {
		if m == silent {
			r.ask(offset, 0)
		}
	}
	return r.await(limit, interrupted)
}

func (r *roll) ask(offset, behind int) {
	t := r.team
	rank := t.Ranks[t.after(offset)]
	r.head.Behind = uint32(behind)
	t.Context.SendControl(rank, r.head.encode())
	r.open[rank] = question{behind, t.Context.Subscribe(rank)}
}

func (r *roll) await(limit time.Duration, interrupted func() bool) bool {
	r.team.await(limit, func() bool {
		r.count()
		return len(r.open) == 0 || interrupted()
	})
	return !interrupted()
}

// count takes in the news. An answer overrules the news that its rank has left since.
func (r *roll) count() {
	t := r.team
	for rank, q := range r.open {
		if !q.left.Load() {
			continue
		}
		if m := &r.Marks[t.offsetOf(t.placeOf(rank))]; *m == silent {
			*m = left
		}
		delete(r.open, rank)
	}
	for _, a := range t.collect(r.head.Roll) {
		offset := t.offsetOf(t.placeOf(a.from))
		if a.behind != nil {
			r.add(offset+1, a.behind)
		} else if r.Marks[offset] = a.mark; a.mark == absent {
			r.Doing[t.placeOf(a.from)] = a.doing
		}
		if a.behind != nil || r.open[a.from].behind == 0 {
			delete(r.open, a.from)
		}
	}
}

// add takes in the tally of a branch, which may come after the ranks' own answers.
func (r *roll) add(first int, branch *tally) {
	for i, m := range branch.Marks {
		if r.Marks[first+i] == silent && m != silent {
			r.Marks[first+i] = m
			delete(r.open, r.team.Ranks[r.team.after(first+i)])
		}
	}
	maps.Copy(r.Doing, branch.Doing)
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

// forwardRoll asks the rest of this rank's branch in the background, until the team is closed.
func (t *Team) forwardRoll(asker Rank, ask control) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed.Load() {
		return
	}
	t.forwarding.Go(func() {
		r := t.newRoll(ask, int(ask.Behind))
		defer r.close()
		if r.askTree(ask.Time, t.closed.Load) {
			for _, i := range slices.Sorted(maps.Keys(r.Doing))[min(len(r.Doing), maxDescribed):] {
				delete(r.Doing, i)
			}
			t.Context.SendControl(asker, encodeWith(control{Kind: controlTally, Roll: ask.Roll}, r.tally))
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
