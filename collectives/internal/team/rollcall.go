package team

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/internal/elem"
)

const answerTime = time.Second

// A roll call asks every rank whether it is in a call, and then tells them all
// who is not. Ranks answer in control messages, whatever they are doing; one
// that cannot is missing too.
type rollCalls struct {
	mu     sync.Mutex
	rolls  map[uint32]*roll
	serial uint32

	reported atomic.Pointer[report] // another rank's, to be logged here too
	warning  atomic.Bool            // the watchdog is at it, and has warnedAt
	warnedAt time.Time
}

type roll struct {
	answered, present []bool
}

type report struct {
	call    uint64
	missing []Rank
}

type controlKind uint8

const (
	controlAsk controlKind = iota
	controlPresent
	controlAbsent
	controlReport // the missing ranks follow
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
func (t *Team) callRoll(number uint64, cause error) (missing []Rank) {
	m := control{Kind: controlAsk, Call: number}
	if errors.Is(cause, context.DeadlineExceeded) {
		m.Ending = pastDeadline
	} else if cause != nil {
		m.Ending = cancelled
	}
	size := len(t.Ranks)
	r := &roll{answered: make([]bool, size), present: make([]bool, size)}
	t.mu.Lock()
	t.serial++
	if t.rolls == nil {
		t.rolls = map[uint32]*roll{}
	}
	m.Roll, t.rolls[t.serial] = t.serial, r
	t.mu.Unlock()

	t.record(m.Roll, t.Me, true)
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
	if interrupted {
		return nil
	}
	for i, present := range r.present {
		if !present {
			missing = append(missing, t.labels[i])
		}
	}
	m.Kind = controlReport
	encoded := append(m.encode(), elem.Bytes(missing)...)
	t.tellOthers(encoded[:min(len(encoded), match.MaxControl)])
	return missing
}

func (t *Team) tellOthers(message []byte) {
	for i, rank := range t.Ranks {
		if i != t.Me {
			t.Context.SendControl(rank, message)
		}
	}
}

func (t *Team) record(serial uint32, rank int, present bool) {
	t.mu.Lock()
	if r := t.rolls[serial]; r != nil {
		r.answered[rank], r.present[rank] = true, present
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
		answer := control{Kind: controlAbsent, Roll: m.Roll}
		if t.Entered() >= m.Call {
			answer.Kind = controlPresent
		}
		t.Context.SendControl(from, answer.encode())
	case controlPresent, controlAbsent:
		t.record(m.Roll, t.index[from], m.Kind == controlPresent)
	case controlReport:
		missing := elem.As[Rank](slices.Clone(data[size:]))
		if s != nil {
			t.setMissing(s, missing)
		} else if m.Ending == goesOn {
			t.reported.Store(&report{call: m.Call, missing: missing})
		}
	}
}
