package match

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// A Message is what to send or to receive. A receive takes only an equal type
// and count, unless it appends.
type Message struct {
	Peer  Rank // of a receive from AnySource: the sender, once there is one
	Type  *call.Type
	Count int
	Data  []byte

	// Appends makes a receive add a message of any length to Data, and set Count.
	Appends bool
}

// A Request is a send or a receive. Its zero value is ready to be started. Once
// it is done, its Message may be read.
type Request struct {
	Message

	// Nonblocking says that nobody may be waiting when the context ends.
	Nonblocking bool

	sending bool
	mode    progress.Mode
	source  Rank // that a receive asked for
	ctx     context.Context
	channel *Channel

	pair       *pair // nil while a receive from AnySource is unmatched
	queued     node[Request]
	order      uint64 // of a receive
	rendezvous *rendezvous
	watched    node[Request]
	hold       hold

	guarded  bool // see Changed
	checksum uint64
	waitsAs  *arrival // of a synchronous send to this rank itself

	// Moved is how long the data of a rendezvous took, if the endpoint is Timed.
	Moved time.Duration

	err         error
	done        atomic.Bool
	signal      progress.Signal
	doneChannel progress.DoneChannel
}

// Met implements progress.Condition: it reports whether r is done.
func (r *Request) Met() bool { return r.done.Load() }

// PrepareToSleep implements progress.Condition.
func (r *Request) PrepareToSleep() *progress.Signal { return &r.signal }

func (r *Request) String() string {
	if r.sending {
		return fmt.Sprint("an ISend to job rank ", r.source)
	}
	return fmt.Sprint("an IRecv from job rank ", r.source)
}

// Err returns the result of a request that is done.
func (r *Request) Err() error { return r.err }

// CallContext returns the context with which r was started.
func (r *Request) CallContext() context.Context { return r.ctx }

// Reset readies a request that has succeeded, and that nobody else has,
// for another start.
func (r *Request) Reset() {
	r.Data, r.ctx, r.done, r.guarded, r.Moved = nil, nil, atomic.Bool{}, false, 0
}

// Wait drives the rank's traffic until r is done or limit has passed, and
// reports whether it is done. It cancels r if its context ends.
func (r *Request) Wait(limit time.Duration) bool {
	if r.Met() {
		return true
	}
	e := r.channel.endpoint
	if done := e.Engine.Wait(r.ctx, r, r.mode, limit); done || r.ctx.Err() == nil {
		return done
	}
	e.mu.Lock()
	r.cancel(r.ctx.Err())
	e.mu.Unlock()
	return e.Engine.Wait(context.Background(), r, r.mode, progress.Forever)
}

// Done returns a channel that is closed when a nonblocking request is done.
func (r *Request) Done() <-chan struct{} {
	e := r.channel.endpoint
	e.Engine.PollHost() // for a caller that only looks, and never lets the background run
	e.mu.Lock()
	done, made := r.doneChannel.Get(e.Engine, r)
	e.mu.Unlock()
	if made {
		e.Engine.HandOver(r.mode)
	}
	return done
}

func (r *Request) finish(err error) {
	r.queued.remove()
	r.watched.remove()
	r.hold.release()
	if r.rendezvous != nil {
		r.rendezvous.end()
	}
	if m := r.waitsAs; m != nil { // it was cancelled
		r.waitsAs, m.sender = nil, nil
		m.from.discard(m)
	}
	if r.guarded && err == nil && r.Changed() {
		err = ErrChanged
	}
	r.doneChannel.Close()
	ch := r.channel // once it is done, r may be started again
	r.err = err
	r.done.Store(true)
	ch.notify(r)
}

func (ch *Channel) notify(r *Request) {
	r.signal.Notify()
	progress.AnyRequest.Notify()
	if ch.tag.ofCollectives() {
		ch.context.Changed.Notify()
	}
}
