// Package inproc is the transport whose ranks are goroutines of one process.
package inproc

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/world"
)

// A Transport is one rank's end. One goroutine makes all its callbacks.
type Transport struct {
	rank    world.Rank
	job     []*Transport
	stopped chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	events  []func(transport.Handler)
	closed  bool
	pulls   map[uint32]*pull
	lastID  uint32
	senders map[*Transport]bool // who is told when it closes
}

// NewJob returns the transports of a job of size ranks.
func NewJob(size int) []*Transport {
	job := make([]*Transport, size)
	for i := range job {
		t := &Transport{rank: world.Rank(i), job: job, stopped: make(chan struct{}), pulls: map[uint32]*pull{}, senders: map[*Transport]bool{}}
		t.changed.L = &t.mu
		job[i] = t
	}
	return job
}

// Rank implements transport.Transport.
func (t *Transport) Rank() world.Rank { return t.rank }

// Size implements transport.Transport.
func (t *Transport) Size() world.Rank { return world.Rank(len(t.job)) }

// Start implements transport.Transport.
func (t *Transport) Start(h transport.Handler) {
	go func() {
		defer close(t.stopped)
		for events := t.take(); events != nil; events = t.take() {
			for _, event := range events {
				event(h)
			}
		}
	}()
}

// take waits for events, and returns nil once the transport is closed.
func (t *Transport) take() (events []func(transport.Handler)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.events == nil && !t.closed {
		t.changed.Wait()
	}
	events, t.events = t.events, nil
	return events
}

// post queues an event, and reports whether t is still there to take it.
func (t *Transport) post(event func(transport.Handler)) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		t.events = append(t.events, event)
		t.changed.Signal()
	}
	return !t.closed
}

// Send implements transport.Transport.
func (t *Transport) Send(to world.Rank, head, body []byte) {
	frame, peer := slices.Concat(head, body), t.job[to]
	peer.mu.Lock()
	peer.senders[t] = true
	peer.mu.Unlock()
	if !peer.post(func(h transport.Handler) { h.Frame(t.rank, frame) }) {
		t.hearClosed(to)
	}
}

func (t *Transport) hearClosed(rank world.Rank) {
	t.post(func(h transport.Handler) { h.Gone(rank, nil) })
}

// A pull holds its lock while it is being filled.
type pull struct {
	mu   sync.Mutex
	into []byte
	done func()
	drop func()
}

func (p *pull) Cancel() bool {
	p.drop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.into = nil
	return true
}

// Pull implements transport.Transport.
func (t *Transport) Pull(_ world.Rank, into []byte, done func()) (uint32, transport.Transfer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastID++
	transferID := t.lastID
	t.pulls[transferID] = &pull{into: into, done: done, drop: func() { t.takePull(transferID) }}
	return transferID, t.pulls[transferID]
}

func (t *Transport) takePull(transferID uint32) *pull {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer delete(t.pulls, transferID)
	return t.pulls[transferID]
}

// A push is over by the time that Push returns.
type push struct{}

func (push) Cancel() bool { return true }

// Push implements transport.Transport.
func (t *Transport) Push(to world.Rank, transferID uint32, data []byte, done func()) transport.Transfer {
	if p := t.job[to].takePull(transferID); p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if copy(p.into, data) > 0 {
			t.job[to].post(func(transport.Handler) { p.done() })
		}
	}
	t.post(func(transport.Handler) { done() })
	return push{}
}

// Poll implements transport.Transport.
func (*Transport) Poll() bool { return false }

// NeedsPolling implements transport.Transport.
func (*Transport) NeedsPolling() bool { return false }

// Patience implements transport.Transport. Polling would only keep the other
// ranks from running.
func (*Transport) Patience() time.Duration { return 0 }

// Close implements transport.Transport.
func (t *Transport) Close(bool) error {
	t.mu.Lock()
	t.closed = true
	t.changed.Signal()
	senders := maps.Clone(t.senders)
	t.mu.Unlock()
	<-t.stopped
	for sender := range senders {
		sender.hearClosed(t.rank)
	}
	return nil
}

// Abort implements transport.Transport.
func (t *Transport) Abort(cause error) { transport.Exit(t.rank, cause) }
