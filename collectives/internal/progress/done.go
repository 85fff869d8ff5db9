package progress

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tutti-hpc/tutti/collectives/internal/callsite"
)

// Closed is the channel of whatever is done.
var Closed <-chan struct{} = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// AnyRequest is notified when a request of this process is done. One wait may be for
// those of several engines.
var AnyRequest Signal

// A DoneChannel is the channel behind a request's Done, made only if somebody
// asks for it. Its owner's lock guards it.
type DoneChannel struct{ made *doneChannel }

type doneChannel struct {
	c      chan struct{}
	engine *Engine
	idle   channelWords // while nobody receives
	asked  atomic.Bool  // for again, as a loop does

	Sleeper // Since is 0 while nobody receives
}

type doneChannels struct {
	mu  sync.Mutex
	all map[*doneChannel]struct{}
}

// Get returns the channel that is closed when c is met, and whether this call made it.
func (d *DoneChannel) Get(e *Engine, c Condition) (_ <-chan struct{}, made bool) {
	if c.Met() {
		return Closed, false
	}
	if made = d.made == nil; made {
		m := &doneChannel{c: make(chan struct{}), engine: e, Sleeper: Sleeper{Condition: c}}
		m.idle, d.made = wordsOf(m.c), m
		callsite.Capture(m.Stack[:])
		e.doneChannels.mu.Lock()
		e.doneChannels.all[m] = struct{}{}
		e.doneChannels.mu.Unlock()
	}
	d.made.asked.Store(true)
	return d.made.c, made
}

// Close is called once, when the request is done.
func (d *DoneChannel) Close() {
	if d.made != nil {
		d.made.close()
	}
}

func (m *doneChannel) close() {
	m.engine.doneChannels.mu.Lock()
	delete(m.engine.doneChannels.all, m)
	m.engine.doneChannels.mu.Unlock()
	close(m.c)
}

// Receivers calls see for each DoneChannel that a goroutine is blocked on. Its Since is
// the first of the calls that have all found it so.
func (e *Engine) Receivers(now time.Duration, see func(*Sleeper)) {
	e.doneChannels.mu.Lock()
	defer e.doneChannels.mu.Unlock()
	for m := range e.doneChannels.all {
		if m.asked.Swap(false) || wordsOf(m.c) == m.idle {
			m.Since = 0
			continue
		}
		if m.Since == 0 {
			m.Since = now
		}
		m.Round = e.sleepers.round.Load()
		see(&m.Sleeper)
	}
}

// channelWords is the start of the runtime's record of a channel, which has its queue of
// receivers. Go has no other way to tell a goroutine that is blocked on a channel from
// one that only looked. Nothing is assumed of the words but that they change.
type channelWords [10]uintptr

//go:norace
func wordsOf(c chan struct{}) channelWords { return **(**channelWords)(unsafe.Pointer(&c)) }
