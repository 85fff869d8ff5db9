package shm

import (
	"crypto/rand"
	"errors"
	"sync"
)

// An Address tells the other ranks of a host where a region is.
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
	Unmap  func()
}

// A Source makes regions.
type Source interface {
	Create(size int) (*Region, Address, error)
	Attach(a Address, size int) (*Region, error)
}

// Heap is the Source for ranks that are goroutines. It uses Go's heap, since
// the race detector does not watch mapped memory.
type Heap struct {
	listed sync.Map // Address to []byte
}

// Create implements Source.
func (h *Heap) Create(size int) (*Region, Address, error) {
	a, memory := newAddress(), make([]byte, size)
	h.listed.Store(a, memory)
	return &Region{Bytes: memory, Unlist: func() { h.listed.Delete(a) }, Unmap: func() {}}, a, nil
}

// Attach implements Source.
func (h *Heap) Attach(a Address, _ int) (*Region, error) {
	memory, ok := h.listed.Load(a)
	if !ok {
		return nil, errors.New("the host's first rank made no memory")
	}
	return &Region{Bytes: memory.([]byte), Unlist: func() {}, Unmap: func() {}}, nil
}
