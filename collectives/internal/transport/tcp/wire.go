package tcp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/world"
)

// wireVersion changes whenever the bytes on a connection do. docs/tcp.md has the format.
const wireVersion = 4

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
	kindQuery                   // to rank 0: where does rank arg listen?
	kindAddress                 // the body is where rank arg listens
)

const (
	headerSize = 8
	maxText    = 4 << 10

	// maxChunk is how much of a transfer a frame may have to wait for, and how
	// much a cancelled Push may have to copy.
	maxChunk = 512 << 10
)

var maxBody = [...]int{
	kindRefusal: maxText,
	kindWelcome: rosterHeadSize + blockSize*addressSize,
	kindFrame:   transport.MaxFrame,
	kindChunk:   maxChunk,
	kindLost:    maxText,
	kindAddress: addressSize,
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
