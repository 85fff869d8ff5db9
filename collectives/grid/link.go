package grid

import (
	"unsafe"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// A link is one side of a block that has a neighbour. Its face is what borders the
// block itself. Its rim lies around the face, in the halos of the dimensions before,
// and so brings on what diagonal neighbours sent there.
type link[T any] struct {
	dim       int
	upper     bool
	peer      collectives.Rank
	face, rim transfer[T]
	agreed    bool // the peer is in the same update
}

// A transfer is a message in each direction.
type transfer[T any] struct {
	outgoing, incoming *collectives.Group // with their tags; nil if the peer is this rank
	from, into         []section
	out, in            packet[T]
	shared             bool // the cells are not in the messages, but in shared memory
	sending, receiving collectives.Request
}

// The tags of a grid's messages. Each dimension then has four: for faces and for rims,
// going down and up.
const (
	offerTag = iota
	answerTag
	firstHaloTag
)

// A packet is the bytes of a message: its cells, and then its stamp.
type packet[T any] struct {
	bytes []byte
	cells []T
	stamp *stamp
}

// A stamp says which update a message belongs to. The zero stamp is that of a rank that
// has failed.
type stamp struct {
	array   uint32
	stencil Stencil
}

func newPacket[T any](cells int) packet[T] {
	words := make([]uint64, (cells*elementSize[T]()+7)/8+1) // aligned for any T
	return packet[T]{
		bytes: elem.Bytes(words),
		cells: unsafe.Slice((*T)(unsafe.Pointer(&words[0])), cells),
		stamp: (*stamp)(unsafe.Pointer(&words[len(words)-1])),
	}
}

// links returns the array's, by dimension, the lower side first.
func (a *Array[T]) links() (links []link[T]) {
	g, b, h := a.grid, a.block, a.halo
	var halos []box // that are filled before this dimension's
	filled := b     // the block with those
	for d := range g.dims {
		first, grown := len(links), filled
		var added []box
		for side, step := range []int{-1, +1} {
			peer, ok := g.beside(d, step)
			if !ok {
				continue
			}
			// Where the cells to send start, and those to receive.
			inside, outside := []int{b.lo[d], b.hi[d] - h}[side], []int{b.lo[d] - h, b.hi[d]}[side]
			connect := func(boxes []box, tag int) (t transfer[T]) {
				var cells int
				t.from, cells = a.layout.sections(layers(boxes, d, inside, h))
				t.into, _ = a.layout.sections(layers(boxes, d, outside, h))
				if t.out = newPacket[T](cells); peer != g.group.Rank() {
					t.in, t.outgoing, t.incoming = newPacket[T](cells), g.halos.Tag(tag+side), g.halos.Tag(tag+1-side)
				}
				return t
			}
			tag := firstHaloTag + 4*d
			links = append(links, link[T]{dim: d, upper: step > 0, peer: peer, face: connect([]box{b}, tag), rim: connect(halos, tag+2)})
			added = append(added, filled.with(d, outside, outside+h))
			grown = grown.with(d, min(grown.lo[d], outside), max(grown.hi[d], outside+h))
		}
		if sides := links[first:]; len(sides) == 2 && sides[0].peer == g.group.Rank() {
			for i := range sides {
				sides[i].face.in, sides[i].rim.in = sides[1-i].face.out, sides[1-i].rim.out
			}
		}
		halos, filled = append(halos, added...), grown
	}
	return links
}

// layers moves boxes to another range along one dimension.
func layers(boxes []box, dim, start, thickness int) (moved []box) {
	for _, b := range boxes {
		moved = append(moved, b.with(dim, start, start+thickness))
	}
	return moved
}
