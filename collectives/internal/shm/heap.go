package shm

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Heap is the Source for ranks that are goroutines. It uses Go's heap, since
// the race detector does not watch mapped memory.
type Heap struct {
	listed sync.Map // Address to []byte
	bells  sync.Map // a word to the channel that its sleepers wait on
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

// Yield implements Source.
func (*Heap) Yield(int) { runtime.Gosched() }

// Sleep implements Source.
func (h *Heap) Sleep(word *atomic.Uint32, seen uint32, limit time.Duration) {
	bell, _ := h.bells.LoadOrStore(word, make(chan struct{}))
	if word.Load() == seen {
		select {
		case <-bell.(chan struct{}):
		case <-time.After(limit):
		}
	}
}

// Wake implements Source.
func (h *Heap) Wake(word *atomic.Uint32) {
	if bell, ok := h.bells.LoadAndDelete(word); ok {
		close(bell.(chan struct{}))
	}
}
