package overshm

import "errors"

// An Offer is a word of a sender's on which it and the receiver decide what
// becomes of a large message. Each side can then decide without waiting for the
// other: the sender to cancel, the receiver to accept and to read.
type Offer uint16

// NoOffer is what a sender gets when all of its words are in use.
const NoOffer Offer = 0

const maxOffers = 512

// A word holds the id of its message, above these bits.
const (
	accepted = 1 << iota
	reading
	revoked
	idShift = iota
)

// ErrRevoked says that the sender took its buffer back before it was read.
var ErrRevoked = errors.New("the sender has revoked the message")

var errNoReads = errors.New("the system allows no reads of this rank's memory")

// Offer starts to offer the message with this id, which is never used again.
func (t *Transport) Offer(id uint64) Offer {
	last := len(t.freeOffers) - 1
	if last < 0 {
		return NoOffer
	}
	o := t.freeOffers[last]
	t.freeOffers = t.freeOffers[:last]
	t.offers[o].Store(id << idShift)
	return o
}

// Withdraw reports whether it came before Accept, which will then fail.
func (t *Transport) Withdraw(o Offer, id uint64) bool {
	return t.offers[o].CompareAndSwap(id<<idShift, 0)
}

// Revoke fails every Read that has not ended, and reports whether none is under way.
func (t *Transport) Revoke(o Offer) bool { return t.offers[o].Or(revoked)&reading == 0 }

// EndOffer frees the word. A Read that is still under way fails.
func (t *Transport) EndOffer(o Offer) {
	t.offers[o].Store(0)
	t.freeOffers = append(t.freeOffers, o)
}

// Accept reports whether it came before Withdraw, which will then fail.
func (t *Transport) Accept(from int, o Offer, id uint64) bool {
	return t.links[from].offers[o].CompareAndSwap(id<<idShift, id<<idShift|accepted)
}

// Read copies from the buffer of an accepted offer. Any error but ErrRevoked says
// that the system does not allow it, and that the sender has to send the data.
func (t *Transport) Read(from int, o Offer, id uint64, dst []byte, address uintptr) error {
	l := &t.links[from]
	if l.noReads {
		return errNoReads
	}
	word, idle := &l.offers[o], id<<idShift|accepted
	if !word.CompareAndSwap(idle, idle|reading) {
		return ErrRevoked
	}
	err := l.peer.Read(dst, address)
	if !word.CompareAndSwap(idle|reading, idle) {
		word.CompareAndSwap(idle|reading|revoked, idle|revoked)
		return ErrRevoked
	}
	l.noReads = err != nil
	return err
}
