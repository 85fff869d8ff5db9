package team

import (
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/collectives/internal/msgalgo"
)

// An inline payload is small enough to travel with the agreement. It stays in
// scratch memory until the verdict.
type inline struct {
	kind    inlineKind
	payload []byte
	size    int // of the longest rank's payload
	root    int
	kernel  *kernel.Kernel

	// After the agreement: parts payloads, stride bytes apart. Over messages,
	// folded payloads come as one part.
	first         []byte
	stride, parts int
	own           int // the part that is read from payload, or -1
}

type inlineKind uint8

const (
	notInline inlineKind = iota // the payload waits until the ranks have agreed
	folded                      // all ranks' payloads are combined
	fromRoot                    // only the root has one
	collected                   // each rank's payload is kept apart
)

// conflict is what a rank with bad arguments posts. Nothing writes to it.
var conflict call.Signature

// plan decides, from the signature and the layout alone, whether c's payload is
// inline. It returns the signature to agree on.
func (t *Team) plan(in *inline, c *call.Call) *call.Signature {
	in.own = -1
	if c.Invalid != nil {
		return &conflict
	}
	op, size := &operations[c.Pattern], c.BlockSize()
	if op.scatters {
		size *= len(t.Ranks)
	}
	if size > 0 && size*t.payloadsTogether(op) <= t.inlineLimit() && (!c.Uneven || !op.scatters) && !t.needsRankOrder(c) {
		in.kind, in.size, in.root, in.kernel = op.inlineKind, size, int(c.Root), c.Kernel
		if in.kind != fromRoot || in.root == t.Me {
			in.payload = c.Src.Data
		}
	}
	return &c.Signature
}

func (t *Team) inlineLimit() int {
	if t.Shared {
		return t.slotPayload
	}
	return msgalgo.MaxInline
}

// payloadsTogether is how many ranks' payloads share the limit.
func (t *Team) payloadsTogether(op *operation) int {
	if op.inlineKind == collected && (!t.Shared || len(t.Hosts) > 1) {
		return len(t.Ranks)
	}
	return 1
}

// InlineBlock is the largest block size with which a pattern's payload is inline,
// and takes at most budget bytes of a slot or a message.
func (t *Team) InlineBlock(pattern call.Pattern, budget int) int {
	op := &operations[pattern]
	blocks := t.payloadsTogether(op)
	if op.scatters {
		blocks *= len(t.Ranks)
	}
	return min(budget, t.inlineLimit()) / blocks
}

// deliver writes the result of an agreed inline payload to the caller's buffer.
func (t *Team) deliver(c *call.Call, in *inline) {
	op, isRoot, offset := &operations[c.Pattern], in.root == t.Me, 0
	if op.scatters {
		offset = t.Me * c.BlockSize()
	}
	switch {
	case op.rootOnly && !isRoot:
	case in.kind == folded:
		in.fold(c.Dst.Data, offset, in.parts)
	case in.kind == fromRoot:
		if !isRoot || op.scatters {
			copy(c.Dst.Data, in.part(in.root)[offset:])
		}
	case in.kernel != nil: // a scan
		in.fold(c.Dst.Data, 0, t.Me+1)
	default:
		for i := range t.Ranks {
			copy(c.Dst.At(i), in.part(i)[offset:])
		}
	}
}

func (in *inline) part(i int) []byte {
	if i == in.own {
		return in.payload
	}
	return in.first[i*in.stride:][:in.size]
}

// fold combines the first n parts into dst, from offset on.
func (in *inline) fold(dst []byte, offset, n int) {
	sum := in.part(0)[offset:][:len(dst)]
	if n == 1 {
		copy(dst, sum)
	}
	for i := 1; i < n; i++ {
		in.kernel.Combine(dst, sum, in.part(i)[offset:][:len(dst)])
		sum = dst
	}
}

// pack makes one vector of this rank's payload and those in the slots of its
// followers. Collected payloads go in their places among zeros, to be ORed.
func (t *Team) pack(in *inline, followers []int) []byte {
	packed := in.payload
	if in.kind == collected || in.kind == folded && len(followers) > 0 {
		t.packed = slices.Grow(t.packed[:0], t.packedSize(in))[:t.packedSize(in)]
		packed = t.packed
	}
	switch in.kind {
	case fromRoot:
		if i := slices.Index(followers, in.root); i >= 0 {
			return in.part(i + 1)
		}
	case folded:
		sum := in.payload
		for i := range followers {
			in.kernel.Combine(packed, sum, in.part(i+1))
			sum = packed
		}
	case collected:
		clear(packed)
		copy(packed[t.Me*in.size:], in.payload)
		for i, rank := range followers {
			copy(packed[rank*in.size:], in.part(i+1))
		}
	}
	return packed
}

func (t *Team) packedSize(in *inline) int {
	if in.kind == collected {
		return in.size * len(t.Ranks)
	}
	return in.size
}

// unpack views the vector that came of all ranks' packs.
func (in *inline) unpack(packed []byte) {
	in.first, in.stride, in.parts = packed, 0, 1
	if in.kind == collected {
		in.stride = in.size
	}
}
