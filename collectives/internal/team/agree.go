package team

import (
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/collectives/internal/wire"
)

// A ride is a payload small enough to travel with the agreement. It stays in
// scratch memory until the verdict.
type ride struct {
	kind    rideKind
	payload []byte
	size    int // of the longest rank's payload
	root    int
	kernel  *kernel.Kernel

	// After the agreement: parts payloads, stride bytes apart. Over a
	// transport, folded payloads come as one part.
	first         []byte
	stride, parts int
	own           int // the part that is read from payload, or -1
}

type rideKind uint8

const (
	walks     rideKind = iota // no ride: the payload waits for the data phase
	folded                    // all ranks' payloads are combined
	fromRoot                  // only the root has one
	collected                 // each rank's payload is kept apart
)

func (r *ride) part(i int) []byte {
	if i == r.own {
		return r.payload
	}
	return r.first[i*r.stride:][:r.size]
}

// fold combines the first n parts into dst, from offset on.
func (r *ride) fold(dst []byte, offset, n int) {
	sum := r.part(0)[offset:][:len(dst)]
	if n == 1 {
		copy(dst, sum)
	}
	for i := 1; i < n; i++ {
		r.kernel.Combine(dst, sum, r.part(i)[offset:][:len(dst)])
		sum = dst
	}
}

// board decides, from the signature and the layout alone, whether c rides.
func (t *Team) board(r *ride, c *call.Call) {
	size, kind := c.BlockSize(), collected
	switch c.Pattern {
	case call.AllReduce, call.Reduce:
		kind = folded
	case call.ReduceScatter:
		size, kind = size*len(t.Ranks), folded
	case call.Broadcast:
		kind = fromRoot
	case call.Scatter:
		size, kind = size*len(t.Ranks), fromRoot
	case call.AllToAll:
		size *= len(t.Ranks)
	}
	total, limit := size, wire.MaxRide
	if t.Shared {
		limit = t.slotPayload
	}
	if kind == collected && (!t.Shared || len(t.Hosts) > 1) {
		total *= len(t.Ranks)
	}
	scattered := c.Uneven && (c.Pattern == call.Scatter || c.Pattern == call.AllToAll)
	if size == 0 || total > limit || scattered || t.needsRankOrder(c) {
		return
	}
	r.kind, r.size, r.root, r.kernel = kind, size, int(c.Root), c.Kernel
	if kind != fromRoot || r.root == t.Me {
		r.payload = c.Src.Data
	}
}

// agree compares s across the team. Who waits for whom depends on the layout
// alone, so ranks in different calls still meet.
func (t *Team) agree(s *call.Signature, r *ride) (agreed bool, err error) {
	switch {
	case t.host == nil:
		circle := &t.all
		if t.Shared {
			circle = &t.leaders
		}
		verdict, err := t.agreeOver(circle, *s, r, t.pack(r, nil))
		return !verdict.Conflict(), err
	case len(t.Hosts) == 1:
		t.host.Begin()
		t.host.Post(s, r.payload, r.size)
		r.first, r.stride = t.host.Payloads(r.size)
		r.parts = len(t.Ranks)
		// Its own slot is in other ranks' caches by now, and slow to read. But a
		// fold in place overwrites the payload with its first two operands.
		if r.kernel == nil || t.Me < 2 {
			r.own = t.Me
		}
		return t.host.Matches(s, 0, len(t.Ranks))
	case t.leaders.Members != nil:
		return t.lead(*s, r)
	default:
		t.host.Begin()
		t.host.Post(s, r.payload, r.size)
		verdict, _ := t.host.Payloads(t.packedSize(r))
		r.arrive(verdict)
		return t.host.Matches(s, 0, 1)
	}
}

// lead speaks for a host: it hears the host's ranks, agrees with the other
// leaders, and posts the verdict in its own slot.
func (t *Team) lead(s call.Signature, r *ride) (agreed bool, err error) {
	t.host.Begin()
	if agreed, err = t.host.Matches(&s, 1, len(t.neighbours())); err != nil {
		return false, err
	}
	var cargo []byte
	if agreed {
		r.first, r.stride = t.host.Payloads(r.size)
		cargo = t.pack(r, t.neighbours()[1:])
	} else {
		s = call.Signature{}
	}
	if s, err = t.agreeOver(&t.leaders, s, r, cargo); err != nil {
		return false, err
	}
	t.host.Post(&s, r.first, t.packedSize(r))
	return !s.Conflict(), nil
}

func (t *Team) agreeOver(over *circle, s call.Signature, r *ride, cargo []byte) (verdict call.Signature, err error) {
	combine := kernel.Or
	if r.kind == folded {
		combine = r.kernel
	}
	verdict, cargo, err = over.Agree(s, cargo, combine)
	r.arrive(cargo)
	return verdict, err
}

// pack makes one vector of this rank's payload and those in the slots of its
// followers. Collected payloads go in their places among zeros, to be ORed.
func (t *Team) pack(r *ride, followers []int) []byte {
	cargo := r.payload
	if r.kind == collected || r.kind == folded && len(followers) > 0 {
		t.cargo = slices.Grow(t.cargo[:0], t.packedSize(r))[:t.packedSize(r)]
		cargo = t.cargo
	}
	switch r.kind {
	case fromRoot:
		if i := slices.Index(followers, r.root); i >= 0 {
			return r.part(i + 1)
		}
	case folded:
		sum := r.payload
		for i := range followers {
			r.kernel.Combine(cargo, sum, r.part(i+1))
			sum = cargo
		}
	case collected:
		clear(cargo)
		copy(cargo[t.Me*r.size:], r.payload)
		for i, rank := range followers {
			copy(cargo[rank*r.size:], r.part(i+1))
		}
	}
	return cargo
}

func (t *Team) packedSize(r *ride) int {
	if r.kind == collected {
		return r.size * len(t.Ranks)
	}
	return r.size
}

// arrive views the vector that came of all ranks' packs.
func (r *ride) arrive(cargo []byte) {
	r.first, r.stride, r.parts = cargo, 0, 1
	if r.kind == collected {
		r.stride = r.size
	}
}

// unload writes the result of an agreed ride to the caller's buffer.
func (t *Team) unload(c *call.Call, r *ride) {
	isRoot, mine := r.root == t.Me, t.Me*c.BlockSize()
	switch c.Pattern {
	case call.AllReduce:
		r.fold(c.Dst.Data, 0, r.parts)
	case call.Reduce:
		if isRoot {
			r.fold(c.Dst.Data, 0, r.parts)
		}
	case call.ReduceScatter:
		r.fold(c.Dst.Data, mine, r.parts)
	case call.Scan:
		r.fold(c.Dst.Data, 0, t.Me+1)
	case call.Broadcast:
		if !isRoot {
			copy(c.Dst.Data, r.part(r.root))
		}
	case call.Scatter:
		copy(c.Dst.Data, r.part(r.root)[mine:])
	case call.AllGather, call.Gather:
		for i := range t.Ranks {
			copy(c.Dst.At(i), r.part(i))
		}
	case call.AllToAll:
		for i := range t.Ranks {
			copy(c.Dst.At(i), r.part(i)[mine:])
		}
	}
}
