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
	identity
}

// A listener listens, and lets through only the callers that know the token.
type listener struct {
	settings settings
	sockets  []*net.TCPListener
	arrivals chan arrival
	closed   chan struct{}
	running  sync.WaitGroup

	mu         sync.Mutex
	unproven   []*net.TCPConn // oldest first
	turnedAway error          // the last caller that may have been a misconfigured rank
}

// listen listens on port at each of ips that this host has. The zero address
// stands for every interface.
func listen(ctx context.Context, s settings, ips []netip.Addr, port uint16) (*listener, error) {
	l := &listener{settings: s, arrivals: make(chan arrival), closed: make(chan struct{})}
	var failure error
	for _, ip := range ips {
		socket, err := bind(ctx, s, netip.AddrPortFrom(ip, port))
		switch {
		case err == nil:
			l.sockets = append(l.sockets, socket.(*net.TCPListener))
		case errors.Is(err, syscall.EADDRINUSE):
			l.close()
			return nil, fmt.Errorf("port %d is in use (%s), by another program or a second rank 0: %w", port, s.portSource, err)
		case failure == nil:
			failure = err
		}
	}
	if l.sockets == nil {
		return nil, failure
	}
	for _, socket := range l.sockets {
		l.running.Go(func() { l.accept(socket) })
	}
	return l, nil
}

// bind asks for both families itself where the address is zero. Package net tries that
// out on 127.0.0.1, and so settles for IPv4 on the very hosts that have none.
func bind(ctx context.Context, s settings, address netip.AddrPort) (net.Listener, error) {
	config := net.ListenConfig{KeepAliveConfig: s.keepAlive()}
	config.SetMultipathTCP(false)
	text := net.TCPAddrFromAddrPort(address).String()
	if !address.Addr().IsValid() {
		dual := config
		dual.Control = func(_, _ string, raw syscall.RawConn) (err error) {
			_ = raw.Control(func(fd uintptr) { // fails only on a closed socket
				err = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY, 0)
			})
			return err
		}
		if socket, err := dual.Listen(ctx, "tcp6", text); err == nil {
			return socket, nil
		}
	}
	return config.Listen(ctx, "tcp", text)
}

func (l *listener) port() uint16 { return addressOf(l.sockets[0].Addr()).Port() }

func addressOf(a net.Addr) netip.AddrPort {
	address := a.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

func (l *listener) accept(socket *net.TCPListener) {
	for {
		conn, err := socket.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Out of descriptors, most likely; handshakes that end will free some.
			l.noteTurnedAway(err)
			time.Sleep(10 * time.Millisecond)
		case l.track(conn):
			l.running.Go(func() { l.examine(conn) })
		default:
			drop(conn)
		}
	}
}

// track makes room for conn by dropping the oldest unproven connection, so
// that silent ones can neither use up memory nor keep a rank out.
func (l *listener) track(conn *net.TCPConn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if isClosed(l.closed) {
		return false
	}
	if len(l.unproven) >= maxStrangers+int(l.settings.size) {
		drop(l.unproven[0])
		l.unproven = slices.Delete(l.unproven, 0, 1)
	}
	l.unproven = append(l.unproven, conn)
	return true
}

// untrack reports false if conn has been dropped meanwhile.
func (l *listener) untrack(conn *net.TCPConn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.unproven, conn)
	if i >= 0 {
		l.unproven = slices.Delete(l.unproven, i, i+1)
	}
	return i >= 0
}

func (l *listener) examine(conn *net.TCPConn) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout)) // fails only on a closed connection
	c, err := challenge(conn, l.settings.token)
	if errors.Is(err, errWrongToken) || errors.Is(err, errVersion) {
		l.noteTurnedAway(fmt.Errorf("%s: %w", addressOf(conn.RemoteAddr()).Addr(), err))
	}
	if !l.untrack(conn) || err != nil || conn.SetDeadline(time.Time{}) != nil {
		drop(conn)
		return
	}
	select {
	case l.arrivals <- arrival{conn, c}:
	case <-l.closed:
		drop(conn)
	}
}

func (l *listener) noteTurnedAway(why error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.turnedAway = why
}

func (l *listener) lastTurnedAway() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.turnedAway
}

func (l *listener) close() {
	l.mu.Lock()
	close(l.closed)
	for _, conn := range l.unproven {
		drop(conn)
	}
	l.unproven = nil
	l.mu.Unlock()
	for _, socket := range l.sockets {
		drop(socket)
	}
	l.running.Wait()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
