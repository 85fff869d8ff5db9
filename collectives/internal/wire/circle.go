// Package wire runs collectives over a transport, among any number of ranks.
package wire

import (
	"math/bits"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/collectives/internal/post"
	"github.com/tutti-hpc/tutti/collectives/internal/wait"
	"github.com/tutti-hpc/tutti/world"
)

// MaxRide is the largest payload that can ride in Agree.
const MaxRide = 64 << 10

// Segment is how much of a payload goes through an algorithm at a time. It
// bounds scratch memory, and lets the levels of a tree overlap.
const Segment = 1 << 20

// A Circle is the ranks that run an algorithm together, numbered from 0: a
// whole group, or its hosts' leaders. One goroutine uses it at a time.
type Circle struct {
	Box     *post.Box
	Monitor wait.Monitor
	Members []world.Rank // as job ranks
	Me      int

	ride []byte
}

// exchange sends out to member to, and fills in from member from. A member
// whose buffer is empty need not exist.
func (c *Circle) exchange(to int, out []byte, from int, in []byte) error {
	return c.Box.Exchange(c.Monitor, c.member(to), out, c.member(from), in)
}

func (c *Circle) send(to int, out []byte) error     { return c.exchange(to, out, to, nil) }
func (c *Circle) receive(from int, in []byte) error { return c.exchange(from, nil, from, in) }

// member takes i around the circle.
func (c *Circle) member(i int) world.Rank { return c.Members[c.wrap(i)] }

func (c *Circle) wrap(i int) int { return (i%len(c.Members) + len(c.Members)) % len(c.Members) }

// A cube arranges a circle for recursive doubling, which needs a power of two.
// The first members pair up, and the odd one of each pair stands for both.
// Neighbours combine first, so operands stay in rank order.
type cube struct{ size, pairs int }

func (c *Circle) cube() cube {
	size := 1 << (bits.Len(uint(len(c.Members))) - 1)
	return cube{size: size, pairs: len(c.Members) - size}
}

func (q cube) paired(member int) bool  { return member < 2*q.pairs }
func (q cube) outside(member int) bool { return q.paired(member) && member%2 == 0 }

// across returns the member that differs from this one in a bit of its corner.
func (q cube) across(member, bit int) int {
	corner := member - q.pairs
	if q.paired(member) {
		corner = member / 2
	}
	if corner ^= bit; corner < q.pairs {
		return 2*corner + 1
	}
	return corner + q.pairs
}

// combineWith combines mine with a peer's operand, the lower rank's first.
func (c *Circle) combineWith(peer int, k *kernel.Kernel, dst, mine, theirs []byte) {
	if peer < c.Me {
		k.Combine(dst, theirs, mine)
	} else {
		k.Combine(dst, mine, theirs)
	}
}

// Agree compares signatures by recursive doubling, and combines the payloads
// that ride along; an empty one counts for nothing. The verdict is s, or a
// conflict if the members differ. The result is good until the next call.
func (c *Circle) Agree(s call.Signature, payload []byte, k *kernel.Kernel) (verdict call.Signature, result []byte, err error) {
	a := agreement{Circle: c, signature: s, payload: payload, kernel: k}
	err = a.reach()
	return a.signature, a.payload, err
}

// Barrier returns once every member has called it.
func (c *Circle) Barrier() error {
	_, _, err := c.Agree(call.Signature{Pattern: call.Barrier}, nil, nil)
	return err
}

// An agreement is what a member has learnt so far.
type agreement struct {
	*Circle
	signature call.Signature
	payload   []byte
	kernel    *kernel.Kernel
}

func (a *agreement) reach() error {
	q := a.cube()
	if q.outside(a.Me) {
		a.tell(a.Me + 1)
		a.payload = nil // the answer includes it
		return a.hear(a.Me + 1)
	}
	if q.paired(a.Me) {
		if err := a.hear(a.Me - 1); err != nil {
			return err
		}
	}
	for bit := 1; bit < q.size; bit *= 2 {
		peer := q.across(a.Me, bit)
		a.tell(peer)
		if err := a.hear(peer); err != nil {
			return err
		}
	}
	if q.paired(a.Me) {
		a.tell(a.Me - 1)
	}
	return nil
}

// maxPart cuts a long payload in two letters. One would pass the size up to
// which MPI libraries send over TCP without asking first.
const maxPart = MaxRide * 3 / 4

func (a *agreement) tell(peer int) {
	a.Box.SendLetter(a.Members[peer], a.signature.Bytes(), call.Cut(a.payload, 0, maxPart))
	if len(a.payload) >= maxPart {
		a.Box.SendLetter(a.Members[peer], nil, a.payload[maxPart:])
	}
}

func (a *agreement) hear(peer int) error {
	letter, err := a.Box.ReceiveLetter(a.Monitor, a.Members[peer])
	if err != nil {
		return err
	}
	defer a.Box.Recycle(letter)
	if len(letter.Data) == call.SignatureSize+maxPart {
		rest, err := a.Box.ReceiveLetter(a.Monitor, a.Members[peer])
		if err != nil {
			return err
		}
		letter.Data = append(letter.Data, rest.Data...)
		a.Box.Recycle(rest)
	}
	var theirs call.Signature
	payload := letter.Data[copy(theirs.Bytes(), letter.Data):]
	switch {
	case theirs != a.signature:
		a.signature, a.payload = call.Signature{}, nil
	case len(payload) == 0:
	case len(a.payload) == 0:
		a.ride = append(a.ride[:0], payload...)
		a.payload = a.ride
	default:
		if cap(a.ride) < len(payload) {
			a.ride = make([]byte, len(payload))
		}
		a.combineWith(peer, a.kernel, a.ride[:len(payload)], a.payload, payload)
		a.payload = a.ride[:len(payload)]
	}
	return nil
}
