// Package match delivers messages to the receives that want them, by group, tag
// and source. Users' messages and those of collectives go the same two ways.
//
// A small message is eager: it travels at once, and waits at the receiver if no
// receive is posted. A large one makes a rendezvous: it stays with its sender
// until a receive has matched its request to send.
//
// An [Endpoint] has a [Context] for each group, and that a [Channel] for each
// tag. All ranks here are job ranks. The endpoint's one lock guards everything,
// and unexported methods expect it held unless they take it.
package match

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/overshm"
	"github.com/tutti-hpc/tutti/world"
)

// Rank is a rank of the job.
type Rank = world.Rank

// Grace is how long a call that has begun to move may stand still, once its
// context has ended or its group has broken.
const Grace = time.Second

// An Endpoint is one rank's end of all its transports.
type Endpoint struct {
	Engine *progress.Engine

	// OnUnclaimed is told of the first message that comes for a context after it has
	// closed. It is set before any is.
	OnUnclaimed func(Unclaimed)

	// Timed has requests record how long their data moved.
	Timed atomic.Bool

	me  Rank
	net transport.Transport

	// These are read without the lock, to find out whether it is worth taking.
	host      atomic.Pointer[overshm.Transport] // nil without shared memory
	copying   atomic.Bool                       // copiers is not empty
	moving    atomic.Int32                      // rendezvous whose data is under way
	transfers atomic.Int32                      // those of them on the network
	anyHeld   atomic.Bool                       // buffers may not be empty

	lastCollective atomic.Pointer[Context] // nil if lastMessage is later

	mu       sync.Mutex
	routes   map[Rank]*route
	oneHost  bool // every route is local
	polling  bool // shared memory is being polled
	fromHost overshm.Handler
	header   header // of the frame being sent

	contexts map[uint64]*Context
	recent   *Channel // spares most frames the maps
	closed   map[uint64]closure
	retired  bool // no further context will be opened
	controls []func()

	clock      uint64 // orders receives, and numbers rendezvous
	rendezvous map[uint64]*rendezvous
	copiers    list[pair] // those with something to read, or to send in pieces
	typeNames  map[uint64]string
	watchers   watchers
	buffers    buffers

	activity    uint64
	lastMessage Need

	spareArrivals   spares[arrival]
	spareRendezvous spares[rendezvous]
}

// NewEndpoint starts the transport and the engine.
func NewEndpoint(net transport.Transport, policy *progress.Policy) *Endpoint {
	e := &Endpoint{
		me: net.Rank(), net: net, routes: map[Rank]*route{}, contexts: map[uint64]*Context{}, closed: map[uint64]closure{},
		rendezvous: map[uint64]*rendezvous{}, typeNames: map[uint64]string{},
		watchers: watchers{byDone: map[<-chan struct{}]*watcher{}},
	}
	e.Engine = progress.New(e, policy)
	net.Start(e)
	e.Engine.Start()
	return e
}

// Frame implements transport.Handler.
func (e *Endpoint) Frame(from Rank, frame []byte) {
	e.mu.Lock()
	defer e.unlockAndDispatch()
	e.deliverFromRing(from) // which is older
	e.deliver(from, frame)
}

func (e *Endpoint) deliver(from Rank, frame []byte) {
	var h header
	body := frame[copy(bytesOf(&h), frame):]
	if ch := e.recent; ch != nil && h.kind < kindControl && ch.context.id == h.context && ch.tag == h.tag {
		ch.deliver(from, &h, body)
		return
	}
	switch c := e.contexts[h.context]; {
	case h.kind == kindHello:
	case h.kind == kindTypeName:
		e.typeNames[h.typeID] = string(body)
	case c != nil:
		c.deliver(from, &h, body)
	case e.closed[h.context] == 0 && !e.retired:
		e.context(h.context).deliver(from, &h, body)
	case h.kind != kindLeft:
		e.arriveTooLate(from, &h)
	}
}

// unlockAndDispatch hands out the control messages that came under the lock.
func (e *Endpoint) unlockAndDispatch() {
	controls := e.controls
	if controls != nil {
		e.controls = nil
	}
	e.mu.Unlock()
	for _, handle := range controls {
		handle()
	}
}

// Gone implements transport.Handler.
func (e *Endpoint) Gone(rank Rank, cause error) {
	r := e.drain(rank)
	e.mu.Lock()
	defer e.mu.Unlock()
	r.reported = true
	if cause != nil {
		r.lost = fmt.Errorf("job rank %d is lost: %w", rank, cause)
	}
	for _, c := range e.contexts {
		c.noteGone(r)
	}
}

// drain delivers what a rank that has gone has left in shared memory.
func (e *Endpoint) drain(rank Rank) *route {
	e.mu.Lock()
	defer e.unlockAndDispatch()
	r := e.route(rank)
	r.gone = true
	e.deliverFromRing(rank)
	if host := e.host.Load(); host != nil && r.hostRank != otherHost {
		host.Forget(r.hostRank)
	}
	return r
}

func (e *Endpoint) deliverFromRing(rank Rank) {
	host := e.host.Load()
	if host == nil {
		return
	}
	for r := e.route(rank); r.hostRank != otherHost && host.Deliver(r.hostRank, e.fromHost); {
		e.expect() // a frame may have made work
	}
}

// Retire treats every context that is not open as closed, so that nobody waits
// for this rank to join a new group. Frames that have found no room in shared
// memory go over the network, which knows how to finish sending at its Close.
func (e *Endpoint) Retire() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.retired = true
	for _, c := range e.contexts {
		if c.members == nil {
			c.leave(otherwise)
		}
	}
	for _, r := range e.routes {
		e.divertBacklog(r)
	}
}

// Close stops the engine and frees shared memory, once every context is closed
// or broken, and the network closed.
func (e *Endpoint) Close() {
	e.Engine.Stop()
	for i := 0; i < maxPolls && e.PollHost(); i++ {
		continue // for OnUnclaimed
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watchers.sweep()
	if host := e.host.Swap(nil); host != nil {
		host.Close()
	}
}
