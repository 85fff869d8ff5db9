package wire

import "sync"

// scratches serves all groups, so that one at rest holds no large buffer.
var scratches = sync.Pool{New: func() any { return new(Scratch) }}

// Scratch is a borrowed buffer.
type Scratch struct{ Bytes []byte }

// Borrow returns room for one segment of a payload of size bytes, in elements
// of unit bytes.
func Borrow(size, unit int) *Scratch {
	s := scratches.Get().(*Scratch)
	if need := min(size, max(Segment, unit)); len(s.Bytes) < need {
		s.Bytes = make([]byte, need)
	}
	return s
}

// Return ends the loan.
func (s *Scratch) Return() { scratches.Put(s) }
