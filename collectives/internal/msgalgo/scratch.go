package msgalgo

import "sync"

// scratches serves all groups, so that one at rest holds no large buffer.
var scratches = sync.Pool{New: func() any { return new([]byte) }}

// WithScratch lends use the room for one segment of a payload of size bytes, in
// elements of unit bytes.
func WithScratch(size, unit int, use func(scratch []byte) error) error {
	return WithBuffer(min(size, max(Segment, unit)), use)
}

// WithBuffer lends use size bytes. After an error a transfer may still have them, so
// nobody else gets them.
func WithBuffer(size int, use func(buf []byte) error) error {
	s := scratches.Get().(*[]byte)
	if len(*s) < size {
		*s = make([]byte, size)
	}
	err := use((*s)[:size])
	if err == nil {
		scratches.Put(s)
	}
	return err
}
