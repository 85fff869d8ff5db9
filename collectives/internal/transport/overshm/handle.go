package overshm

import "errors"

// A Handle is a word of a sender's on which it and the receiver decide what
// becomes of a large message. Each side can then decide without waiting for the
// other: the sender to cancel, the receiver to match and to read.
type Handle uint16

// NoHandle is what a sender gets when all of its words are in use.
const NoHandle Handle = 0

const maxHandles = 512

// A word holds the id of its message, above these bits.
const (
	matched = 1 << iota
	reading
	revoked
	idShift = iota
)

// ErrRevoked says that the sender took its buffer back before it was read.
var ErrRevoked = errors.New("the sender has revoked the message")

var errNoReads = errors.New("the system allows no reads of this rank's memory")

// Expose starts to expose the message with this id, which is never used again.
func (t *Transport) Expose(id uint64) Handle {
	last := len(t.freeHandles) - 1
	if last < 0 {
		return NoHandle
	}
	h := t.freeHandles[last]
	t.freeHandles = t.freeHandles[:last]
	t.handles[h].Store(id << idShift)
	return h
}

// Withdraw reports whether it came before Match, which will then fail.
func (t *Transport) Withdraw(h Handle, id uint64) bool {
	return t.handles[h].CompareAndSwap(id<<idShift, 0)
}

// Revoke fails every Read that has not ended, and reports whether none is under way.
func (t *Transport) Revoke(h Handle) bool { return t.handles[h].Or(revoked)&reading == 0 }

// Release frees the word. A Read that is still under way fails.
func (t *Transport) Release(h Handle) {
	t.handles[h].Store(0)
	t.freeHandles = append(t.freeHandles, h)
}

// Match reports whether it came before Withdraw, which will then fail.
func (t *Transport) Match(from int, h Handle, id uint64) bool {
	return t.links[from].handles[h].CompareAndSwap(id<<idShift, id<<idShift|matched)
}

// Read copies from the buffer of a message that has matched. Any error but ErrRevoked says
// that the system does not allow it, and that the sender has to send the data.
func (t *Transport) Read(from int, h Handle, id uint64, dst []byte, address uintptr) error {
	l := &t.links[from]
	if l.noReads {
		return errNoReads
	}
	word, idle := &l.handles[h], id<<idShift|matched
	if !word.CompareAndSwap(idle, idle|reading) {
		return ErrRevoked
	}
	err := l.peer.Read(dst, address)
	if !word.CompareAndSwap(idle|reading, idle) {
		word.CompareAndSwap(idle|reading|revoked, idle|revoked)
		return ErrRevoked
	}
	l.noReads = err != nil
	l.in.reads.Add(1)
	return err
}

// ReadsBy counts the reads that a rank has made of this one's buffers.
func (t *Transport) ReadsBy(rank int) uint32 { return t.links[rank].out.reads.Load() }
