// Package tcp is the transport that needs nothing but a network.
//
// Workers call rank 0, which tells them where the others listen. These first
// connections stay open as a star for that, and for the news of ranks that are gone.
// Two workers connect when one first sends to the other. Every connection
// begins with both ends proving the job's token. docs/tcp.md has the settings
// and the wire format.
package tcp

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/world"
)

// Transport is one rank's end of a job over TCP.
type Transport struct {
	settings settings
	job      jobID
	listener *listener // nil in a job of one
	peers    []*peer   // by rank; this rank's own has ended from the start
	star     []*net.TCPConn
	handler  transport.Handler
	recent   recentPeers
	polled   atomic.Int32 // connections in poll mode

	mu         sync.Mutex
	firstLost  *peer
	anyLost    chan struct{}  // closed when firstLost is set
	departures chan departure // has room for every peer

	starting, closing sync.Once
	closed            chan struct{}
	closeErr          error
	running           sync.WaitGroup
}

var _ transport.Transport = (*Transport)(nil)

// Open meets the other ranks of the job that lookup's variables describe. It
// returns when all have come, or with an error that says who did not, and why.
// The context bounds only the meeting.
func Open(ctx context.Context, lookup func(string) (string, bool)) (*Transport, error) {
	s, err := readSettings(lookup)
	if err != nil {
		return nil, fmt.Errorf("tcp: %w", err)
	}
	if s.size == 1 {
		return newTransport(s, nil, roster{addresses: make([]netip.AddrPort, 1)}, nil), nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.startTimeout,
		fmt.Errorf("%w (TUTTI_START_TIMEOUT is %v)", context.DeadlineExceeded, s.startTimeout))
	defer cancel()
	meet := join
	if s.rank == 0 {
		meet = gather
	}
	t, err := meet(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("tcp: start-up failed: %w", err)
	}
	return t, nil
}

// newTransport takes over the listener and the connections of the start-up, which are by rank.
func newTransport(s settings, l *listener, r roster, star []*net.TCPConn) *Transport {
	t := &Transport{
		settings: s, job: r.job, listener: l, star: star,
		anyLost:    make(chan struct{}),
		departures: make(chan departure, len(r.addresses)),
		closed:     make(chan struct{}),
	}
	for rank, address := range r.addresses {
		p := &peer{t: t, rank: world.Rank(rank), address: address, ended: make(chan struct{})}
		p.out.wake = make(chan struct{}, 1)
		t.peers = append(t.peers, p)
	}
	t.peers[s.rank].end()
	return t
}

// Rank returns this process's rank.
func (t *Transport) Rank() world.Rank { return t.settings.rank }

// Size returns the number of ranks in the job.
func (t *Transport) Size() world.Rank { return world.Rank(len(t.peers)) }

// Start begins delivery to h.
func (t *Transport) Start(h transport.Handler) {
	t.starting.Do(func() {
		t.handler = h
		if t.listener == nil {
			return
		}
		// No connection is read before all are attached, or news could miss some.
		for rank, conn := range t.star {
			if p := t.peers[rank]; conn != nil {
				p.delivering.Lock()
				defer p.delivering.Unlock()
				p.out.mu.Lock()
				p.attach(conn)
				p.out.mu.Unlock()
			}
		}
		t.running.Go(t.admit)
		t.running.Go(t.announce)
		t.running.Go(t.watch)
	})
}

// admit takes the calls that come while the job runs.
func (t *Transport) admit() {
	for {
		select {
		case a := <-t.listener.arrivals:
			switch {
			case a.Job == t.job && a.To == t.Rank() && a.From < t.Size():
				t.peers[a.From].answer(a.conn)
			case a.Job == jobID{} && t.Rank() == 0:
				t.turnAway(a)
			default:
				drop(a.conn)
			}
		case <-t.closed:
			return
		}
	}
}

// turnAway answers a worker that asks to join a job that is full.
func (t *Transport) turnAway(a arrival) {
	if err := a.misfit(t.Size()); err != nil {
		refuse(a.conn, err)
		return
	}
	first := t.peers[a.From]
	first.delivering.Lock()
	first.catchUp() // its goodbye may be unread
	first.delivering.Unlock()
	t.mu.Lock()
	gone := first.gone
	t.mu.Unlock()
	if gone {
		drop(a.conn) // it is early for the next job on this port, and will call again
	} else {
		refuse(a.conn, a.repeats(first.address))
	}
}

// Send writes a frame as far as the socket takes it, and queues a copy of the rest.
func (t *Transport) Send(to world.Rank, head, body []byte) {
	length := len(head) + len(body)
	if length > transport.MaxFrame {
		panic(fmt.Sprintf("tcp: a frame of %d bytes is over the limit", length))
	}
	p := t.peers[to]
	t.recent.add(p)
	p.out.mu.Lock()
	defer p.out.mu.Unlock()
	if p.prepare() {
		var space [headerSize]byte
		p.out.post(header{kind: kindFrame, length: length}.appendTo(space[:0]), head, body)
	}
}

// Pull awaits a transfer that fills into.
func (t *Transport) Pull(from world.Rank, into []byte, done func()) (uint32, transport.Transfer) {
	p := t.peers[from]
	t.recent.add(p)
	transfer := p.in.await(into, done)
	return transfer.transferID, transfer
}

// Push sends data to the Pull that issued transferID.
func (t *Transport) Push(to world.Rank, transferID uint32, data []byte, done func()) transport.Transfer {
	p := t.peers[to]
	t.recent.add(p)
	transfer := &push{&p.out, transferID, data, done}
	p.out.mu.Lock()
	defer p.out.mu.Unlock()
	if p.prepare() {
		p.out.pushes = append(p.out.pushes, transfer)
		signal(p.out.wake)
	}
	return transfer
}
