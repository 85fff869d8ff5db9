// Package loopback finds a port on which the ranks of one host can meet.
package loopback

import (
	"errors"
	"net"
)

// ReservePort finds a free port of 127.0.0.1 and leaves it in TIME_WAIT. For a
// minute the kernel then gives it to nobody but a listener that asks for it.
func ReservePort() (port int, err error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	caller, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, caller.Close()) }()
	callee, err := l.Accept()
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).Port, callee.Close()
}
