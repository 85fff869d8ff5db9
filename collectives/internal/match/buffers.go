package match

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"
)

// ErrOverlap says that a call was refused, and not started, because of its buffer.
var ErrOverlap = errors.New("a pending call still uses the buffer")

// buffers are those of a rank's calls that were started for later.
type buffers struct {
	read, written *hold
	holds         uint64
	spare         spares[hold]
}

func span(memory []byte) (start, end uintptr) {
	start = uintptr(unsafe.Pointer(unsafe.SliceData(memory)))
	return start, start + uintptr(len(memory))
}

// conflict returns a hold that keeps a call from reading memory, or from writing it.
func (b *buffers) conflict(memory []byte, writes bool) *hold {
	if len(memory) == 0 {
		return nil
	}
	start, end := span(memory)
	h := b.written.overlapping(start, end)
	if h == nil && writes {
		h = b.read.overlapping(start, end)
	}
	return h
}

// unordered is conflict without the holds of ordered calls. No other call holds what one
// of those writes, so a long queue on one buffer is passed in one step.
func (b *buffers) unordered(start, end uintptr, writes bool, ordered func(fmt.Stringer) bool) *hold {
	if start >= end {
		return nil
	}
	switch h := b.written.overlapping(start, end); {
	case h != nil && ordered(h.owner):
		return cmp.Or(b.unordered(start, h.start, writes, ordered), b.unordered(h.end, end, writes, ordered))
	case h == nil && writes:
		return b.read.overlappingExcept(start, end, ordered)
	default:
		return h
	}
}

func (b *buffers) refusal(h *hold) error {
	if h.in == &b.written {
		return fmt.Errorf("%w: %v writes it", ErrOverlap, h.owner)
	}
	return fmt.Errorf("%w: %v reads it", ErrOverlap, h.owner)
}

// hold takes memory on the heap, where it does not move.
func (e *Endpoint) hold(h *hold, memory []byte, writes bool) {
	if len(memory) == 0 {
		return
	}
	b := &e.buffers
	if h.in = &b.read; writes {
		h.in = &b.written
	}
	b.holds++
	h.start, h.end = span(memory)
	h.priority, h.reach, h.left, h.right = mix(b.holds), h.end, nil, nil
	if *h.in = (*h.in).insert(h); !e.anyHeld.Load() {
		e.anyHeld.Store(true)
	}
}

// AnyHeld reports whether CheckBuffer is worth calling. It is one load.
func (e *Endpoint) AnyHeld() bool { return e.anyHeld.Load() }

// CheckBuffer refuses memory that a pending call writes or, for a call that writes it,
// reads.
func (e *Endpoint) CheckBuffer(memory []byte, writes bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if h := e.buffers.conflict(memory, writes); h != nil {
		return e.buffers.refusal(h)
	}
	if e.buffers.read == nil && e.buffers.written == nil {
		e.anyHeld.Store(false)
	}
	return nil
}

// Holds are those of a collective: for what it writes, and for what it only reads.
type Holds [2]*hold

// HoldBuffers is CheckBuffer for a collective that keeps its buffers until it calls
// ReleaseBuffers. Calls for which ordered reports true end before it starts.
func (e *Endpoint) HoldBuffers(owner fmt.Stringer, written, read []byte, ordered func(other fmt.Stringer) bool) (holds Holds, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, memory := range [...][]byte{written, read} {
		start, end := span(memory)
		if h := e.buffers.unordered(start, end, i == 0, ordered); h != nil {
			return holds, e.buffers.refusal(h)
		}
	}
	for i, memory := range [...][]byte{written, read} {
		if len(memory) > 0 {
			holds[i] = e.buffers.spare.get()
			holds[i].owner = owner
			e.hold(holds[i], memory, i == 0)
		}
	}
	return holds, nil
}

// ReleaseBuffers ends what HoldBuffers began.
func (e *Endpoint) ReleaseBuffers(holds Holds) {
	if holds == (Holds{}) {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, h := range holds {
		if h != nil {
			h.release()
			*h = hold{}
			e.buffers.spare.put(h)
		}
	}
}
