package team

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"time"
)

type controlKind uint8

const (
	controlAsk controlKind = iota
	controlPresent
	controlAbsent // what the rank does instead follows
	controlTally  // of the ranks behind the sender
	controlReport // a bulletin follows
)

// A control message's ending says whether and why the caller of the roll has given up.
const (
	goesOn uint8 = iota
	pastDeadline
	cancelled
)

// A control heads each message of a roll call.
type control struct {
	Kind   controlKind
	Ending uint8
	Caller uint32 // of the roll
	Call   uint64
	Roll   uint32        // among those of the rank that asks
	Behind uint32        // how many of the ranks after it the receiver is to ask
	Time   time.Duration // that it has for them
}

func endingOf(cause error) uint8 {
	if errors.Is(cause, context.DeadlineExceeded) {
		return pastDeadline
	}
	return cancelled
}

func (m control) cause() error {
	return [...]error{pastDeadline: context.DeadlineExceeded, cancelled: context.Canceled}[m.Ending]
}

func (m control) encode() []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, m) // its size is fixed
	return b
}

func encodeWith[Body tally | bulletin](m control, body Body) []byte {
	encoded, _ := json.Marshal(body) // which holds only numbers and text
	return append(m.encode(), encoded...)
}

func (t *Team) onControl(from Rank, data []byte) {
	if err := t.handleControl(from, data); err != nil {
		t.Context.BreakEverywhere(err)
	}
}

func (t *Team) handleControl(from Rank, data []byte) error {
	var m control
	size, err := binary.Decode(data, binary.LittleEndian, &m)
	if err != nil {
		return err
	}
	var s *Stall
	if cause := m.cause(); cause != nil {
		s = t.stall(int(m.Caller), cause)
	}
	switch body := data[size:]; m.Kind {
	case controlAsk:
		t.noteAsked(m, s)
		t.answer(from, m, s)
	case controlPresent:
		t.receive(m.Roll, answer{from: from, mark: present})
	case controlAbsent:
		t.receive(m.Roll, answer{from: from, mark: absent, doing: string(body)})
	case controlTally:
		a := answer{from: from, behind: new(tally)}
		if err := json.Unmarshal(body, a.behind); err != nil {
			return err
		}
		t.receive(m.Roll, a)
	case controlReport:
		var b bulletin
		if err := json.Unmarshal(body, &b); err != nil {
			return err
		}
		t.tell(m, b, 0, len(b.Marks)) // first, since the report may end this rank's program
		if s != nil {
			t.setReport(s, &b.Report)
		} else if m.Ending == goesOn {
			t.reported.Store(&b.Report)
			t.reportDue.Store(0)
		}
	}
	return nil
}

// noteAsked keeps this rank from calling the same roll.
func (t *Team) noteAsked(m control, s *Stall) {
	if s != nil {
		s.asked.Store(true)
		t.Context.Changed.Notify()
	} else if m.Call == t.Entered() {
		t.reportDue.Store(int64(t.Job.Endpoint.Engine.Clock() + t.reportTime()))
	}
}

func (t *Team) answer(asker Rank, ask control, s *Stall) {
	entered := t.Entered()
	if s != nil {
		entered = s.entered
	}
	reply := control{Kind: controlPresent, Roll: ask.Roll}.encode()
	if entered < ask.Call {
		reply = append(control{Kind: controlAbsent, Roll: ask.Roll}.encode(), t.Job.doing()...)
	}
	t.Context.SendControl(asker, reply)
	if ask.Behind > 0 {
		t.forwardRoll(asker, ask)
	}
}
