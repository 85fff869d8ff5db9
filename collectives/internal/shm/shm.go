// Package shm is what the ranks of one host get from the system: memory that
// they all see, a way to wake each other, and reads of each other's buffers.
package shm

import "crypto/rand"

// An Address tells the other ranks of a host where a region or a rank is.
type Address struct {
	Nonce   [16]byte
	PID, FD int32
}

func newAddress() (a Address) {
	_, _ = rand.Read(a.Nonce[:]) // it never fails
	return a
}

// A Region is zeroed memory that several ranks see.
type Region struct {
	Bytes  []byte
	Unlist func() // ends Attach, once everybody has the region
	Detach func() // gives the memory up, but leaves Bytes safe to read until Unmap
	Unmap  func()
}

// A Source is the system, or its stand-in for ranks that are goroutines.
type Source interface {
	Create(size int) (*Region, Address, error)
	Attach(a Address, size int) (*Region, error)

	// CreateSparse is Create without the pages. Nobody may touch one until some
	// rank has called Reserve for it, which puts it on that rank's NUMA node.
	CreateSparse(size int) (*Region, Address, error)
	Reserve(a Address, offset, size int) error

	// Listen calls rung after a Peer at the address has rung, until stop.
	Listen(rung func()) (a Address, stop func(), err error)
	Dial(a Address) (Peer, error)
}

// A Peer is another rank of the host.
type Peer interface {
	// Ring rings the peer's doorbell, without blocking.
	Ring()
	// Read fills dst from the peer's own memory, if the system allows it.
	Read(dst []byte, address uintptr) error
	Close()
}
