package tcp

import (
	"math"
	"sync/atomic"
	"time"
)

const (
	patience = time.Millisecond

	// maxSpinGap tells a rank that spins on Poll from one that sleeps between calls.
	maxSpinGap = 50 * time.Microsecond

	// maxPollMode is how long poll mode lasts after Poll last moved something.
	maxPollMode = 500 * time.Microsecond
)

// Patience is how long a waiting rank should Poll before it sleeps. It has no
// end while polling keeps traffic moving.
func (t *Transport) Patience() time.Duration {
	if t.polled.Load() > 0 {
		return math.MaxInt64
	}
	return patience
}

// Poll moves the traffic with the peers that were last talked to.
func (t *Transport) Poll() (moved bool) {
	for i := range t.recent.peers {
		if p := t.recent.peers[i].Load(); p != nil {
			moved = p.poll() || moved
		}
	}
	return moved
}

// NeedsPolling is false: each connection has goroutines of its own.
func (*Transport) NeedsPolling() bool { return false }

// poll writes once and reads once, unless another goroutine is at it.
func (p *peer) poll() (moved bool) {
	if !p.delivering.TryLock() {
		return false
	}
	defer p.delivering.Unlock()
	s := p.socket()
	if s == nil {
		return false
	}
	spinning := time.Since(p.lastPolled) < maxSpinGap
	wrote := p.out.advance() == nil // a failure shows in reading too
	read := p.receive(s) == nil
	p.lastPolled = time.Now()
	if (wrote || read) && spinning {
		p.enterPollMode()
	}
	return wrote || read
}

// Poll mode keeps a connection's goroutines asleep while Poll does their work.
// Awake, they would only take cores from the ranks that are polling.
type pollMode struct {
	over      chan struct{}
	lastMoved time.Time
	timer     *time.Timer
}

// enterPollMode begins or prolongs poll mode.
func (p *peer) enterPollMode() {
	o := &p.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if isClosed(p.ended) {
		return
	}
	if o.pollMode == nil {
		o.pollMode = &pollMode{over: make(chan struct{}), timer: time.AfterFunc(maxPollMode, p.checkPollMode)}
		o.socket.wakeReaderAt(2 * maxChunk)
		p.t.polled.Add(1)
	}
	o.pollMode.lastMoved = time.Now()
}

func (p *peer) checkPollMode() {
	o := &p.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.pollMode.lastMoved) < maxPollMode {
		o.pollMode.timer.Reset(maxPollMode)
		return
	}
	if !isClosed(p.ended) {
		o.socket.wakeReaderAt(1)
	}
	close(o.pollMode.over)
	o.pollMode = nil
	p.t.polled.Add(-1)
}

// waitOutPollMode returns when the connection is not in poll mode.
func (p *peer) waitOutPollMode() {
	p.out.mu.Lock()
	h := p.out.pollMode
	p.out.mu.Unlock()
	if h != nil {
		<-h.over
	}
}

// recentPeers is a few peers that were lately active. Each costs Poll a system
// call, so the others are left to their goroutines.
type recentPeers struct {
	peers [8]atomic.Pointer[peer]
	turn  atomic.Uint32
}

func (r *recentPeers) add(p *peer) {
	for i := range r.peers {
		if r.peers[i].Load() == p {
			return
		}
	}
	r.peers[r.turn.Add(1)%uint32(len(r.peers))].Store(p)
}
