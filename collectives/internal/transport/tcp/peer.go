package tcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/tutti-hpc/tutti/world"
)

// A peer is another rank, and the one connection that this rank ever has to it.
//
// Locks are taken in this order: delivering, the transport's mu, out.mu.
type peer struct {
	t       *Transport
	rank    world.Rank
	address netip.AddrPort
	in      inbox
	out     outbox
	ended   chan struct{} // closed, under both locks, when the connection is over or never will be

	delivering sync.Mutex // held while reading, and while calling the handler
	muted      bool       // under delivering: no more frames are delivered
	saidBye    bool       // under delivering
	lastPolled time.Time  // under delivering

	stopCalling context.CancelFunc // under out.mu: set once this rank has begun to call
	hasClosed   bool               // under out.mu: rank 0 says so
	gone        bool               // under the transport's mu: the handler is or will be told
}

// wanted reports whether the peer is connected or being called. The caller holds out.mu.
func (p *peer) wanted() bool { return p.out.socket != nil || p.stopCalling != nil }

func (p *peer) socket() *socket {
	p.out.mu.Lock()
	defer p.out.mu.Unlock()
	return p.out.socket
}

// prepare reports whether the peer takes frames and transfers, and calls it if
// this is the first. The caller holds out.mu.
func (p *peer) prepare() bool {
	if !p.out.refusing && !p.wanted() {
		var ctx context.Context
		ctx, p.stopCalling = context.WithCancel(context.Background())
		p.t.running.Go(func() { p.call(ctx) })
	}
	return !p.out.refusing
}

// call tries to connect until one of the two ranks succeeds, or the peer is gone.
func (p *peer) call(ctx context.Context) {
	s := p.t.settings
	var wasted time.Duration
	for pause := firstPause; ; pause = nextPause(pause) {
		began := time.Now()
		conn, err := s.dial(ctx, p.address)
		if err == nil {
			err = connect(ctx, conn, s.token, identity{Job: p.t.job, From: s.rank, To: p.rank})
		}
		// The cap keeps the time that either rank was stopped out of the sum.
		wasted += min(time.Since(began), s.dialTimeout()) + pause

		p.out.mu.Lock()
		if err == nil {
			p.attach(conn)
		}
		connected, hasClosed := p.out.socket != nil, p.hasClosed
		p.out.mu.Unlock()

		switch {
		case connected:
			return
		case hasClosed, errors.Is(err, syscall.ECONNREFUSED) && isClosed(p.t.peers[0].ended):
			// Once rank 0 has left, nobody can say how the peer ended.
			p.t.noteClosed(p)
			return
		case wasted > s.peerTimeout && ctx.Err() == nil:
			p.t.noteLost(p, fmt.Errorf("rank %d cannot reach it: %w (behind a firewall or NAT, set TUTTI_PORTS and TUTTI_ADVERTISE)", s.rank, err), true)
			return
		case !sleep(ctx, pause):
			return
		}
	}
}

// answer takes the peer's call. If the two call each other, the higher rank's call stands.
func (p *peer) answer(conn *net.TCPConn) {
	p.out.mu.Lock()
	defer p.out.mu.Unlock()
	crossed := p.stopCalling != nil && p.t.settings.rank > p.rank
	if crossed || p.out.socket != nil || p.out.refusing {
		drop(conn)
		return
	}
	p.out.queue = *bytes.NewBuffer(append(message(kindAccept, 0, ""), p.out.queue.Bytes()...))
	p.attach(conn)
}

// attach starts to use conn. The caller holds out.mu.
func (p *peer) attach(conn *net.TCPConn) {
	if p.out.socket != nil || isClosed(p.ended) {
		drop(conn)
		return
	}
	s := newSocket(conn)
	p.out.socket = s
	p.t.running.Go(func() {
		repeat(s.raw.Read, func() error {
			p.waitOutPollMode()
			p.delivering.Lock()
			defer p.delivering.Unlock()
			return p.receive(s)
		})
		p.end()
		drop(conn)
	})
	p.t.running.Go(func() {
		for {
			repeat(s.raw.Write, func() error {
				p.waitOutPollMode()
				return p.out.advance()
			})
			select {
			case <-p.out.wake:
			case <-p.ended:
				return
			}
		}
	})
}

// receive reads once. Only reading finds a broken connection, so that all that
// came before the break is delivered first. The caller holds delivering.
func (p *peer) receive(s *socket) error {
	if isClosed(p.ended) {
		return net.ErrClosed
	}
	err := p.in.receive(s, p.deliver)
	if err != nil && !errors.Is(err, errWouldBlock) {
		p.broke(err)
	}
	return err
}

// catchUp delivers what has arrived. The caller holds delivering.
func (p *peer) catchUp() {
	const maxReads = 256 // the peer may still be sending
	s := p.socket()
	for range maxReads {
		if s == nil || p.receive(s) != nil {
			return
		}
	}
}

func (p *peer) deliver(h header, body []byte) error {
	about := world.Rank(h.arg)
	switch {
	case h.kind == kindFrame:
		if !p.muted {
			p.t.handler.Frame(p.rank, body)
			p.t.recent.add(p)
		}
	case h.kind == kindGoodbye:
		p.saidBye, p.muted = true, true
		p.t.noteClosed(p)
	case about >= p.t.Size():
		return h.unexpected()
	case h.kind == kindClosed && about != p.t.Rank():
		p.t.peers[about].hearClosed()
	case h.kind == kindLost:
		p.t.noteLost(p.t.peers[about], errors.New(string(body)), false)
		if about == p.t.Rank() {
			return fmt.Errorf("rank %d has given up on rank %d: %s", p.rank, about, body)
		}
	}
	return nil
}

// end gives up the connection. No callback about it starts afterwards, but Gone.
func (p *peer) end() {
	p.delivering.Lock()
	defer p.delivering.Unlock()
	p.endLocked()
}

func (p *peer) endLocked() {
	o := &p.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if isClosed(p.ended) {
		return
	}
	close(p.ended)
	o.failure, o.refusing = net.ErrClosed, true
	o.queue, o.pushes, o.chunkLeft = bytes.Buffer{}, nil, 0
	if p.stopCalling != nil {
		p.stopCalling()
	}
	if o.socket != nil {
		// This wakes the reader, which closes the connection. Closing it here
		// would wait for the reader, which may be waiting for delivering.
		_ = o.socket.conn.SetDeadline(time.Unix(1, 0))
	}
}
