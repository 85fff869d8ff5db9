//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

// Peers that are not ranks. Both lie beyond any MPI rank, and far from the
// world.NoRank that Rank(0)-1 gives.
const (
	AnySource Rank = 1<<31 + 1 // receive from whoever sends
	ProcNull  Rank = 1<<31 + 2 // nobody: the call does nothing, and returns at once
)

// AnyTag receives a message whatever its tag.
const AnyTag = -1

// MaxTag returns the greatest tag of a message, or 0 before [Init]. That is
// MPI_TAG_UB less the top sixteenth, which [Comm.CreateGroup] uses.
func MaxTag() int {
	if worldComm.Load() == nil {
		return 0
	}
	return maxTag()
}

func maxTag() int { return tagBound - tagBound/16 }

// Status describes a message that was received or probed. From [ProcNull] it
// has that Source, [AnyTag] and no elements. For other requests it is zero.
type Status struct {
	Source Rank
	Tag    int
	Count  int // whole elements of the type that the call was given
	Bytes  int
}

// An envelope is the peer and tag of a call, as C takes them.
type envelope struct{ peer, tag C.int }

type direction bool

const incoming, outgoing direction = true, false

func (c *Comm) envelope(way direction, peer Rank, tag int) (envelope, error) {
	e := envelope{C.int(peer), C.int(tag)}
	switch {
	case peer < c.size:
	case peer == ProcNull:
		e.peer = C.TUTTI_PROC_NULL
	case peer == AnySource && way == incoming:
		e.peer = C.TUTTI_ANY_SOURCE
	default:
		return e, c.outOfRange(ErrRank, peer)
	}
	if tag == AnyTag && way == incoming {
		e.tag = C.TUTTI_ANY_TAG
	} else if tag < 0 || tag > maxTag() {
		return e, ErrTag.because("tag %d is out of range: tags run from 0 to %d", tag, maxTag())
	}
	return e, nil
}

// statusOf converts what C reports about a message of elements of width bytes.
func statusOf(raw *C.tutti_status, width int) (Status, error) {
	s := Status{Source: Rank(raw.source), Tag: int(raw.tag), Bytes: int(raw.bytes)}
	if width > 0 {
		s.Count = s.Bytes / width
	}
	if raw.source == C.TUTTI_PROC_NULL {
		s.Source = ProcNull
	} else if raw.source < 0 {
		return Status{}, ErrRank.because("MPI reports a message from rank %d", raw.source)
	}
	if s.Tag > maxTag() {
		return s, ErrTag.because("AnyTag matched the reserved tag %d, as when rank %d is in CreateGroup "+
			"on this communicator: create groups from a Dup", s.Tag, s.Source)
	}
	return s, nil
}

// receivedStatus is statusOf for a message that was meant for room bytes.
func receivedStatus(raw *C.tutti_status, width, room int) (Status, error) {
	s, err := statusOf(raw, width)
	switch {
	case err != nil:
		return s, err
	case s.Bytes > room:
		return s, ErrTruncate.because("discarded a message of %d bytes from rank %d: the buffer holds %d",
			s.Bytes, s.Source, room)
	case s.Count*width != s.Bytes:
		return s, ErrType.because("the message of %d bytes from rank %d is not a whole number of %d-byte elements",
			s.Bytes, s.Source, width)
	}
	return s, nil
}
