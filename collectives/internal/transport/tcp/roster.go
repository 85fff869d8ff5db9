package tcp

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"

	"github.com/tutti-hpc/tutti/world"
)

// A block is a run of so many ranks. Rank 0 tells a worker where those of its own block
// listen, and when they close. About any other it tells only the workers that ask, or
// its traffic would grow with the square of the job.
const blockSize = 128

// blockOf returns the ranks of a rank's block in a job of the given size.
func blockOf(rank, size world.Rank) (first, end world.Rank) {
	first = rank / blockSize * blockSize
	return first, min(first+blockSize, size)
}

// A jobID tells a job from another that has the same token and took over a port.
type jobID [16]byte

// A roster says where the ranks listen. An address that is not known is not valid.
type roster struct {
	job       jobID
	addresses []netip.AddrPort
}

const (
	addressSize    = 16 + 2
	rosterHeadSize = len(jobID{}) + 4 + 4
)

func appendAddress(b []byte, address netip.AddrPort) []byte {
	ip := address.Addr().As16()
	return binary.BigEndian.AppendUint16(append(b, ip[:]...), address.Port())
}

func parseAddress(b []byte) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte(b)).Unmap(), binary.BigEndian.Uint16(b[16:]))
}

// encode returns the welcome of a rank.
func (r roster) encode(rank world.Rank) []byte {
	first, end := blockOf(rank, world.Rank(len(r.addresses)))
	b := binary.BigEndian.AppendUint32(r.job[:], uint32(len(r.addresses)))
	b = binary.BigEndian.AppendUint32(b, uint32(first))
	for _, address := range r.addresses[first:end] {
		b = appendAddress(b, address)
	}
	return message(kindWelcome, 0, string(b))
}

func parseRoster(b []byte) (r roster, err error) {
	garbled := fmt.Errorf("%w: a roster of %d bytes", errGarbled, len(b))
	if len(b) < rosterHeadSize {
		return r, garbled
	}
	b = b[copy(r.job[:], b):]
	size, from := binary.BigEndian.Uint32(b), binary.BigEndian.Uint32(b[4:])
	if size > maxRanks || from >= size {
		return r, garbled
	}
	first, end := blockOf(world.Rank(from), world.Rank(size))
	if b = b[8:]; first != world.Rank(from) || len(b) != int(end-first)*addressSize {
		return r, garbled
	}
	r.addresses = make([]netip.AddrPort, size)
	for rank := first; rank < end; rank++ {
		r.addresses[rank], b = parseAddress(b), b[addressSize:]
	}
	return r, nil
}

// reachable makes an address from rank 0 good for a worker that reaches it at master.
// Rank 0 saw the ranks of its own host come from loopback, and link-local addresses
// through its own interface.
func reachable(address netip.AddrPort, master netip.Addr) netip.AddrPort {
	switch ip := address.Addr(); {
	case ip.IsLoopback() && !master.IsLoopback():
		return netip.AddrPortFrom(master, address.Port())
	case ip.IsLinkLocalUnicast():
		return netip.AddrPortFrom(ip.WithZone(master.Zone()), address.Port())
	}
	return address
}

// locate asks rank 0 for the peer's address if need be, and reports whether it came.
func (p *peer) locate(ctx context.Context) bool {
	if p.address.IsValid() {
		return true
	}
	master, answered := p.t.peers[0], make(chan struct{})
	p.out.mu.Lock()
	p.located = answered
	p.out.mu.Unlock()
	master.out.mu.Lock()
	master.out.post(message(kindQuery, p.rank, ""))
	master.out.mu.Unlock()

	select {
	case <-answered:
	case <-ctx.Done():
	case <-master.ended:
	}
	if isClosed(answered) {
		return true
	}
	if p.socket() == nil && ctx.Err() == nil {
		p.t.noteLost(p, fmt.Errorf("rank %d cannot reach it: rank 0 left before saying where it listens", p.t.Rank()), true)
	}
	return false
}

// hearAddress takes rank 0's answer. Only the first counts.
func (p *peer) hearAddress(address netip.AddrPort) {
	p.out.mu.Lock()
	defer p.out.mu.Unlock()
	if p.located != nil {
		p.address = reachable(address, p.t.peers[0].address.Addr())
		close(p.located)
		p.located = nil
	}
}

// answerQuery tells a worker where a peer listens, and sees to it that the worker
// hears when that has closed.
func (t *Transport) answerQuery(asker, about *peer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	asker.out.mu.Lock()
	defer asker.out.mu.Unlock()
	asker.out.post(message(kindAddress, about.rank, string(appendAddress(nil, about.address))))
	if about.leftInOrder {
		asker.out.post(message(kindClosed, about.rank, ""))
	}
	about.askers = append(about.askers, asker)
}
