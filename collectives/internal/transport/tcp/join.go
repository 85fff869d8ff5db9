package tcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// absenteeGrace is how long a worker that gives up waits to hear who is missing.
const absenteeGrace = time.Second

// join is a worker's side of the start-up. It calls rank 0 until that answers:
// neither the process nor its host's name need exist yet.
func join(ctx context.Context, s settings) (*Transport, error) {
	var failure error
	for pause := firstPause; ; pause = nextPause(pause) {
		conn, l, err := callMaster(ctx, s)
		if err == nil {
			return awaitWelcome(ctx, s, conn, l)
		}
		if isFinal(err) {
			return nil, err
		}
		// An attempt that the deadline cut short says less than the one before.
		if failure == nil || !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, context.Canceled) {
			failure = err
		}
		if !sleep(ctx, pause) {
			return nil, fmt.Errorf("rank 0 never came to %s (%w%s): %w", s.masterAddress(), failure, s.loopbackHint(failure), context.Cause(ctx))
		}
	}
}

// loopbackHint explains a refusal that may come from a rank 0 that is running.
func (s settings) loopbackHint(failure error) string {
	switch {
	case !errors.Is(failure, syscall.ECONNREFUSED):
		return ""
	case s.loopbackOnly():
		return "; that is loopback, so rank 0 must be on this host"
	}
	return "; it listens on loopback only if its own MASTER_ADDR is localhost, or if it has no TUTTI_TOKEN"
}

// isFinal reports whether calling again is pointless.
func isFinal(err error) bool {
	_, refused := errors.AsType[refusal](err)
	_, misplaced := errors.AsType[endpointError](err)
	return refused || misplaced || errors.Is(err, errNeedsToken) || errors.Is(err, errWrongToken) ||
		errors.Is(err, errVersion) || errors.Is(err, errStranger) || errors.Is(err, errGarbled)
}

func callMaster(ctx context.Context, s settings) (*net.TCPConn, *listener, error) {
	conn, err := dialMaster(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	var ip netip.Addr
	if s.loopbackOnly() {
		ip = addressOf(conn.LocalAddr()).Addr()
	}
	var l *listener
	advertised, err := s.endpoint.advertised(ctx, addressOf(conn.RemoteAddr()).Addr())
	if err == nil {
		l, err = listenAsWorker(ctx, s, ip)
	}
	if err != nil {
		drop(conn)
		return nil, nil, err
	}
	self := identity{From: s.rank, Size: s.size, IP: advertised.As16(), Port: cmp.Or(s.endpoint.port, l.port())}
	if err := connect(ctx, conn, s.token, self); err != nil {
		l.close()
		return nil, nil, fmt.Errorf("calling rank 0 at %s: %w", s.masterAddress(), err)
	}
	return conn, l, nil
}

func dialMaster(ctx context.Context, s settings) (*net.TCPConn, error) {
	ips, failure := s.resolveMaster(ctx)
	for _, ip := range ips {
		conn, err := s.dial(ctx, netip.AddrPortFrom(ip, s.port))
		if err == nil {
			return conn, nil
		}
		if failure == nil {
			failure = err
		}
	}
	return nil, failure
}

func awaitWelcome(ctx context.Context, s settings, conn *net.TCPConn, l *listener) (*Transport, error) {
	r, err := readRoster(ctx, conn)
	if err == nil && int(s.rank) >= len(r.addresses) {
		err = fmt.Errorf("%w: a roster of %d ranks", errGarbled, len(r.addresses))
	}
	if err != nil {
		drop(conn)
		l.close()
		return nil, err
	}
	// Rank 0 saw the ranks of its own host come from loopback, and link-local
	// addresses through its own interface.
	master := addressOf(conn.RemoteAddr()).Addr()
	for rank, address := range r.addresses {
		switch ip := address.Addr(); {
		case rank == 0 || ip.IsLoopback() && !master.IsLoopback():
			r.addresses[rank] = netip.AddrPortFrom(master, address.Port())
		case ip.IsLinkLocalUnicast():
			r.addresses[rank] = netip.AddrPortFrom(ip.WithZone(master.Zone()), address.Port())
		}
	}
	return newTransport(s, l, r, []*net.TCPConn{conn}), nil
}

func readRoster(ctx context.Context, conn *net.TCPConn) (roster, error) {
	stop := context.AfterFunc(ctx, func() {
		// Rank 0 answers this with the ranks that it still waits for.
		_ = conn.CloseWrite()
		_ = conn.SetReadDeadline(time.Now().Add(absenteeGrace))
	})
	body, err := expect(conn, kindWelcome)
	_, refused := errors.AsType[refusal](err)
	switch gaveUp := !stop(); {
	case gaveUp && refused:
		return roster{}, fmt.Errorf("%w: %w", context.Cause(ctx), err)
	case gaveUp:
		return roster{}, fmt.Errorf("rank 0 did not start the job in time: %w", context.Cause(ctx))
	case refused:
		return roster{}, err
	case err != nil:
		return roster{}, fmt.Errorf("rank 0 was lost: %w", err)
	}
	return parseRoster(body)
}

const firstPause = 2 * time.Millisecond

func nextPause(pause time.Duration) time.Duration { return min(pause*3/2, 200*time.Millisecond) }

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, l time.Duration) bool {
	select {
	case <-time.After(l):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
