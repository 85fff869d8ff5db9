package team

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A roll call asks every rank whether it is in a call, and then tells them all
// who is not. Ranks answer in control messages, whatever they are doing; one
// that cannot is missing too.
type rollCalls struct {
	mu         sync.Mutex
	answers    map[uint32][]answer // not yet counted, for each roll that is being taken
	taken      uint32
	forwarding sync.WaitGroup
	closed     atomic.Bool // set under mu

	reported  atomic.Pointer[Report] // another rank's, to be logged here too
	reportDue atomic.Int64           // when that will have come, by the engine's clock
	warning   atomic.Bool            // the watchdog is at it, and has warnedAt
	warnedAt  time.Time
}

// answerTime is how long a rank that is asked directly may take.
const answerTime = time.Second

// reportTime is how long a rank waits for the report: all the waits of the last rank
// to call the roll, and some time for the news to travel.
func (t *Team) reportTime() time.Duration {
	limit := stagger(len(t.Ranks)-1) + answerTime + treeTime + answerTime/3
	if t.hasTree() {
		limit += treeTime
	}
	return limit
}

// A Report says who was not in a call.
type Report struct {
	Call    uint64
	Missing []Rank
	Untold  int    // how many more were missing than a rank was told of
	Where   string // the first few of them run, and what they do
}

// Who names the missing ranks.
func (r *Report) Who() string {
	who := NameRanks(r.Missing[:min(len(r.Missing), maxNamed)])
	if more := len(r.Missing) + r.Untold - maxNamed; more > 0 {
		who += fmt.Sprintf(" and %d more", more)
	}
	return who
}

const (
	maxTold      = 256 // missing ranks, or a report to all would grow with the square of the job
	maxDescribed = 4
)

// callRoll returns the ranks that are not in the call with this number, or nil if that has
// ceased to matter. With a stall, it also tells them that this rank has given up.
func (t *Team) callRoll(number uint64, s *Stall) *Report {
	m := control{Caller: uint32(t.Me), Call: number}
	needless := func() bool { return t.Context.Err() != nil }
	if s != nil {
		m.Ending, needless = endingOf(s.Cause), s.reported
	}
	others := t.newRoll(m, len(t.Ranks)-1)
	defer others.close()
	if t.hasTree() && !others.askTree(treeTime, needless) {
		return nil
	}
	byTree := slices.Clone(others.Marks)
	if !others.askSilent(answerTime, needless) {
		return nil
	}
	// Ranks may have left for another caller's report, which is then on its way here.
	if s != nil && s.asked.Load() && slices.Contains(others.Marks, left) && t.await(treeTime, needless) {
		return nil
	}
	report := t.reportOn(others.tally, number)
	told := *report
	told.Missing, told.Untold = told.Missing[:min(len(told.Missing), maxTold)], max(len(told.Missing)-maxTold, 0)
	m.Kind = controlReport
	t.tell(m, bulletin{told, byTree}, 0, len(byTree))
	return report
}

func (t *Team) reportOn(others tally, number uint64) *Report {
	report := &Report{Call: number}
	var where []string
	for i := range t.Ranks {
		if i == t.Me {
			continue
		}
		var doing string
		switch others.Marks[t.offsetOf(i)] {
		case present:
			continue
		case absent:
			doing = others.Doing[i]
		case silent:
			doing = "it does not answer"
		case left:
			doing = "it has closed the group"
		}
		report.Missing = append(report.Missing, t.labels[i])
		if len(where) < maxDescribed {
			where = append(where, t.Locate(i)+", and "+doing)
		}
	}
	report.Where = strings.Join(where, "; ")
	return report
}

// A bulletin is a report on its way, with what the tree found out about the ranks that its
// receiver is to tell.
type bulletin struct {
	Report Report
	Marks  []mark
}

// tell passes a report to the ranks at the offsets from lo up to hi. A head is trusted with
// its branch only if it has brought answers from there, and has not left. One that is not in
// the call may leave before the report comes, so no rank that waits for it may depend on that one.
func (t *Team) tell(m control, b bulletin, lo, hi int) {
	for head, end := range branches(lo, hi) {
		rank, passed := t.Ranks[t.after(head)], b.Marks[head+1:end]
		brought := slices.ContainsFunc(passed, func(m mark) bool { return m != silent })
		awaited := slices.Contains(passed, present) || slices.Contains(passed, silent)
		if !brought || awaited && b.Marks[head] != present || t.Context.Subscribe(rank).Load() {
			passed = nil
		}
		t.Context.SendControl(rank, encodeWith(m, bulletin{b.Report, passed}))
		t.tell(m, b, head+1+len(passed), end)
	}
}
