package tcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"
)

// An endpoint is where a worker listens, and where it tells the others to call.
// The zero value leaves both to the network.
type endpoint struct {
	firstPort, lastPort uint16 // from TUTTI_PORTS
	host                string // from TUTTI_ADVERTISE
	port                uint16 // the same; 0 for the one it listens on
}

// An endpointError is a fault of these settings, which calling again cannot mend.
type endpointError struct{ error }

func readEndpoint(env environment) (e endpoint, err error) {
	if ports := env("TUTTI_PORTS"); ports != "" {
		first, last, isRange := strings.Cut(ports, "-")
		if !isRange {
			last = first
		}
		var firstErr, lastErr error
		e.firstPort, firstErr = parseNumber[uint16]("", strings.TrimSpace(first), 1, 65535)
		e.lastPort, lastErr = parseNumber("", strings.TrimSpace(last), e.firstPort, 65535)
		if firstErr != nil || lastErr != nil {
			return e, fmt.Errorf("TUTTI_PORTS must be a port or a range such as 40000-40015, from 1 to 65535, not %q", ports)
		}
	}
	address := env("TUTTI_ADVERTISE")
	e.host = strings.Trim(address, "[]")
	if host, port, err := net.SplitHostPort(address); err == nil {
		e.host = host
		e.port, err = parseNumber[uint16]("the port in TUTTI_ADVERTISE", port, 1, 65535)
		return e, err
	}
	return e, nil
}

// listenAsWorker takes the first free port of the range.
func listenAsWorker(ctx context.Context, s settings, ip netip.Addr) (*listener, error) {
	e := s.endpoint
	for port := int(e.firstPort); ; port++ {
		l, err := listen(ctx, s, []netip.Addr{ip}, uint16(port))
		switch {
		case err == nil || port == 0:
			return l, err
		case !errors.Is(err, syscall.EADDRINUSE):
			return nil, endpointError{fmt.Errorf("TUTTI_PORTS: %w", err)}
		case port == int(e.lastPort):
			return nil, endpointError{fmt.Errorf("no port from %d to %d is free: TUTTI_PORTS needs one for each rank of a host", e.firstPort, e.lastPort)}
		}
	}
}

// advertised resolves the host, preferring the family by which rank 0 was reached.
// Without a host it gives the zero address.
func (e endpoint) advertised(ctx context.Context, master netip.Addr) (netip.Addr, error) {
	var chosen netip.Addr
	if e.host == "" {
		return chosen, nil
	}
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", e.host)
	if err != nil {
		return chosen, fmt.Errorf("TUTTI_ADVERTISE: %w", err) // the name may not exist yet
	}
	for _, ip := range found {
		ip = ip.Unmap()
		reachable := !ip.IsUnspecified() && !ip.IsMulticast() && (!ip.IsLoopback() || master.IsLoopback())
		if reachable && (!chosen.IsValid() || chosen.Is4() != master.Is4() && ip.Is4() == master.Is4()) {
			chosen = ip
		}
	}
	if !chosen.IsValid() {
		return chosen, endpointError{fmt.Errorf("TUTTI_ADVERTISE=%s means %v here, which other hosts cannot call", e.host, found[0].Unmap())}
	}
	return chosen, nil
}
