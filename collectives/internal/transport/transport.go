// Package transport defines the network of a job: how bytes get from any rank to
// any other. Its subpackages do that over MPI, over TCP and within one process,
// and overshm is the short cut between the ranks of a host. They know nothing of
// groups, matching or collectives.
package transport

import (
	"reflect"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/world"
)

// MaxFrame is the size limit of a frame, head and body together.
const MaxFrame = 64<<10 + 256

// A Transport carries frames, which are small and arrive unasked, and
// transfers, which have any size and go straight from buffer to buffer.
//
// Its methods are safe for concurrent use and are never given the caller's own
// rank. Send, Pull and Push never block and never call back, so the caller may
// hold its own lock, and may call them from a callback.
type Transport interface {
	Rank() world.Rank
	Size() world.Rank

	// Start begins delivery to h. It is called once, before anything is sent.
	Start(h Handler)

	// Send queues a copy of head followed by body as one frame. Frames to one
	// rank arrive in order; those to a rank that is gone are dropped. The
	// caller bounds how many are under way.
	Send(to world.Rank, head, body []byte)

	// Pull awaits a transfer that fills into, which is not empty, and then
	// calls done. The caller gets the id to the sender.
	Pull(from world.Rank, into []byte, done func()) (transferID uint32, t Transfer)

	// Push sends data to the Pull that issued transferID, which expects exactly
	// that length. It calls done once it no longer reads data. Frames may
	// overtake a transfer.
	Push(to world.Rank, transferID uint32, data []byte, done func()) Transfer

	// Poll delivers what has arrived, on the caller's goroutine and without
	// blocking, and reports whether anything moved.
	Poll() bool

	// NeedsPolling reports whether nothing moves without Poll. Otherwise the
	// transport's own goroutines deliver too, only later.
	NeedsPolling() bool

	// Patience is how long a waiting rank should Poll before it sleeps.
	Patience() time.Duration

	// Close sends what is queued, leaves the job in good order and frees
	// everything. It may wait for other ranks to close, unless hurry is set,
	// and goes on delivering meanwhile. No callback runs after it returns.
	Close(hurry bool) error

	// Abort reports cause and ends the job with a non-zero status.
	Abort(cause error)
}

// A Handler is told what arrives. Calls about one peer come one at a time and
// in order. A Handler does not block.
type Handler interface {
	// Frame lends the handler a frame until it returns.
	Frame(from world.Rank, frame []byte)

	// Gone says that nothing more will come from a rank. The cause is nil if
	// the rank closed its transport; that is told, after the rank's last
	// frame, at least to those who send to it. A rank that was lost is told to
	// everyone.
	Gone(rank world.Rank, cause error)
}

// A Transfer is one side of a Pull and its Push. If the peer is gone or has
// cancelled, done may never be called.
type Transfer interface {
	// Cancel reports whether the transport has let go of the buffer. Only MPI
	// may hold on to it. It does not disturb other traffic, and like Send it
	// may be called under the lock that callbacks take.
	Cancel() bool
}

// A NativeProvider is a Transport with collectives of its own.
type NativeProvider interface {
	// NewNative is collective over members. No member may be in another
	// NewNative of the same members.
	NewNative(members []world.Rank) (Native, error)

	// ReducesRight reports whether its reductions give Go's answers.
	ReducesRight(kind reflect.Kind, op kernel.Op) bool
}

// Native is a transport's own collectives, among members numbered from 0. They
// block, and cannot be interrupted.
type Native interface {
	AllReduce(buf []byte, kind reflect.Kind, op kernel.Op) error
	Reduce(buf []byte, kind reflect.Kind, op kernel.Op, root int) error
	Broadcast(buf []byte, root int) error
	Free() error
}
