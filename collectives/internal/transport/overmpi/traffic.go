//go:build cgo && !nompi

package overmpi

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/world"
)

const (
	frameTag = 0
	maxSpare = 8
)

// An operation is a request that MPI has not completed.
type operation struct {
	owner      *Transport
	request    *mpi.Request
	frame      []byte // of a Send, to reuse
	done       func() // of a transfer
	transferID int    // of a pull
}

// track is called with mu held, on the results of starting a request.
func (t *Transport) track(op *operation, request *mpi.Request, err error) *operation {
	op.owner, op.request = t, request
	if err != nil {
		t.failure = cmp.Or(t.failure, err)
		return op
	}
	t.pending = append(t.pending, op)
	return op
}

// Send implements transport.Transport.
func (t *Transport) Send(to world.Rank, head, body []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.silent {
		return
	}
	var frame []byte
	if last := len(t.spare) - 1; last >= 0 {
		frame, t.spare = t.spare[last][:0], t.spare[:last]
	}
	frame = binary.LittleEndian.AppendUint64(append(append(frame, head...), body...), t.sent[to])
	t.sent[to]++
	request, err := mpi.Isend(t.frames, frame, to, frameTag)
	if err == nil {
		var done bool // usually at once
		if _, done, err = request.Test(); done && err == nil {
			t.keepSpare(frame)
			return
		}
	}
	t.track(&operation{frame: frame}, request, err)
}

func (t *Transport) keepSpare(frame []byte) {
	if len(t.spare) < maxSpare {
		t.spare = append(t.spare, frame)
	}
}

// Pull implements transport.Transport.
func (t *Transport) Pull(from world.Rank, into []byte, done func()) (uint32, transport.Transfer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.transferID = t.transferID%mpi.MaxTag() + 1; t.transferIDs[t.transferID]; {
		t.transferID = t.transferID%mpi.MaxTag() + 1
	}
	t.transferIDs[t.transferID] = true
	request, err := mpi.Irecv(t.bulk, into, from, t.transferID)
	return uint32(t.transferID), t.track(&operation{done: done, transferID: t.transferID}, request, err)
}

// Push implements transport.Transport.
func (t *Transport) Push(to world.Rank, transferID uint32, data []byte, done func()) transport.Transfer {
	t.mu.Lock()
	defer t.mu.Unlock()
	request, err := mpi.Isend(t.bulk, data, to, int(transferID))
	return t.track(&operation{done: done}, request, err)
}

// Cancel implements transport.Transfer. MPI cancels only a receive that has
// matched nothing.
func (op *operation) Cancel() bool {
	t := op.owner
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.Index(t.pending, op)
	if i < 0 || op.transferID == 0 {
		return i < 0
	}
	if cancelled, _ := op.request.Cancel(); !cancelled { // Poll reports an error
		return false
	}
	t.pending = slices.Delete(t.pending, i, i+1)
	t.voids++
	return true
}

// Poll implements transport.Transport.
func (t *Transport) Poll() bool {
	if !t.polling.TryLock() {
		return false
	}
	defer t.polling.Unlock()
	if t.deaf {
		return false
	}
	before := t.inbox.delivered
	err := t.reap(t.inbox.deliver(t.handler))
	for _, op := range t.finished {
		op.done()
	}
	moved := t.inbox.delivered > before || len(t.finished) > 0
	t.finished = slices.Delete(t.finished, 0, len(t.finished))
	if err != nil {
		t.deaf = true
		t.handler.Gone(t.Rank(), err)
	}
	return moved
}

// reap moves completed transfers to finished. It returns the transport's first
// failure, which err may be.
func (t *Transport) reap(err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failure = cmp.Or(t.failure, err)
	t.pending = slices.DeleteFunc(t.pending, func(op *operation) bool {
		_, done, err := op.request.Test()
		switch {
		case err != nil:
			t.failure = cmp.Or(t.failure, err)
		case !done:
		case op.done != nil:
			t.finished = append(t.finished, op)
			delete(t.transferIDs, op.transferID)
		default:
			t.keepSpare(op.frame)
		}
		return done
	})
	if t.voids > 0 {
		t.discardVoid()
	}
	return t.failure
}

// discardVoid receives a push whose pull was cancelled, or its sender would
// never get its buffer back. Any other push finds its pull waiting.
func (t *Transport) discardVoid() {
	status, found, err := mpi.Iprobe[byte](t.bulk, mpi.AnySource, mpi.AnyTag)
	if t.failure = cmp.Or(t.failure, err); found {
		t.voids--
		request, err := mpi.Irecv(t.bulk, make([]byte, status.Bytes), status.Source, status.Tag)
		t.track(&operation{done: func() {}, transferID: status.Tag}, request, err)
	}
}
