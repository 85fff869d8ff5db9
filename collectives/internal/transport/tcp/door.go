package tcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// handshakeTimeout is how long a silent connection is kept. A true rank
	// that is dropped calls again.
	handshakeTimeout = 10 * time.Second

	// maxStrangers is how many unproven connections are kept, beyond one for each rank.
	maxStrangers = 256
)

// An arrival is a connection whose caller knows the token.
type arrival struct {
	conn *net.TCPConn
	claim
}

// A door listens, and lets through only the callers that know the token.
type door struct {
	settings  settings
	listeners []*net.TCPListener
	arrivals  chan arrival
	closed    chan struct{}
	running   sync.WaitGroup

	mu         sync.Mutex
	unproven   []*net.TCPConn // oldest first
	turnedAway error          // the last caller that may have been a misconfigured rank
}

// openDoor listens on port at each of ips that this host has. The zero address
// stands for every interface.
func openDoor(ctx context.Context, s settings, ips []netip.Addr, port uint16) (*door, error) {
	d := &door{settings: s, arrivals: make(chan arrival), closed: make(chan struct{})}
	config := net.ListenConfig{KeepAliveConfig: s.keepAlive()}
	config.SetMultipathTCP(false)
	var failure error
	for _, ip := range ips {
		l, err := config.Listen(ctx, "tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, port)).String())
		switch {
		case err == nil:
			d.listeners = append(d.listeners, l.(*net.TCPListener))
		case errors.Is(err, syscall.EADDRINUSE):
			d.close()
			return nil, fmt.Errorf("port %d is in use (%s), by another program or a second rank 0: %w", port, s.portSource, err)
		case failure == nil:
			failure = err
		}
	}
	if d.listeners == nil {
		return nil, failure
	}
	for _, l := range d.listeners {
		d.running.Go(func() { d.accept(l) })
	}
	return d, nil
}

func (d *door) port() uint16 { return addressOf(d.listeners[0].Addr()).Port() }

func addressOf(a net.Addr) netip.AddrPort {
	address := a.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

func (d *door) accept(l *net.TCPListener) {
	for {
		conn, err := l.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Out of descriptors, most likely; handshakes that end will free some.
			d.noteTurnedAway(err)
			time.Sleep(10 * time.Millisecond)
		case d.track(conn):
			d.running.Go(func() { d.examine(conn) })
		default:
			drop(conn)
		}
	}
}

// track makes room for conn by dropping the oldest unproven connection, so
// that silent ones can neither use up memory nor keep a rank out.
func (d *door) track(conn *net.TCPConn) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if isClosed(d.closed) {
		return false
	}
	if len(d.unproven) >= maxStrangers+int(d.settings.size) {
		drop(d.unproven[0])
		d.unproven = slices.Delete(d.unproven, 0, 1)
	}
	d.unproven = append(d.unproven, conn)
	return true
}

// untrack reports false if conn has been dropped meanwhile.
func (d *door) untrack(conn *net.TCPConn) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.Index(d.unproven, conn)
	if i >= 0 {
		d.unproven = slices.Delete(d.unproven, i, i+1)
	}
	return i >= 0
}

func (d *door) examine(conn *net.TCPConn) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout)) // fails only on a closed connection
	c, err := challenge(conn, d.settings.token)
	if errors.Is(err, errWrongToken) || errors.Is(err, errVersion) {
		d.noteTurnedAway(fmt.Errorf("%s: %w", addressOf(conn.RemoteAddr()).Addr(), err))
	}
	if !d.untrack(conn) || err != nil || conn.SetDeadline(time.Time{}) != nil {
		drop(conn)
		return
	}
	select {
	case d.arrivals <- arrival{conn, c}:
	case <-d.closed:
		drop(conn)
	}
}

func (d *door) noteTurnedAway(why error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.turnedAway = why
}

func (d *door) lastTurnedAway() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.turnedAway
}

func (d *door) close() {
	d.mu.Lock()
	close(d.closed)
	for _, conn := range d.unproven {
		drop(conn)
	}
	d.unproven = nil
	d.mu.Unlock()
	for _, l := range d.listeners {
		drop(l)
	}
	d.running.Wait()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
