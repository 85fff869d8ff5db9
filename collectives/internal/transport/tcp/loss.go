package tcp

import (
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/tutti-hpc/tutti/internal/runreport"
)

// A departure is a peer that the handler has yet to be told of.
type departure struct {
	peer  *peer
	cause error // nil if it closed
}

var errBrokeOff = errors.New("its connection broke off: the process was killed, or ended without closing its group")

// broke ends a connection on which reading failed. The caller holds delivering.
func (p *peer) broke(err error) {
	p.out.mu.Lock()
	writeErr := p.out.failure
	p.out.mu.Unlock()
	if errors.Is(err, io.EOF) && writeErr != nil && !errors.Is(writeErr, syscall.EPIPE) {
		err = writeErr // which is what ended the reading
	}
	switch {
	case p.saidBye || errors.Is(writeErr, errHungUp):
	case errors.Is(err, syscall.ETIMEDOUT) || errors.Is(writeErr, syscall.ETIMEDOUT):
		p.t.noteLost(p, p.t.silenceError(), true)
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		p.t.noteLost(p, errBrokeOff, true)
	default:
		p.t.noteLost(p, fmt.Errorf("its connection to rank %d failed: %w", p.t.Rank(), err), true)
	}
	p.endLocked()
}

func (t *Transport) silenceError() error {
	return fmt.Errorf("its host has not answered rank %d for %v (TUTTI_PEER_TIMEOUT)", t.Rank(), t.settings.peerTimeout)
}

// noteLost spreads the news of a loss, and then has the handler told.
//
// Rank 0, which is connected to everyone, passes on every loss. Any rank passes
// on the first that it hears of: should it now exit, that news is on each of
// its connections ahead of the break, and so all name the same first loss.
// The lost rank is told too, as it may only be out of one peer's reach.
func (t *Transport) noteLost(lost *peer, cause error, firstHand bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if lost.gone {
		return
	}
	lost.gone = true
	if firstHand || t.firstLost == nil || t.Rank() == 0 {
		notice := message(kindLost, lost.rank, cause.Error())
		t.eachConnected(func(o *outbox) { o.post(notice) })
	}
	if t.firstLost == nil {
		t.firstLost = lost
		close(t.anyLost)
		runreport.Loss(t.Rank(), lost.rank)
	} else {
		cause = fmt.Errorf("%w (rank %d was lost first)", cause, t.firstLost.rank)
	}
	if lost.rank != t.Rank() {
		t.departures <- departure{lost, cause}
	}
}

// noteClosed has the handler told of a peer that left in good order. Rank 0
// tells the others, who might wait for that peer without ever calling it.
func (t *Transport) noteClosed(closed *peer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if closed.gone {
		return
	}
	closed.gone = true
	if t.Rank() == 0 {
		// Queued, not posted: when a job ends, many of these share one write.
		notice := message(kindClosed, closed.rank, "")
		t.eachConnected(func(o *outbox) {
			o.queue.Write(notice)
			signal(o.wake)
		})
	}
	t.departures <- departure{closed, nil}
}

// hearClosed takes rank 0's word for it, unless frames may still be on their way.
func (p *peer) hearClosed() {
	p.out.mu.Lock()
	p.hasClosed = true
	wanted := p.wanted()
	p.out.refusing = p.out.refusing || !wanted
	p.out.mu.Unlock()
	if !wanted {
		p.t.noteClosed(p)
	}
}

// eachConnected calls do, with its lock held, on every outbox that can write.
func (t *Transport) eachConnected(do func(*outbox)) {
	for _, p := range t.peers {
		p.out.mu.Lock()
		if p.out.socket != nil && p.out.failure == nil {
			do(&p.out)
		}
		p.out.mu.Unlock()
	}
}

// announce tells the handler of departures, in the order in which they became known.
func (t *Transport) announce() {
	for {
		select {
		case d := <-t.departures:
			d.peer.depart(d.cause)
		case <-t.closed:
			return
		}
	}
}

func (p *peer) depart(cause error) {
	p.delivering.Lock()
	defer p.delivering.Unlock()
	if cause != nil {
		p.catchUp() // the news may have overtaken the peer's last frames
	}
	if cause != nil || p.socket() == nil {
		p.endLocked()
	}
	p.muted = true
	p.out.refuse()
	p.t.handler.Gone(p.rank, cause)
}

// watch finds the hosts that have stopped answering.
func (t *Transport) watch() {
	timeout := t.settings.peerTimeout
	ticker := time.NewTicker(min(max(timeout/10, 50*time.Millisecond), time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-t.closed:
			return
		}
		for _, p := range t.peers {
			p.out.mu.Lock()
			silent := p.out.socket != nil && !isClosed(p.ended) && p.out.socket.silence() >= timeout
			p.out.mu.Unlock()
			if silent {
				t.noteLost(p, t.silenceError(), true)
				p.end()
			}
		}
	}
}
