package shm

import (
	"errors"
	"sync"
	"unsafe"
)

// Heap is the Source for ranks that are goroutines. It uses Go's heap, since
// the race detector does not watch mapped memory.
type Heap struct {
	Allocate func(size int) []byte // nil for Go's heap

	regions sync.Map // Address to []byte
	peers   sync.Map // Address to goroutinePeer
}

func nothing() {}

// Create implements Source.
func (h *Heap) Create(size int) (*Region, Address, error) {
	a, memory := newAddress(), h.allocate(size)
	h.regions.Store(a, memory)
	return &Region{Bytes: memory, Unlist: func() { h.regions.Delete(a) }, Detach: nothing, Unmap: nothing}, a, nil
}

func (h *Heap) allocate(size int) []byte {
	if h.Allocate != nil {
		return h.Allocate(size)
	}
	return make([]byte, size)
}

// CreateSparse implements Source.
func (h *Heap) CreateSparse(size int) (*Region, Address, error) { return h.Create(size) }

// Reserve implements Source.
func (*Heap) Reserve(Address, int, int) error { return nil }

// Attach implements Source.
func (h *Heap) Attach(a Address, _ int) (*Region, error) {
	memory, ok := h.regions.Load(a)
	if !ok {
		return nil, errors.New("the host's first rank made no memory")
	}
	return &Region{Bytes: memory.([]byte), Unlist: nothing, Detach: nothing, Unmap: nothing}, nil
}

// Listen implements Source.
func (h *Heap) Listen(rung func()) (Address, func(), error) {
	a := newAddress()
	h.peers.Store(a, goroutinePeer(rung))
	return a, func() { h.peers.Delete(a) }, nil
}

// Dial implements Source.
func (h *Heap) Dial(a Address) (Peer, error) {
	peer, ok := h.peers.Load(a)
	if !ok {
		return nil, errors.New("a rank of the host has no doorbell")
	}
	return peer.(Peer), nil
}

type goroutinePeer func()

func (p goroutinePeer) Ring() { p() }
func (goroutinePeer) Close()  {}

// Read may take the address for a pointer: its owner keeps the buffer alive, on
// a heap that does not move.
func (goroutinePeer) Read(dst []byte, address uintptr) error {
	copy(dst, unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), len(dst)))
	return nil
}
