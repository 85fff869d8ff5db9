//go:build cgo && !nompi

// Package overmpi is the transport over an MPI communicator, and the one place
// where collectives meets package mpi.
package overmpi

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/world"
)

// Comm is mpi.Comm.
type Comm = mpi.Comm

// closeTimeout is how long a rank in a hurry waits for the others to close.
const closeTimeout = time.Minute

// A Transport uses two private copies of a communicator: frames for frames and
// for making groups, and bulk for transfers, whose ids are its tags.
type Transport struct {
	frames, bulk *mpi.Comm
	finalizes    bool
	handler      transport.Handler

	polling  sync.Mutex // held to deliver, which keeps frames in order
	inbox    *inbox
	deaf     bool // after a failure or Close
	finished []*operation

	mu          sync.Mutex
	pending     []*operation
	spare       [][]byte
	sent        []uint64 // frames, to each rank
	transferIDs map[int]bool
	transferID  int
	voids       int // cancelled pulls whose push may still come
	silent      bool
	failure     error
}

// Open starts MPI if nobody has, and returns the transport over all ranks.
func Open(ctx context.Context) (*Transport, error) {
	finalizes, err := initialize(ctx)
	if err != nil {
		return nil, err
	}
	comm, err := mpi.World()
	if err != nil {
		return nil, err
	}
	t, err := Over(ctx, comm)
	if err == nil {
		t.finalizes = finalizes
	}
	return t, err
}

// Over returns the transport over the ranks of comm, which stays the caller's.
func Over(ctx context.Context, comm *mpi.Comm) (*Transport, error) {
	// Dup cannot be cancelled, so wait for everybody in a way that can.
	arrived, err := comm.Ibarrier()
	if err != nil {
		return nil, err
	}
	if _, err := arrived.WaitContext(ctx); err != nil {
		return nil, err
	}
	t := &Transport{sent: make([]uint64, comm.Size()), transferIDs: map[int]bool{}}
	if t.frames, err = comm.Dup(); err != nil {
		return nil, err
	}
	if t.bulk, err = comm.Dup(); err != nil {
		return nil, err
	}
	t.inbox = newInbox(t.frames)
	return t, nil
}

// Rank implements transport.Transport.
func (t *Transport) Rank() world.Rank { return t.frames.Rank() }

// Size implements transport.Transport.
func (t *Transport) Size() world.Rank { return t.frames.Size() }

// Start implements transport.Transport.
func (t *Transport) Start(h transport.Handler) { t.handler = h }

// NeedsPolling implements transport.Transport. MPI moves only when it is called.
func (*Transport) NeedsPolling() bool { return true }

// Patience implements transport.Transport. It is long, since nothing wakes a
// rank that sleeps but the end of its nap.
func (*Transport) Patience() time.Duration { return 10 * time.Millisecond }

// Close implements transport.Transport. Like MPI_Finalize it is collective.
func (t *Transport) Close(hurry bool) error {
	ctx := context.Background()
	if hurry {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, closeTimeout)
		defer cancel()
	}
	err := t.drain(ctx)

	t.polling.Lock()
	defer t.polling.Unlock()
	t.deaf = true
	if err != nil {
		return fmt.Errorf("MPI is left running, since other ranks have not closed: %w", err)
	}
	if err = errors.Join(t.inbox.close(), t.frames.Free(), t.bulk.Free()); err == nil && t.finalizes {
		return mpi.Finalize()
	}
	return err
}

// drain goes on answering until every rank closes, and then receives what is
// still on its way: MPI may reuse the communicators' ids.
func (t *Transport) drain(ctx context.Context) error {
	closing, err := t.frames.Ibarrier()
	if err != nil {
		return err
	}
	err = t.pollUntil(ctx, func() (bool, error) {
		_, done, err := closing.Test()
		return done, err
	})
	t.mu.Lock()
	t.silent = true
	t.mu.Unlock()
	if err != nil {
		return err
	}
	if err := mpi.Allreduce(t.frames, t.sent, t.sent, mpi.Sum); err != nil {
		return err
	}
	return t.pollUntil(ctx, func() (bool, error) {
		t.polling.Lock()
		defer t.polling.Unlock()
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.inbox.delivered == t.sent[t.Rank()] && len(t.pending) == 0, t.failure
	})
}

func (t *Transport) pollUntil(ctx context.Context, done func() (bool, error)) error {
	for ctx.Err() == nil {
		t.Poll()
		if ok, err := done(); ok || err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return ctx.Err()
}

// Abort implements transport.Transport.
func (t *Transport) Abort(cause error) {
	transport.Report(t.Rank(), cause)
	mpi.Abort(1)
}
