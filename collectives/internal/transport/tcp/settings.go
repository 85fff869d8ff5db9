package tcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti-hpc/tutti/world"
)

const (
	// maxRanks bounds the address table, and the connections of rank 0.
	maxRanks = 16384

	defaultStartTimeout = 5 * time.Minute
	defaultPeerTimeout  = 30 * time.Second
	maxTimeout          = 24 * time.Hour

	// agentPortOffset leads away from a port that torchrun's agent holds. It
	// is not 1, because jobs that share a host tend to take adjacent ports.
	agentPortOffset = 1000
)

// settings is what the environment says about a job.
type settings struct {
	rank, size  world.Rank // size is 0 on a worker that leaves it to rank 0
	host        string     // may be empty on rank 0
	port        uint16
	portSource  string // for messages
	token       string
	insecure    bool
	endpoint    endpoint
	anyLoopback bool // host stands for whichever loopback address there is

	startTimeout, peerTimeout time.Duration
}

// environment gives the value of a variable, or "" if it is not set.
type environment func(name string) string

func readSettings(lookup func(string) (string, bool)) (settings, error) {
	env := environment(func(name string) string {
		value, _ := lookup(name)
		return strings.TrimSpace(value)
	})
	s := settings{token: env("TUTTI_TOKEN")}
	var err error
	if s.rank, s.size, err = env.position(); err != nil {
		return s, err
	}
	if s.startTimeout, err = env.timeout("TUTTI_START_TIMEOUT", defaultStartTimeout); err != nil {
		return s, err
	}
	if s.peerTimeout, err = env.timeout("TUTTI_PEER_TIMEOUT", defaultPeerTimeout); err != nil {
		return s, err
	}
	if text := env("TUTTI_INSECURE"); text != "" {
		if s.insecure, err = strconv.ParseBool(text); err != nil {
			return s, fmt.Errorf("TUTTI_INSECURE=%q is neither 1 nor 0", text)
		}
	}
	if s.size == 1 {
		return s, nil
	}
	if err := s.readMaster(env); err != nil {
		return s, err
	}
	s.adaptToTorchrun(env)
	s.endpoint, err = readEndpoint(env)
	return s, err
}

func (env environment) position() (rank, size world.Rank, err error) {
	if rank, err = parseNumber[world.Rank]("RANK", env("RANK"), 0, maxRanks-1); err != nil {
		return 0, 0, err
	}
	if rank != 0 && env("WORLD_SIZE") == "" {
		return rank, 0, nil
	}
	if size, err = parseNumber[world.Rank]("WORLD_SIZE", env("WORLD_SIZE"), 1, maxRanks); err != nil {
		return 0, 0, err
	}
	if rank >= size {
		return 0, 0, fmt.Errorf("rank %d is out of range: WORLD_SIZE is %d", rank, size)
	}
	return rank, size, nil
}

func parseNumber[N ~uint16 | ~uint32](name, text string, least, most N) (N, error) {
	if text == "" {
		return 0, fmt.Errorf("%s is not set", name)
	}
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil || n < uint64(least) || n > uint64(most) {
		return 0, fmt.Errorf("%s must be a number from %d to %d, not %q", name, least, most, text)
	}
	return N(n), nil
}

func (env environment) timeout(name string, fallback time.Duration) (time.Duration, error) {
	text := env(name)
	if text == "" {
		return fallback, nil
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 || d > maxTimeout {
		return 0, fmt.Errorf("%s must be a duration such as 30s or 5m, above 0 and up to 24h, not %q", name, text)
	}
	return d, nil
}

// readMaster finds where rank 0 listens. A port in MASTER_ADDR wins over MASTER_PORT.
func (s *settings) readMaster(env environment) (err error) {
	address, port := env("MASTER_ADDR"), env("MASTER_PORT")
	s.host, s.portSource = strings.Trim(address, "[]"), "MASTER_PORT"
	if host, ownPort, ok := splitAddress(address, port != ""); ok {
		s.host, port, s.portSource = host, ownPort, "the port in MASTER_ADDR"
	}
	if s.host == "" && s.rank != 0 {
		return errors.New("MASTER_ADDR does not name the host of rank 0")
	}
	s.port, err = parseNumber[uint16](s.portSource, port, 1, 65535)
	return err
}

// splitAddress splits host:port. An IPv6 address without brackets ends in a
// port only if none is given elsewhere or it makes no sense as a whole.
func splitAddress(address string, havePort bool) (host, port string, ok bool) {
	if host, port, err := net.SplitHostPort(address); err == nil {
		return host, port, true
	}
	colon := strings.LastIndexByte(address, ':')
	if _, err := netip.ParseAddr(address); colon < 0 || err == nil && havePort {
		return "", "", false
	}
	_, err := netip.ParseAddr(address[:colon])
	return address[:colon], address[colon+1:], err == nil
}

func (s *settings) adaptToTorchrun(env environment) {
	if env("TORCHELASTIC_RUN_ID") != "" && env("LOCAL_WORLD_SIZE") == env("WORLD_SIZE") && !namesLoopback(s.host) {
		// torchrun gives the host's public name even to a job that never leaves it.
		s.host, s.anyLoopback = "127.0.0.1", true
	}
	if strings.EqualFold(env("TORCHELASTIC_USE_AGENT_STORE"), "true") {
		s.portSource = fmt.Sprintf("torchrun's agent holds MASTER_PORT=%d", s.port)
		if s.port <= 65535-agentPortOffset {
			s.port += agentPortOffset
		} else {
			s.port -= agentPortOffset
		}
	}
}

func namesLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// loopbackOnly reports whether the job keeps to one host. Any other name than
// localhost may mean loopback on its own host, and still be reached by others.
func (s settings) loopbackOnly() bool {
	return namesLoopback(s.host) || s.token == "" && !s.insecure
}

func (s settings) masterAddress() string {
	return net.JoinHostPort(s.host, strconv.Itoa(int(s.port)))
}

var errNeedsToken = errors.New("a job beyond loopback needs the same secret in TUTTI_TOKEN on every rank, " +
	"or TUTTI_INSECURE=1 to let anyone join")

// resolveMaster returns the addresses of rank 0, and refuses those that the job may not use.
func (s settings) resolveMaster(ctx context.Context) ([]netip.Addr, error) {
	if s.host == "" || s.host == "localhost" || s.anyLoopback {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", s.host)
	if err != nil {
		return nil, fmt.Errorf("MASTER_ADDR: %w", err)
	}
	var usable []netip.Addr
	for _, ip := range found {
		if ip = ip.Unmap(); (ip.IsLoopback() || !s.loopbackOnly()) && !slices.Contains(usable, ip) {
			usable = append(usable, ip)
		}
	}
	if usable == nil {
		return nil, fmt.Errorf("MASTER_ADDR is %s: %w", s.host, errNeedsToken)
	}
	return usable, nil
}

// keepAlive has the kernel probe an idle peer's host. The host answers for a
// process that is busy or stopped, as no heartbeat of ours could.
func (s settings) keepAlive() net.KeepAliveConfig {
	interval := max(s.peerTimeout/5, time.Second).Truncate(time.Second)
	return net.KeepAliveConfig{Enable: true, Idle: interval, Interval: interval, Count: max(int(s.peerTimeout/interval), 2)}
}

func (s settings) dial(ctx context.Context, address netip.AddrPort) (*net.TCPConn, error) {
	dialer := net.Dialer{Timeout: s.dialTimeout(), KeepAliveConfig: s.keepAlive()}
	return dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, address)
}

func (s settings) dialTimeout() time.Duration { return s.peerTimeout / 3 }
