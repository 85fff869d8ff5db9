package msgalgo

import "sync"

// scratches serves all groups, so that one at rest holds no large buffer.
var scratches = sync.Pool{New: func() any { return new([]byte) }}

// WithScratch lends use the room for one segment of a payload of size bytes, in
// elements of unit bytes. After an error a transfer may still have it, so nobody
// else gets it.
func WithScratch(size, unit int, use func(scratch []byte) error) error {
	s := scratches.Get().(*[]byte)
	if need := min(size, max(Segment, unit)); len(*s) < need {
		*s = make([]byte, need)
	}
	err := use(*s)
	if err == nil {
		scratches.Put(s)
	}
	return err
}
