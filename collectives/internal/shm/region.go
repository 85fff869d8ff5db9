package shm

import (
	"crypto/rand"
	"sync/atomic"
	"time"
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

// A Source makes regions, and knows how the ranks that share them wait.
type Source interface {
	Create(size int) (*Region, Address, error)
	Attach(a Address, size int) (*Region, error)

	// Yield lets other ranks run.
	Yield(turn int)
	// Sleep sleeps while word holds seen, until a Wake or for limit at most.
	// It may return early.
	Sleep(word *atomic.Uint32, seen uint32, limit time.Duration)
	Wake(word *atomic.Uint32)
}
