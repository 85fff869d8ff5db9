// Package progress is where a rank waits. A goroutine that waits polls the
// rank's traffic itself, and sleeps once that no longer pays. One background
// goroutine polls while nobody else does.
package progress

import (
	"sync"
	"sync/atomic"
	"time"
)

// A Source is a rank's traffic. Its methods are safe for concurrent use, and do
// not block.
type Source interface {
	// PollHost and PollNetwork do the work that has come up, and report whether
	// there was any. PollHost costs nanoseconds if there is none.
	PollHost() bool
	PollNetwork() bool

	// Streaming reports whether a large message is under way, so that work is
	// likely to be followed by more.
	Streaming() bool

	// NetworkPatience is how long the network asks a waiter to go on polling.
	NetworkPatience() time.Duration

	// Arm has Engine.Wake called when PollHost next has work.
	Arm()

	// Nap is how long the network may go unpolled after so long without work.
	// It is Forever for a network that delivers by itself.
	Nap(idle time.Duration) time.Duration
}

// Forever is a limit that never comes.
const Forever time.Duration = 1 << 62

// A Policy says how a rank uses its processor while it waits. Under the zero
// Policy every wait sleeps at once, and only a wake-up ends it.
type Policy struct {
	spins      int           // looks before the first yield
	patience   time.Duration // of polling, before a wait sleeps
	turns      int           // of polling, at least
	tick       time.Duration // between the background's polls while it stands by
	ownCore    bool
	goroutines bool
}

// The policies, by what the rank has to share a core with. A rank that shares one
// counts its turns as well as the time: it may not have run for most of that, and
// ranks that sleep in every call slow each other down enough to keep it so.
var (
	OwnCore    = &Policy{spins: 400, patience: 5 * time.Millisecond, tick: time.Millisecond, ownCore: true}
	SharedCore = &Policy{spins: 20, turns: 1000, patience: 300 * time.Microsecond, tick: time.Millisecond}
	Goroutines = &Policy{spins: 20, patience: 300 * time.Microsecond, tick: time.Millisecond, goroutines: true}
)

// An Engine drives one rank's traffic.
type Engine struct {
	source Source
	policy atomic.Pointer[Policy]
	made   time.Time

	pollers   atomic.Int32 // waiters that are past their spins
	scheduled atomic.Int64 // when one of them last let other goroutines run

	sleepers     sleepers
	doneChannels doneChannels

	// What the rank's goroutines and the background tell each other.
	driven        atomic.Bool // they have done work since it last looked
	handedOver    atomic.Bool
	networkWanted atomic.Int64 // when the network was last worth polling often
	armed         atomic.Bool  // it sleeps until it is woken
	wake          chan struct{}
	stop          chan struct{}
	stopped       chan struct{}

	mu          sync.Mutex
	deferred    []*Task
	anyDeferred atomic.Bool
	deferredAt  atomic.Int64 // the first of them
}

// New returns an engine that is yet to be started.
func New(s Source, p *Policy) *Engine {
	e := &Engine{
		source: s, made: time.Now(),
		wake: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	e.sleepers.all, e.doneChannels.all = map[*sleeper]struct{}{}, map[*doneChannel]struct{}{}
	e.SetPolicy(p)
	e.networkWanted.Store(int64(-time.Minute)) // long ago
	return e
}

// SetPolicy applies to the waits that begin afterwards.
func (e *Engine) SetPolicy(p *Policy) { e.policy.Store(p) }

// OwnsCore reports whether the rank's polling takes nothing from another rank.
func (e *Engine) OwnsCore() bool { return e.policy.Load().ownCore }

// Start starts the background goroutine.
func (e *Engine) Start() { go e.background() }

// Stop ends the background goroutine.
func (e *Engine) Stop() {
	close(e.stop)
	<-e.stopped
}

// Clock is the age of the engine. It costs half of time.Now.
func (e *Engine) Clock() time.Duration { return time.Since(e.made) }
