// Package overshm carries frames between the ranks of one host, which it numbers
// from 0, and lets a receiver read a large message straight from its sender.
//
// Each pair has a small ring, and a frame too long for a ring's entry lies in
// cells that its sender owns. No rank ever waits for a lock or a turn of
// another's, so one that is stopped holds up its own traffic and no more than its
// share of cells. Only Go's atomics order memory.
package overshm

import (
	"runtime"
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives/internal/shm"
)

// A Transport is one rank's end. Except for Ready, one goroutine uses it at a time.
type Transport struct {
	part
	me     int
	source shm.Source
	region *shm.Region
	stop   func() // ends the doorbell
	links  []link

	pool        pool
	backlogged  []*link
	anyBacklog  atomic.Bool
	armings     uint32
	freeHandles []Handle
}

// A link is this rank's connection with another.
type link struct {
	part     // the peer's
	peer     shm.Peer
	in, out  ring
	noReads  bool   // the system has refused to read the peer's memory
	sent     uint32 // frames
	released uint32 // those of them whose entries and cells are free again
	runs     []run  // by entry
	held     int    // cells in runs
	backlog  [][]byte
}

// New takes over a region of RegionSize, unless it fails. Once Arm has been
// called, wake is called when there is work.
func New(source shm.Source, region *shm.Region, ranks, me int, wake func()) (*Transport, error) {
	address, stop, err := source.Listen(wake)
	if err != nil {
		return nil, err
	}
	l := layout(ranks)
	t := &Transport{part: l.part(region.Bytes, me), me: me, source: source, region: region, stop: stop, links: make([]link, ranks)}
	t.address = address
	for rank := range t.links {
		theirs := l.part(region.Bytes, rank)
		t.links[rank] = link{part: theirs, in: l.ring(t.part, rank), out: l.ring(theirs, me), runs: make([]run, l.entries())}
	}
	for handle := Handle(maxHandles - 1); handle != NoHandle; handle-- {
		t.freeHandles = append(t.freeHandles, handle)
	}
	return t, nil
}

// Connect finds the other ranks' doorbells, once all have called New.
func (t *Transport) Connect() (err error) {
	for rank := 0; rank < len(t.links) && err == nil; rank++ {
		if l := &t.links[rank]; rank != t.me {
			l.peer, err = t.source.Dial(l.address)
		}
	}
	return err
}

// Arm has the next frame ring this rank's doorbell, and also the next room that a
// receiver makes, if the rank has a backlog or wants room for more. The caller
// polls once more before it sleeps.
func (t *Transport) Arm(wantRoom bool) {
	t.dropIdle() // so that a rank without messages has nothing to poll
	wants := uint32(wantsFrames)
	if wantRoom || t.anyBacklog.Load() {
		wants |= wantsRoom
	}
	t.armings += nextArming
	t.asleep.Store(t.armings | wants)
}

// ringDoorbell wakes the peer if it sleeps for this reason, and then spares later
// frames the system call. The other way round, a rank that was stopped in between
// would leave the peer deaf to everybody.
func (l *link) ringDoorbell(reason uint32) {
	if asleep := l.asleep.Load(); asleep&reason != 0 {
		l.peer.Ring()
		l.asleep.CompareAndSwap(asleep, 0)
	}
}

// Close frees everything. Only Ready may be called afterwards.
func (t *Transport) Close() {
	t.stop()
	for i := range t.links {
		if peer := t.links[i].peer; peer != nil {
			peer.Close()
		}
	}
	// A goroutine that is about to stop waiting may still be in Ready.
	t.region.Detach()
	runtime.AddCleanup(t, func(unmap func()) { unmap() }, t.region.Unmap)
}
