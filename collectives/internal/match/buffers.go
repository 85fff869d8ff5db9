package match

import (
	"errors"
	"fmt"
	"unsafe"
)

// ErrOverlap says that a call was refused, and not started, because of its buffer.
var ErrOverlap = errors.New("a pending call still uses the buffer")

// A Hold is memory that a pending call reads or writes, and a node of a treap that is
// ordered by start and then by priority. Each node knows how far its subtree reaches.
type Hold struct {
	Owner fmt.Stringer // says which call

	start, end, reach uintptr
	priority          uint64
	left, right       *Hold
	in                **Hold // the root, or nil once it is released
}

// buffers are those of a rank's calls that were started for later.
type buffers struct {
	read, written *Hold
	holds         uint64
}

func span(memory []byte) (start, end uintptr) {
	start = uintptr(unsafe.Pointer(unsafe.SliceData(memory)))
	return start, start + uintptr(len(memory))
}

// conflict returns a hold that keeps a call from reading memory, or from writing it.
func (b *buffers) conflict(memory []byte, writes bool) *Hold {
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

func (b *buffers) refusal(h *Hold) error {
	if h.in == &b.written {
		return fmt.Errorf("%w: %v writes it", ErrOverlap, h.Owner)
	}
	return fmt.Errorf("%w: %v reads it", ErrOverlap, h.Owner)
}

// hold takes memory on the heap, where it does not move.
func (e *Endpoint) hold(h *Hold, memory []byte, writes bool) {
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

// mix is a bijection that looks random.
func mix(n uint64) uint64 {
	n *= 0x9e3779b97f4a7c15
	return (n ^ n>>32) * 0xd6e8feb86659fd93
}

func (h *Hold) release() {
	if h.in != nil {
		*h.in, h.in = (*h.in).remove(h), nil
	}
}

func (h *Hold) overlapping(start, end uintptr) *Hold {
	for h != nil && (h.end <= start || end <= h.start) {
		if h.left != nil && h.left.reach > start {
			h = h.left // if that has none, everything further right starts too late
		} else {
			h = h.right
		}
	}
	return h
}

func (h *Hold) before(other *Hold) bool {
	return h.start < other.start || h.start == other.start && mix(h.priority) < mix(other.priority)
}

func (h *Hold) updated() *Hold {
	h.reach = h.end
	if h.left != nil {
		h.reach = max(h.reach, h.left.reach)
	}
	if h.right != nil {
		h.reach = max(h.reach, h.right.reach)
	}
	return h
}

func (h *Hold) insert(added *Hold) *Hold {
	switch {
	case h == nil:
		return added
	case added.priority > h.priority:
		added.left, added.right = h.split(added)
		return added.updated()
	case added.before(h):
		h.left = h.left.insert(added)
	default:
		h.right = h.right.insert(added)
	}
	return h.updated()
}

func (h *Hold) split(at *Hold) (before, after *Hold) {
	switch {
	case h == nil:
		return nil, nil
	case h.before(at):
		h.right, after = h.right.split(at)
		return h.updated(), after
	default:
		before, h.left = h.left.split(at)
		return before, h.updated()
	}
}

func (h *Hold) remove(gone *Hold) *Hold {
	switch {
	case h == gone:
		return join(h.left, h.right)
	case gone.before(h):
		h.left = h.left.remove(gone)
	default:
		h.right = h.right.remove(gone)
	}
	return h.updated()
}

func join(before, after *Hold) *Hold {
	switch {
	case before == nil:
		return after
	case after == nil:
		return before
	case before.priority > after.priority:
		before.right = join(before.right, after)
		return before.updated()
	default:
		after.left = join(before, after.left)
		return after.updated()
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

// HoldBuffers is CheckBuffer for a collective that keeps dst and src until it calls
// ReleaseBuffers. Calls for which ordered reports true end before it starts.
func (e *Endpoint) HoldBuffers(holds *[2]Hold, dst, src []byte, ordered func(owner fmt.Stringer) bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, h := range [...]*Hold{e.buffers.conflict(dst, true), e.buffers.conflict(src, false)} {
		if h != nil && !ordered(h.Owner) {
			return e.buffers.refusal(h)
		}
	}
	e.hold(&holds[0], dst, true)
	e.hold(&holds[1], src, false)
	return nil
}

// ReleaseBuffers ends what HoldBuffers began.
func (e *Endpoint) ReleaseBuffers(holds *[2]Hold) {
	e.mu.Lock()
	defer e.mu.Unlock()
	holds[0].release()
	holds[1].release()
}
