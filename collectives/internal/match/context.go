package match

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// ErrLeft says that a call needs a rank that has closed the group.
var ErrLeft error = leftError("the peer has closed the group")

// A leftError is ErrLeft in any words.
type leftError string

func (e leftError) Error() string        { return string(e) }
func (e leftError) Is(target error) bool { return target == ErrLeft }

// MaxControl is the size limit of a control message.
const MaxControl = 48 << 10

// A ControlHandler is given each control message as it arrives, whatever the
// rank is doing. It must not block.
type ControlHandler func(from Rank, message []byte)

// A Context keeps one group's messages apart from all others.
type Context struct {
	// Changed is notified when the context breaks, a member leaves, a message
	// of a collective is done, or a member calls NotifyMember.
	Changed progress.Signal

	endpoint *Endpoint
	id       uint64
	broken   atomic.Pointer[error]

	members       []Rank // sorted; nil until it is opened
	closing       error  // once set, nothing more is started or sent
	peers         map[Rank]*peer
	left          int // of the peers
	channels      map[Tag]*Channel
	sweepAt       int // how many there may be before the idle ones go
	subscribedAll bool
	emptySince    time.Duration // of the probes for any source, by the engine's clock
	children      []*Context    // groups that are being made from it
	onControl     ControlHandler
	earlyControls []func(ControlHandler)
}

// A peer is what a context knows about another rank.
type peer struct {
	*route
	heard      bool // it has sent something, so it is told when this rank closes
	told       bool // this rank has, so it will be told
	subscribed bool
	left       atomic.Bool
	flushes    atomic.Int32 // that it has yet to answer
}

// Open opens the context with this id, which all members derive alike and use
// once. Members are sorted.
func (e *Endpoint) Open(id uint64, members []Rank) *Context {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := e.context(id)
	c.members = members
	for _, rank := range members {
		if r := e.routes[rank]; r != nil && r.reported {
			c.noteGone(r)
		}
	}
	return c
}

// context returns the context with this id. Frames may come before it is opened.
func (e *Endpoint) context(id uint64) *Context {
	c := e.contexts[id]
	if c == nil {
		c = &Context{endpoint: e, id: id, peers: map[Rank]*peer{}, channels: map[Tag]*Channel{}}
		e.contexts[id] = c
	}
	return c
}

func (c *Context) peer(rank Rank) *peer {
	p := c.peers[rank]
	if p == nil {
		p = &peer{route: c.endpoint.route(rank)}
		c.peers[rank] = p
	}
	return p
}

func (c *Context) send(to *peer, k kind, body []byte) {
	to.told, c.endpoint.header = true, header{context: c.id, kind: k}
	c.endpoint.send(to.route, body)
}

func (c *Context) deliver(from Rank, h *header, body []byte) {
	if h.kind < kindControl {
		c.endpoint.recent = c.channel(h.tag)
		c.endpoint.recent.deliver(from, h, body)
		return
	}
	p := c.peer(from)
	p.heard = true
	switch h.kind {
	case kindControl:
		message := slices.Clone(body)
		if handle := c.onControl; handle != nil {
			c.endpoint.controls = append(c.endpoint.controls, func() { handle(from, message) })
		} else {
			c.earlyControls = append(c.earlyControls, func(handle ControlHandler) { handle(from, message) })
		}
	case kindBroken:
		c.breakHere(errors.New(string(body)))
	case kindLeft:
		c.noteLeft(p)
	case kindFlush:
		c.send(p, kindFlushed, nil)
	case kindFlushed:
		p.flushes.Add(-1)
		c.Changed.Notify()
	case kindNotify:
		c.Changed.Notify()
	}
}

// Listen sends control messages to handle, those that have already come first.
func (c *Context) Listen(handle ControlHandler) {
	c.endpoint.mu.Lock()
	early := c.earlyControls
	c.onControl, c.earlyControls = handle, nil
	c.endpoint.mu.Unlock()
	for _, replay := range early {
		replay(handle)
	}
}

// SendControl sends a control message. It works in a broken context too.
func (c *Context) SendControl(to Rank, message []byte) {
	c.endpoint.mu.Lock()
	defer c.endpoint.mu.Unlock()
	c.send(c.peer(to), kindControl, message)
}

// NotifyMember notifies Changed on another member.
func (c *Context) NotifyMember(rank Rank) {
	c.endpoint.mu.Lock()
	defer c.endpoint.mu.Unlock()
	c.send(c.peer(rank), kindNotify, nil)
}

// Subscribe returns a flag that is set once a member has closed the context. Members
// tell only those that they have heard from, so the first call subscribes.
func (c *Context) Subscribe(rank Rank) (left *atomic.Bool) {
	c.endpoint.mu.Lock()
	defer c.endpoint.mu.Unlock()
	p := c.peer(rank)
	c.subscribe(p)
	return &p.left
}

func (c *Context) subscribe(p *peer) {
	if p.subscribed || p.rank == c.endpoint.me {
		return
	}
	p.subscribed = true
	if !p.told {
		c.send(p, kindSubscribe, nil)
	}
	c.endpoint.greet(p.route)
}

func (c *Context) subscribeAll() {
	if c.subscribedAll || c.closing != nil {
		return
	}
	c.subscribedAll = true
	for _, rank := range c.members {
		c.subscribe(c.peer(rank))
	}
}

// alone reports whether there were other members, and all have left.
func (c *Context) alone() bool { return c.left > 0 && c.left == len(c.members)-1 }

func (c *Context) noteGone(r *route) {
	if _, member := slices.BinarySearch(c.members, r.rank); !member {
		return
	}
	if r.lost != nil {
		c.breakHere(r.lost)
	} else {
		c.noteLeft(c.peer(r.rank))
	}
}

func (c *Context) noteLeft(p *peer) {
	if p.left.Swap(true) {
		return
	}
	c.left++
	for _, ch := range c.channels {
		ch.noteLeft(p.rank)
	}
	c.notifyAll()
}

func (c *Context) notifyAll() {
	c.Changed.Notify()
	for _, child := range c.children {
		child.Changed.Notify()
	}
}

// Err returns what broke the context, or nil.
func (c *Context) Err() error {
	if cause := c.broken.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Break ends every wait on this rank with cause, and refuses later calls. The
// first cause stands.
func (c *Context) Break(cause error) {
	c.endpoint.mu.Lock()
	defer c.endpoint.mu.Unlock()
	c.breakHere(cause)
}

// BreakEverywhere is Break on every member.
func (c *Context) BreakEverywhere(cause error) {
	c.endpoint.mu.Lock()
	defer c.endpoint.mu.Unlock()
	c.breakEverywhere(cause)
}

func (c *Context) breakEverywhere(cause error) {
	if c.Err() != nil {
		return
	}
	c.breakHere(cause)
	why := []byte(cause.Error())
	for _, rank := range c.members {
		if rank != c.endpoint.me {
			c.send(c.peer(rank), kindBroken, why[:min(len(why), MaxControl)])
		}
	}
}

func (c *Context) breakHere(cause error) {
	if !c.broken.CompareAndSwap(nil, &cause) {
		return
	}
	for _, r := range c.pending() {
		// Getting a buffer back from MPI holds up its other traffic, and a
		// collective still has to find out who was missing. See Waiter.Abandon.
		if !r.channel.tag.ofCollectives() || r.rendezvous == nil || r.rendezvous.transfer == nil {
			r.abandon(cause)
		}
	}
	c.notifyAll()
}

// pending lists the requests that are not done.
func (c *Context) pending() (all []*Request) {
	for _, ch := range c.channels {
		all = slices.AppendSeq(slices.AppendSeq(all, ch.anySource.all()), ch.moving.all())
		for _, p := range ch.pairs {
			all = slices.AppendSeq(slices.AppendSeq(all, p.requested.all()), p.unsent.all())
			all = slices.AppendSeq(all, p.posted.all())
		}
	}
	return all
}

// Close ends the pending requests with cause, and tells the ranks that may be
// waiting. No collective may be under way.
func (c *Context) Close(cause error) {
	e := c.endpoint
	e.mu.Lock()
	var moving []progress.Condition
	c.closing = cause
	for _, r := range c.pending() {
		r.cancel(cause)
		if !r.Met() {
			moving = append(moving, r.rendezvous.ending())
		}
	}
	e.mu.Unlock()
	for _, ended := range moving {
		e.Engine.Wait(context.Background(), ended, progress.Network, progress.Forever)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	c.breakHere(cause)
	c.leave()
}

func (c *Context) leave() {
	for _, p := range c.peers {
		if p.heard && !p.left.Load() {
			c.send(p, kindLeft, nil)
		}
	}
	clear(c.peers)
	for _, ch := range c.channels {
		clear(ch.pairs)
		ch.recent, ch.unexpected = nil, list[arrival]{}
	}
	delete(c.endpoint.contexts, c.id)
	c.endpoint.closed[c.id], c.endpoint.recent = true, nil
}
