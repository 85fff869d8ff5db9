package team

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const answerTime = time.Second

// A roll call asks every rank whether it is in a call, and then tells them all
// who is not. Ranks answer in control messages, whatever they are doing; one
// that cannot is missing too.
type rollCalls struct {
	mu     sync.Mutex
	rolls  map[uint32]*roll
	called uint32

	reported atomic.Pointer[Report] // another rank's, to be logged here too
	warning  atomic.Bool            // the watchdog is at it, and has warnedAt
	warnedAt time.Time
}

type roll struct {
	answered, present []bool
	doing             map[int]string // of those that are absent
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

type controlKind uint8

const (
	controlAsk controlKind = iota
	controlPresent
	controlAbsent // what the rank does instead follows
	controlReport // a Report follows
)

// A control message's ending says whether and why its sender has given up.
const (
	goesOn uint8 = iota
	pastDeadline
	cancelled
)

type control struct {
	Kind   controlKind
	Ending uint8
	Roll   uint32
	Call   uint64
}

func (m control) encode() []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, m) // its size is fixed
	return b
}

func (m control) cause() error {
	return [...]error{pastDeadline: context.DeadlineExceeded, cancelled: context.Canceled}[m.Ending]
}

// callRoll returns the ranks that are not in the call with this number. With a
// cause, it also tells them that this rank has given up.
func (t *Team) callRoll(number uint64, cause error) *Report {
	m := control{Kind: controlAsk, Call: number}
	if errors.Is(cause, context.DeadlineExceeded) {
		m.Ending = pastDeadline
	} else if cause != nil {
		m.Ending = cancelled
	}
	size := len(t.Ranks)
	r := &roll{answered: make([]bool, size), present: make([]bool, size), doing: map[int]string{}}
	t.mu.Lock()
	t.called++
	if t.rolls == nil {
		t.rolls = map[uint32]*roll{}
	}
	m.Roll, t.rolls[t.called] = t.called, r
	t.mu.Unlock()

	t.record(m.Roll, t.Me, true, "")
	t.tellOthers(m.encode())
	left := make([]*atomic.Bool, size)
	for i, rank := range t.Ranks {
		left[i] = t.Context.Subscribe(rank)
	}
	interrupted := false
	t.await(answerTime, func() bool {
		interrupted = cause == nil && t.Context.Err() != nil
		t.mu.Lock()
		defer t.mu.Unlock()
		for i, answered := range r.answered {
			if !answered && !left[i].Load() {
				return interrupted
			}
		}
		return true
	})

	t.mu.Lock()
	delete(t.rolls, m.Roll)
	t.mu.Unlock()
	report := &Report{Call: number}
	if interrupted {
		return report
	}
	var where []string
	for i, present := range r.present {
		if present {
			continue
		}
		report.Missing = append(report.Missing, t.labels[i])
		doing := r.doing[i]
		if !r.answered[i] {
			doing = map[bool]string{true: "it has closed the group", false: "it does not answer"}[left[i].Load()]
		}
		if len(where) < maxDescribed {
			where = append(where, t.Locate(i)+", and "+doing)
		}
	}
	report.Where = strings.Join(where, "; ")

	told := *report
	told.Missing, told.Untold = told.Missing[:min(len(told.Missing), maxTold)], max(len(told.Missing)-maxTold, 0)
	encoded, _ := json.Marshal(told) // which holds only numbers and text
	m.Kind = controlReport
	t.tellOthers(append(m.encode(), encoded...))
	return report
}

func (t *Team) tellOthers(message []byte) {
	for i, rank := range t.Ranks {
		if i != t.Me {
			t.Context.SendControl(rank, message)
		}
	}
}

func (t *Team) record(serial uint32, rank int, present bool, doing string) {
	t.mu.Lock()
	if r := t.rolls[serial]; r != nil {
		r.answered[rank], r.present[rank] = true, present
		if !present {
			r.doing[rank] = doing
		}
	}
	t.mu.Unlock()
	t.Context.Changed.Notify()
}

func (t *Team) onControl(from Rank, data []byte) {
	var m control
	size, err := binary.Decode(data, binary.LittleEndian, &m)
	if err != nil {
		t.Context.BreakEverywhere(err)
		return
	}
	var s *Stall
	if cause := m.cause(); cause != nil {
		s = t.stall(t.index[from], cause)
	}
	switch m.Kind {
	case controlAsk:
		if s != nil {
			s.asked.Store(true)
			t.Context.Changed.Notify()
		}
		answer := control{Kind: controlPresent, Roll: m.Roll}.encode()
		if t.Entered() < m.Call {
			answer = append(control{Kind: controlAbsent, Roll: m.Roll}.encode(), t.Job.doing()...)
		}
		t.Context.SendControl(from, answer)
	case controlPresent, controlAbsent:
		t.record(m.Roll, t.index[from], m.Kind == controlPresent, string(data[size:]))
	case controlReport:
		report := new(Report)
		switch err := json.Unmarshal(data[size:], report); {
		case err != nil:
			t.Context.BreakEverywhere(err)
		case s != nil:
			t.setReport(s, report)
		case m.Ending == goesOn:
			t.reported.Store(report)
		}
	}
}
