package tcp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/world"
)

// wireVersion changes whenever the bytes on a connection do. docs/tcp.md has the format.
const wireVersion = 3

// After the handshake a connection carries messages: a header, then a body.
type kind uint8

const (
	kindAccept  kind = iota + 1 // the connection is taken
	kindRefusal                 // the start-up failed; the body says why
	kindWelcome                 // the start-up is over; the body is a roster
	kindFrame                   // the body is a frame
	kindChunk                   // the body continues the transfer whose id is arg
	kindGoodbye                 // no frame or chunk follows
	kindClosed                  // rank arg said goodbye to rank 0
	kindLost                    // rank arg was lost; the body says how
)

const (
	headerSize = 8
	maxText    = 4 << 10

	// maxChunk is how much of a transfer a frame may have to wait for, and how
	// much a cancelled Push may have to copy.
	maxChunk = 512 << 10

	addressSize = 16 + 2
)

var maxBody = [...]int{
	kindRefusal: maxText,
	kindWelcome: len(jobID{}) + maxRanks*addressSize,
	kindFrame:   transport.MaxFrame,
	kindChunk:   maxChunk,
	kindLost:    maxText,
}

var errGarbled = errors.New("garbled message")

type header struct {
	kind   kind
	length int
	arg    uint32
}

func (h header) appendTo(b []byte) []byte {
	b = binary.BigEndian.AppendUint32(b, uint32(h.kind)<<24|uint32(h.length))
	return binary.BigEndian.AppendUint32(b, h.arg)
}

func parseHeader(b []byte) (header, error) {
	h := header{kind(b[0]), int(binary.BigEndian.Uint32(b) & (1<<24 - 1)), binary.BigEndian.Uint32(b[4:])}
	if h.kind == 0 || int(h.kind) >= len(maxBody) || h.length > maxBody[h.kind] {
		return h, h.unexpected()
	}
	return h, nil
}

func (h header) unexpected() error {
	return fmt.Errorf("%w: kind %d, length %d, argument %d", errGarbled, h.kind, h.length, h.arg)
}

// message encodes a whole message. Text that is too long is cut.
func message(k kind, about world.Rank, body string) []byte {
	body = body[:min(len(body), maxBody[k])]
	return append(header{k, len(body), uint32(about)}.appendTo(nil), body...)
}

// A refusal is why rank 0 failed the start-up, or turned one rank away.
type refusal string

func (r refusal) Error() string { return string(r) }

// expect reads one message of the given kind, and nothing beyond it.
func expect(r io.Reader, want kind) ([]byte, error) {
	var b [headerSize]byte
	if _, err := io.ReadFull(r, b[:]); err != nil {
		return nil, err
	}
	h, err := parseHeader(b[:])
	if err != nil || h.kind != want && h.kind != kindRefusal {
		return nil, h.unexpected()
	}
	body := make([]byte, h.length)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, err
	}
	if h.kind == kindRefusal {
		return nil, refusal(body)
	}
	return body, nil
}

// A jobID tells a job from another that has the same token and took over a port.
type jobID [16]byte

// A roster says where every rank listens.
type roster struct {
	job       jobID
	addresses []netip.AddrPort
}

func (r roster) encode() []byte {
	b := r.job[:]
	for _, address := range r.addresses {
		ip := address.Addr().As16()
		b = binary.BigEndian.AppendUint16(append(b, ip[:]...), address.Port())
	}
	return message(kindWelcome, 0, string(b))
}

func parseRoster(b []byte) (roster, error) {
	var r roster
	if len(b) < len(r.job) || (len(b)-len(r.job))%addressSize != 0 {
		return r, fmt.Errorf("%w: a roster of %d bytes", errGarbled, len(b))
	}
	for b = b[copy(r.job[:], b):]; len(b) > 0; b = b[addressSize:] {
		ip := netip.AddrFrom16([16]byte(b)).Unmap()
		r.addresses = append(r.addresses, netip.AddrPortFrom(ip, binary.BigEndian.Uint16(b[16:])))
	}
	return r, nil
}
