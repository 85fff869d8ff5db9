//go:build cgo && !nompi

package mpi

/*
#cgo noescape tutti_post
#cgo nocallback tutti_post
#cgo noescape tutti_recv_section
#cgo nocallback tutti_recv_section
#include "shim.h"
*/
import "C"

import (
	"cmp"

	"github.com/tutti-hpc/tutti/internal/elem"
)

// View is a [Section] of a slice, to send or to receive into without a copy.
// Its methods are the functions of the same names, with the picked elements, in
// order, for the buffer. The peer may use a plain slice or any other view.
// Elements outside the section remain the caller's throughout.
type View struct {
	memory   []byte // from the first element on
	section  Section
	datatype datatype
	err      error
}

// ViewOf returns section s of buf. If s does not fit buf, every call on the view
// is refused.
func ViewOf[T any](buf []T, s Section) View {
	t, err := typeOf[T]()
	if err = cmp.Or(err, s.err); err != nil {
		return View{err: err}
	}
	if len(buf) < s.needs {
		return View{err: ErrCount.because("the section needs a slice of %d elements, but this one has %d", s.needs, len(buf))}
	}
	if !s.partial {
		s.run = len(buf)
	}
	if t.width == 0 {
		s.axes = nil
	}
	return View{memory: elem.Bytes(buf[s.start:]), section: s, datatype: t}
}

// Issend starts an [Ssend] (MPI_Issend): the request completes only once the
// receive has begun. Do not change buf until then.
func Issend[T any](c *Comm, buf []T, to Rank, tag int) (*Request, error) {
	return ViewOf(buf, Section{}).post(c, "Issend", C.TUTTI_ISSEND, to, tag)
}

// Send is [Send] of the view.
func (v View) Send(c *Comm, to Rank, tag int) error {
	r, err := v.post(c, "Send", C.TUTTI_ISEND, to, tag)
	if err == nil {
		_, err = r.Wait()
	}
	return err
}

// Recv is [Recv] into the view.
func (v View) Recv(c *Comm, from Rank, tag int) (Status, error) {
	e, err := v.enter(c, incoming, from, tag)
	if err != nil {
		return Status{}, failure("Recv", err)
	}
	defer c.leave()
	var (
		raw   C.tutti_status
		words [usualWords]C.int64_t
	)
	code := C.tutti_recv_section(c.handle, address(v.memory), &v.section.encode(words[:0], v.datatype)[0],
		C.int64_t(v.bytes()), C.int64_t(v.datatype.width), v.datatype.code, e.peer, e.tag, &raw)
	return received("Recv", code, &raw, v.datatype.width, v.bytes())
}

// Isend is [Isend] of the view.
func (v View) Isend(c *Comm, to Rank, tag int) (*Request, error) {
	return v.post(c, "Isend", C.TUTTI_ISEND, to, tag)
}

// Irecv is [Irecv] into the view.
func (v View) Irecv(c *Comm, from Rank, tag int) (*Request, error) {
	return v.post(c, "Irecv", C.TUTTI_IRECV, from, tag)
}

// SendInit is [SendInit] of the view.
func (v View) SendInit(c *Comm, to Rank, tag int) (*Request, error) {
	return v.post(c, "SendInit", C.TUTTI_SEND_INIT, to, tag)
}

// RecvInit is [RecvInit] into the view.
func (v View) RecvInit(c *Comm, from Rank, tag int) (*Request, error) {
	return v.post(c, "RecvInit", C.TUTTI_RECV_INIT, from, tag)
}

// usualWords hold the encoding of a section of up to four dimensions.
const usualWords = 8

func (v View) bytes() int { return v.section.length() * v.datatype.width }

// enter admits a call on the view, if its arguments hold.
func (v View) enter(c *Comm, way direction, peer Rank, tag int) (envelope, error) {
	if v.err != nil {
		return envelope{}, v.err
	}
	_, e, err := enterMessage[byte](c, way, peer, tag)
	return e, err
}

// post makes a request of any mode.
func (v View) post(c *Comm, call string, mode C.tutti_mode, peer Rank, tag int) (*Request, error) {
	r := &Request{
		call: call, width: v.datatype.width, room: v.bytes(),
		receive:    mode == C.TUTTI_IRECV || mode == C.TUTTI_RECV_INIT,
		persistent: mode == C.TUTTI_SEND_INIT || mode == C.TUTTI_RECV_INIT,
	}
	e, err := v.enter(c, direction(r.receive), peer, tag)
	if err != nil {
		return nil, failure(call, err)
	}
	defer c.leave()
	switch {
	case peer != ProcNull:
		if tag == AnyTag {
			r.anyTagOn = c
		}
		var words [usualWords]C.int64_t
		r.pin(v.memory)
		err = check(C.tutti_post(c.handle, mode, address(v.memory), &v.section.encode(words[:0], v.datatype)[0],
			v.datatype.code, e.peer, e.tag, &r.handle))
	case r.receive:
		nullReceive(r)
	}
	if r.persistent {
		return r.prepared(err)
	}
	return r.started(err)
}
