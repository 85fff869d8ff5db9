// Package loopback finds an address at which the ranks of one host can meet.
package loopback

import (
	"errors"
	"net"
	"net/netip"
)

// Reserve finds a free port of 127.0.0.1, or of ::1 on a host without IPv4, and
// leaves it in TIME_WAIT. For a minute the kernel then gives it to nobody but a
// listener that asks for it.
func Reserve() (netip.AddrPort, error) {
	address, err := reserve("127.0.0.1:0")
	if err == nil {
		return address, nil
	}
	address, err6 := reserve("[::1]:0")
	if err6 == nil {
		return address, nil
	}
	return address, errors.Join(err, err6)
}

func reserve(anyPort string) (address netip.AddrPort, err error) {
	l, err := net.Listen("tcp", anyPort)
	if err != nil {
		return address, err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	caller, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		return address, err
	}
	defer func() { err = errors.Join(err, caller.Close()) }()
	callee, err := l.Accept()
	if err != nil {
		return address, err
	}
	return netip.MustParseAddrPort(l.Addr().String()), callee.Close()
}
