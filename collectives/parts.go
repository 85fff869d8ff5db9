package collectives

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// An uneven call moves parts of any lengths. Its first step carries what the ranks
// must agree on, and a head of fixed size for each part. If every part fits in its
// head, there is no second.
type uneven struct {
	name    call.Name
	of      *call.Type
	root    Rank
	invalid error
}

// A head has the length of one part, and the longest that its sender has: all ranks
// must take the same steps. The part follows if those are short enough.
type head struct{ count, longest int }

// A head takes the room that an inline payload has, within these limits. The
// longer it is, the more a call with tiny parts copies in vain.
const (
	headSize     = int(unsafe.Sizeof(head{}))
	minHeadRoom  = 2 * headSize
	maxHeadRoom  = 256
	maxHeadsRoom = 4 << 10
)

// partsScratch lets uneven calls allocate nothing.
type partsScratch struct {
	sent, received []head // each at the start of its room
	dst, src       [][]byte
	extents        extents
}

func ofValues[T any](g *Group, name call.Name) uneven { return uneven{name: name, of: typeOf[T](g)} }

func ofSlices[T any](g *Group, name call.Name) uneven {
	u := ofValues[T](g, name)
	u.invalid = u.of.Refusal
	return u
}

func (u uneven) at(g *Group, root Rank) uneven {
	u.root = root
	refuse(&u.invalid, g.checkRank("root", root))
	return u
}

// step makes a call on lengths or bytes speak for the user's call.
func (u uneven) step(c *call.Call) *call.Call {
	c.Name, c.Of, c.Detail, c.Root, c.Invalid = u.name, u.of, u.of.ID, u.root, u.invalid
	return c
}

// wantParts checks that a buffer has a part for each member, or if only the root
// has one, none elsewhere.
func (u *uneven) wantParts(g *Group, buffer string, parts int, rootOnly bool) {
	switch {
	case rootOnly && g.Rank() != u.root:
		if parts > 0 {
			refuse(&u.invalid, onlyOnRoot(buffer))
		}
	case parts != len(g.ranks):
		refuse(&u.invalid, fmt.Errorf("%s has %d parts, not one for each of %d ranks", buffer, parts, g.Size()))
	}
}

// moveParts is the calls of a pattern on parts of any lengths. Where that has one
// block, dst or src is a list of one.
func moveParts[T any](ctx context.Context, g *Group, u uneven, pattern call.Pattern, dst, src [][]T) error {
	if pattern != call.Scatter {
		u.wantParts(g, "dst", len(dst), pattern == call.Gather)
	}
	if pattern == call.Scatter || pattern == call.AllToAll {
		u.wantParts(g, "src", len(src), pattern == call.Scatter)
	}
	s, t, longest := &g.parts, typeOf[T](g), 0
	defer s.release()
	for _, part := range src {
		s.src, longest = append(s.src, elem.Bytes(part)), max(longest, len(part))
		g.payload += len(part) * t.Size
		refuse(&u.invalid, g.checkBuffer(elem.Bytes(part), false))
	}
	for _, part := range dst {
		refuse(&u.invalid, g.checkBuffer(elem.Bytes(part), true))
	}

	heads := newHeads(g, pattern, len(src))
	for i, part := range src {
		h, room := heads.at(s.sent, i)
		if *h = (head{len(part), longest}); longest*t.Size <= len(room) {
			copy(room, s.src[i])
		}
	}
	if err := g.team.Run(ctx, u.step(heads.exchange(new(call.Call), s))); err != nil {
		return err
	}
	for i := range heads.received {
		h, _ := heads.at(s.received, i)
		longest = max(longest, h.longest)
	}

	resize(g, dst, heads, pattern)
	if longest*t.Size <= heads.room() {
		for i, part := range dst {
			_, room := heads.at(s.received, i)
			copy(elem.Bytes(part), room)
		}
		return nil
	}
	for _, part := range dst {
		s.dst = append(s.dst, elem.Bytes(part))
	}
	c := call.Call{Type: t, Dst: blocksOf(s.dst, pattern == call.Scatter), Src: blocksOf(s.src, pattern == call.AllGather || pattern == call.Gather)}
	c.Signature = call.Signature{Name: u.name, Pattern: pattern, Uneven: true, Root: u.root, Count: int64(longest), TypeID: t.ID}
	return g.team.Run(ctx, &c)
}

func blocksOf(parts [][]byte, single bool) call.Blocks {
	switch {
	case single:
		return call.Blocks{Data: parts[0]}
	case len(parts) == 0:
		return call.Blocks{}
	}
	return call.Blocks{Parts: parts}
}

// release lets go of the caller's memory.
func (s *partsScratch) release() {
	clear(s.dst)
	clear(s.src)
	s.dst, s.src = s.dst[:0], s.src[:0]
}

// heads is the layout of the first step.
type heads struct {
	pattern  call.Pattern
	stride   int // in heads
	received int
}

func newHeads(g *Group, pattern call.Pattern, sent int) heads {
	h := heads{pattern: pattern, received: len(g.ranks)}
	switch pattern {
	case call.Gather:
		h.pattern = call.AllGather // all need the longest
	case call.Scatter:
		h.received = 1
	}
	h.stride = min(max(g.team.InlineBlock(h.pattern, maxHeadsRoom), minHeadRoom), maxHeadRoom) / headSize
	s := &g.parts
	s.sent = slices.Grow(s.sent[:0], sent*h.stride)[:sent*h.stride]
	s.received = slices.Grow(s.received[:0], h.received*h.stride)[:h.received*h.stride]
	return h
}

// room is how many bytes of a part fit after its head.
func (h heads) room() int { return (h.stride - 1) * headSize }

func (h heads) at(all []head, i int) (_ *head, room []byte) {
	block := all[i*h.stride:][:h.stride]
	return &block[0], elem.Bytes(block[1:])
}

func (h heads) exchange(c *call.Call, s *partsScratch) *call.Call {
	size := h.stride * headSize
	c.Pattern, c.Type, c.Count = h.pattern, call.Byte, int64(size)
	c.Dst, c.Src = call.Blocks{Data: elem.Bytes(s.received), Each: size}, call.Blocks{Data: elem.Bytes(s.sent), Each: size}
	return c
}

// resize gives each part of dst the length in its head, and memory that nothing else
// in the call uses.
func resize[T any](g *Group, dst [][]T, heads heads, pattern call.Pattern) {
	s := &g.parts
	s.extents = s.extents[:0]
	for _, part := range s.src {
		s.extents.add(part, ofSource)
	}
	for i := range dst {
		h, _ := heads.at(s.received, i)
		if dst[i] == nil || cap(dst[i]) < h.count || g.checkBuffer(elem.Bytes(dst[i][:h.count]), true) != nil {
			dst[i] = slices.Grow([]T{}, max(h.count, cap(dst[i])+cap(dst[i])/4))[:h.count]
			continue
		}
		dst[i] = dst[i][:h.count]
		// The algorithms allow for a rank's own part being where it belongs already.
		gathered := (pattern == call.AllGather || pattern == call.Gather) && i == int(g.Rank())
		if !gathered || unsafe.SliceData(elem.Bytes(dst[i])) != unsafe.SliceData(s.src[0]) {
			s.extents.add(elem.Bytes(dst[i]), i)
		}
	}
	s.extents.evict(func(i int) { dst[i] = make([]T, len(dst[i])) })
}
