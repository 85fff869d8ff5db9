package match

import (
	"unsafe"

	"github.com/tutti-hpc/tutti/collectives/internal/transport/overshm"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// A header starts every frame, in the host's byte order. In shared memory it
// leaves room for 24 bytes of a message in the same cache line.
type header struct {
	context uint64
	typeID  uint64
	arg     uint64
	tag     Tag
	handle  overshm.Handle
	kind    kind
	idle    bool // of a request to send: the sender has nothing to do but wait
}

const headerSize = int(unsafe.Sizeof(header{}))

type kind uint8

const (
	// For a channel.
	kindEager         kind = iota // a whole message of arg elements
	kindRequestToSend             // a message of arg elements waits at its sender; the body is a remote
	kindClearToSend               // the message whose id is arg has a buffer; the body is the id of its transfer
	kindDecline                   // or it does not fit; the body is the id for a kindFinish in reply
	kindFinish                    // the rendezvous whose id is arg is over
	kindWithdraw                  // the sender has cancelled the message whose id is arg
	kindPiece                     // the body continues the transfer whose id is arg
	kindCredit                    // the receiver has made room for arg bytes

	// For a context.
	kindControl   // the body is for its control handler
	kindBroken    // the body says why
	kindSubscribe // asks to be told of kindLeft
	kindLeft      // the sender has closed it
	kindFlush     // asks for kindFlushed
	kindFlushed   // every earlier frame has arrived
	kindNotify    // something in shared memory has changed

	// For the endpoint.
	kindTypeName // the body is the name of typeID
	kindHello    // see Endpoint.greet
)

// A remote is where a message waits.
type remote struct{ id, size, address uint64 }

// bytesOf returns the memory of *v, which holds no pointer.
func bytesOf[T any](v *T) []byte { return elem.Bytes(unsafe.Slice(v, 1)) }

// decode copies, since a frame may not be aligned.
func decode[T any](b []byte) (v T) {
	copy(bytesOf(&v), b)
	return v
}
