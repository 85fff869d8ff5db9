package tcp

import (
	"time"

	"golang.org/x/sys/unix"
)

// silence is how long the peer's host has left packets unanswered.
//
// TCP_USER_TIMEOUT would be simpler, but it also ends a connection whose window
// stays shut, and so takes a stopped process for a lost one.
func (s *socket) silence() time.Duration {
	info, err := unix.GetsockoptTCPInfo(s.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0
	}
	if unanswered := info.Probes > 1 || info.Retransmits > 1 && info.Snd_wnd > 0; !unanswered {
		return 0
	}
	return time.Duration(min(info.Last_ack_recv, info.Last_data_recv)) * time.Millisecond
}

// acknowledged reports whether the peer's host has all that was written.
func (s *socket) acknowledged() bool {
	n, err := unix.IoctlGetInt(s.fd, unix.SIOCOUTQ)
	return err == nil && n == 0
}

// wakeReaderAt sets how many bytes must be waiting before the socket counts as
// ready. A read that does not wait gets fewer all the same.
func (s *socket) wakeReaderAt(bytes int) {
	_ = unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes) // only speed depends on it
}
