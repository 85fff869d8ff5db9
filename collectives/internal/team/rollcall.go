package team

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/post"
	"github.com/tutti-hpc/tutti/internal/elem"
)

const (
	answerTime   = time.Second
	rollInterval = 10 * time.Millisecond
)

// A roll call asks every rank whether it is in a call, and then tells them all
// who is not. Ranks answer from the transport's side, whatever they are doing;
// one that cannot is missing too.
type rollCalls struct {
	mu     sync.Mutex
	rolls  map[uint32]*roll
	serial uint32

	warning   atomic.Pointer[warning] // another rank's, to be logged here too
	warnedAt  time.Time
	slowCall  uint64    // the latest call that had to wait,
	slowSince time.Time // and when it first did
}

type roll struct {
	answered, present []bool
	pending           int
	complete          chan struct{}
}

type warning struct {
	call    uint64
	missing []Rank
}

type noteKind uint8

const (
	noteAsk noteKind = iota
	notePresent
	noteAbsent
	noteReport // the missing ranks follow
)

// A note's ending says whether and why its sender has given up.
const (
	goesOn uint8 = iota
	pastDeadline
	cancelled
)

type note struct {
	Kind   noteKind
	Ending uint8
	Roll   uint32
	Call   uint64
}

func (n note) encode() []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, n) // its size is fixed
	return b
}

func (n note) cause() error {
	return [...]error{pastDeadline: context.DeadlineExceeded, cancelled: context.Canceled}[n.Ending]
}

// callRoll returns the ranks that are not in this rank's call. With a cause,
// it also tells them that this rank has given up.
func (t *Team) callRoll(cause error) (missing []Rank) {
	n := note{Kind: noteAsk, Call: t.entered.Load()}
	if errors.Is(cause, context.DeadlineExceeded) {
		n.Ending = pastDeadline
	} else if cause != nil {
		n.Ending = cancelled
	}
	size := len(t.Ranks)
	r := &roll{answered: make([]bool, size), present: make([]bool, size), pending: size, complete: make(chan struct{})}
	t.mu.Lock()
	if t.serial++; t.rolls == nil {
		t.rolls = map[uint32]*roll{}
	}
	n.Roll, t.rolls[t.serial] = t.serial, r
	t.mu.Unlock()

	t.record(n.Roll, t.Me, true)
	t.tellOthers(n.encode())
	interrupted := false
	for start := time.Now(); !interrupted && !t.await(r.complete, rollInterval) && time.Since(start) < answerTime; {
		interrupted = cause == nil && (t.ctx.Err() != nil || t.Box.Err() != nil)
		for i, rank := range t.Ranks {
			if !t.Box.Left(rank).IsZero() {
				t.record(n.Roll, i, false)
			}
		}
	}

	t.mu.Lock()
	delete(t.rolls, n.Roll)
	t.mu.Unlock()
	if interrupted {
		return nil
	}
	for i, present := range r.present {
		if !present {
			missing = append(missing, t.labels[i])
		}
	}
	n.Kind = noteReport
	report := append(n.encode(), elem.Bytes(missing)...)
	t.tellOthers(report[:min(len(report), post.MaxLetter)])
	return missing
}

func (t *Team) tellOthers(note []byte) {
	for i, rank := range t.Ranks {
		if i != t.Me {
			t.Box.Note(rank, note)
		}
	}
}

func (t *Team) record(serial uint32, rank int, present bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.rolls[serial]; r != nil && !r.answered[rank] {
		r.answered[rank], r.present[rank] = true, present
		if r.pending--; r.pending == 0 {
			close(r.complete)
		}
	}
}

func (t *Team) onNote(from Rank, data []byte) {
	var n note
	size, err := binary.Decode(data, binary.LittleEndian, &n)
	if err != nil {
		t.Box.BreakEverywhere(err)
		return
	}
	var s *Stall
	if cause := n.cause(); cause != nil {
		s = t.stall(t.index[from], cause)
	}
	switch n.Kind {
	case noteAsk:
		if s != nil {
			s.ask.Do(func() { close(s.asked) })
		}
		answer := note{Kind: noteAbsent, Roll: n.Roll}
		if t.entered.Load() >= n.Call {
			answer.Kind = notePresent
		}
		t.Box.Note(from, answer.encode())
	case notePresent, noteAbsent:
		t.record(n.Roll, t.index[from], n.Kind == notePresent)
	case noteReport:
		missing := elem.As[Rank](slices.Clone(data[size:]))
		if s != nil {
			s.settle(missing)
		} else if n.Ending == goesOn {
			t.warning.Store(&warning{call: n.Call, missing: missing})
		}
	}
}

// warn logs who is missing from a long wait, once in each WarnAfter.
func (t *Team) warn(waited time.Duration) {
	period := t.Job.WarnAfter
	if period <= 0 || waited < time.Millisecond {
		return
	}
	if call := t.entered.Load(); t.slowCall != call || t.slowSince.IsZero() {
		t.slowCall, t.slowSince = call, time.Now().Add(-waited)
	}
	if waited = time.Since(t.slowSince); waited < period {
		return
	}
	w := t.warning.Swap(nil)
	if time.Since(t.warnedAt) < period {
		return
	}
	if w == nil || w.call != t.entered.Load() {
		if waited < period+t.stagger() {
			return
		}
		w = &warning{missing: t.callRoll(nil)}
	}
	if t.warnedAt = time.Now(); len(w.missing) > 0 {
		t.Job.Log().Warn("tutti: a collective is still waiting for "+NameRanks(w.missing),
			"rank", t.labels[t.Me], "call", t.calling.String(), "waited", waited.Round(time.Millisecond), "missing", w.missing)
	}
}
