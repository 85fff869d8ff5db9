//go:build cgo && !nompi

package mpi

/*
#cgo noescape tutti_send
#cgo nocallback tutti_send
#cgo noescape tutti_recv
#cgo nocallback tutti_recv
#cgo noescape tutti_sendrecv
#cgo nocallback tutti_sendrecv
#cgo noescape tutti_probe
#cgo nocallback tutti_probe
#cgo noescape tutti_isend
#cgo nocallback tutti_isend
#cgo noescape tutti_irecv
#cgo nocallback tutti_irecv
#include "shim.h"
*/
import "C"

import "github.com/tutti-hpc/tutti/internal/elem"

// enterMessage admits a call that moves elements of type T, if its arguments hold.
func enterMessage[T any](c *Comm, way direction, peer Rank, tag int) (t datatype, e envelope, err error) {
	if t, err = typeOf[T](); err != nil {
		return t, e, err
	}
	if err = c.enter(); err != nil {
		return t, e, err
	}
	if e, err = c.envelope(way, peer, tag); err != nil {
		c.leave()
	}
	return t, e, err
}

// Send sends buf to one rank (MPI_Send). It may block until that rank receives.
func Send[T any](c *Comm, buf []T, to Rank, tag int) error {
	if code := scalarCode[T](); code != notScalar && c.plainEnvelope(to, tag) && c.enter() == nil {
		result := C.tutti_send(c.handle, first(buf), C.int64_t(len(buf)), code, C.int(to), C.int(tag), false)
		return c.leaveWith("Send", result)
	}
	return failure("Send", send(c, buf, to, tag, false))
}

// Ssend is [Send], but always blocks until the receive has begun (MPI_Ssend).
func Ssend[T any](c *Comm, buf []T, to Rank, tag int) error {
	return failure("Ssend", send(c, buf, to, tag, true))
}

func send[T any](c *Comm, buf []T, to Rank, tag int, synchronous C.bool) error {
	t, e, err := enterMessage[T](c, outgoing, to, tag)
	if err != nil {
		return err
	}
	defer c.leave()
	return check(C.tutti_send(c.handle, address(elem.Bytes(buf)), count(t, buf), t.code, e.peer, e.tag, synchronous))
}

// Recv waits for a message and stores it at the start of buf (MPI_Mprobe and
// MPI_Mrecv). A message longer than buf gives [ErrTruncate], and one that is not
// a whole number of elements [ErrType]. Either is discarded, buf is unchanged,
// and the Status describes it.
func Recv[T any](c *Comm, buf []T, from Rank, tag int) (Status, error) {
	t, e := datatype{code: scalarCode[T]()}, envelope{C.int(from), C.int(tag)}
	if t.code == notScalar || !c.plainEnvelope(from, tag) || c.enter() != nil {
		var err error
		if t, e, err = enterMessage[T](c, incoming, from, tag); err != nil {
			return Status{}, failure("Recv", err)
		}
	}
	var raw C.tutti_status
	width := widthOf[T]()
	room := len(buf) * width
	code := C.tutti_recv(c.handle, first(buf), C.int64_t(room), C.int64_t(width), t.code, e.peer, e.tag, &raw)
	if code == 0 && int(raw.bytes) == room && int(raw.tag) == tag && room > 0 {
		c.leave()
		return Status{Source: Rank(raw.source), Tag: tag, Count: len(buf), Bytes: room}, nil
	}
	defer c.leave()
	return received("Recv", code, &raw, width, room)
}

func received(call string, code C.int, raw *C.tutti_status, width, room int) (Status, error) {
	if code != 0 {
		return Status{}, failure(call, describe(code))
	}
	status, err := receivedStatus(raw, width, room)
	return status, failure(call, err)
}

// RecvNew is [Recv] into a new slice of the message's length.
func RecvNew[T any](c *Comm, from Rank, tag int) ([]T, Status, error) {
	t, e, err := enterMessage[T](c, incoming, from, tag)
	if err != nil {
		return nil, Status{}, failure("RecvNew", err)
	}
	defer c.leave()
	var (
		message C.tutti_handle
		raw     C.tutti_status
	)
	if err := check(C.tutti_match(c.handle, e.peer, e.tag, &message, &raw)); err != nil {
		return nil, Status{}, failure("RecvNew", err)
	}
	buf := make([]T, int(raw.bytes)/max(t.width, 1))
	room := elem.Bytes(buf)
	code := C.tutti_recv_matched(message, raw.bytes, address(room), C.int64_t(len(room)), C.int64_t(t.width), t.code)
	status, err := received("RecvNew", code, &raw, t.width, int(raw.bytes))
	if err != nil {
		return nil, status, err
	}
	return buf, status, nil
}

// Sendrecv sends src and receives into dst at the same time, so that a ring of
// ranks cannot deadlock. It receives as [Recv] does. If the slices overlap, it
// sends a copy of src, like MPI_Sendrecv_replace.
func Sendrecv[T any](c *Comm, dst []T, from Rank, recvTag int, src []T, to Rank, sendTag int) (Status, error) {
	t, in, err := enterMessage[T](c, incoming, from, recvTag)
	if err != nil {
		return Status{}, failure("Sendrecv", err)
	}
	defer c.leave()
	out, err := c.envelope(outgoing, to, sendTag)
	if err != nil {
		return Status{}, failure("Sendrecv", err)
	}
	room, data := elem.Bytes(dst), apart(dst, src)
	var raw C.tutti_status
	code := C.tutti_sendrecv(c.handle, address(room), C.int64_t(len(room)), C.int64_t(t.width), in.peer, in.tag,
		address(data), count(t, src), out.peer, out.tag, t.code, &raw)
	return received("Sendrecv", code, &raw, t.width, len(room))
}

// Probe waits for a message and describes it, counting elements of type T, but
// leaves it to be received (MPI_Probe). Another goroutine may receive it first;
// [RecvNew] has no such gap.
func Probe[T any](c *Comm, from Rank, tag int) (Status, error) {
	status, _, err := probe[T](c, from, tag, true)
	return status, failure("Probe", err)
}

// Iprobe is [Probe] without the wait (MPI_Iprobe).
func Iprobe[T any](c *Comm, from Rank, tag int) (status Status, found bool, err error) {
	status, found, err = probe[T](c, from, tag, false)
	return status, found, failure("Iprobe", err)
}

func probe[T any](c *Comm, from Rank, tag int, block C.bool) (Status, bool, error) {
	t, e, err := enterMessage[T](c, incoming, from, tag)
	if err != nil {
		return Status{}, false, err
	}
	defer c.leave()
	var raw C.tutti_status
	if err := check(C.tutti_probe(c.handle, e.peer, e.tag, block, &raw)); err != nil || !raw.done {
		return Status{}, false, err
	}
	status, err := statusOf(&raw, t.width)
	return status, err == nil, err
}

// Isend starts a [Send] (MPI_Isend). Do not change buf until the request completes.
func Isend[T any](c *Comm, buf []T, to Rank, tag int) (*Request, error) {
	t, e, err := enterMessage[T](c, outgoing, to, tag)
	if err != nil {
		return nil, failure("Isend", err)
	}
	defer c.leave()
	r, data := &Request{call: "Isend"}, elem.Bytes(buf)
	r.pin(data)
	return r.started(check(C.tutti_isend(c.handle, address(data), count(t, buf), t.code, e.peer, e.tag, &r.handle)))
}

// Irecv starts a receive (MPI_Irecv). Do not touch buf until the request
// completes. Unlike [Recv] it cannot learn the size first, so a message longer
// than buf ends the job.
func Irecv[T any](c *Comm, buf []T, from Rank, tag int) (*Request, error) {
	t, e, err := enterMessage[T](c, incoming, from, tag)
	if err != nil {
		return nil, failure("Irecv", err)
	}
	defer c.leave()
	room := elem.Bytes(buf)
	r := &Request{call: "Irecv", receive: true, width: t.width, room: len(room)}
	if from == ProcNull {
		return nullReceive(r), nil
	}
	if tag == AnyTag {
		r.anyTagOn = c
	}
	r.pin(room)
	return r.started(check(C.tutti_irecv(c.handle, address(room), count(t, buf), t.code, e.peer, e.tag, &r.handle)))
}
