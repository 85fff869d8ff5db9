package tcp

import (
	"errors"
	"io"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

var errWouldBlock = errors.New("the socket is not ready")

// A socket is a connection that any goroutine can try without blocking, while
// others wait for it to be ready. Its owner must not use it once it is closed.
type socket struct {
	conn *net.TCPConn
	raw  syscall.RawConn
	fd   int
}

func newSocket(conn *net.TCPConn) *socket {
	s := &socket{conn: conn, fd: -1}
	s.raw, _ = conn.SyscallConn() // fails only on a nil connection
	_ = s.raw.Control(func(fd uintptr) { s.fd = int(fd) })
	return s
}

func (s *socket) Read(b []byte) (int, error) {
	n, err := unix.Read(s.fd, b)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return outcome(n, err)
}

func (s *socket) write(parts [][]byte) (int, error) { return outcome(unix.Writev(s.fd, parts)) }

func outcome(n int, err error) (int, error) {
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, unix.EINTR):
		return 0, nil
	case errors.Is(err, unix.EAGAIN):
		return 0, errWouldBlock
	}
	return 0, err
}

// repeat calls try until it fails, and sleeps in wait while the socket is not ready.
func repeat(wait func(func(uintptr) bool) error, try func() error) {
	_ = wait(func(uintptr) bool { // fails only on a closed connection
		for {
			if err := try(); err != nil {
				return !errors.Is(err, errWouldBlock)
			}
		}
	})
}
