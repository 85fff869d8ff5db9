// Package call describes one collective call in bytes, free of Go's types.
package call

import (
	"iter"
	"unsafe"

	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/world"
)

// A Pattern says how data moves. Several public calls may share one.
type Pattern uint8

// In the first three, Dst and Src are one buffer, and so they are in Scan.
const (
	AllReduce Pattern = iota + 1
	Reduce
	Broadcast
	ReduceScatter
	Scan
	AllGather
	Gather
	Scatter
	AllToAll
	Barrier

	// Patterns is one more than the last.
	Patterns
)

// A Signature is what all ranks must have in common. It has no padding, so
// that it can travel as bytes.
type Signature struct {
	Name    Name
	Pattern Pattern
	Op      kernel.Op
	Uneven  bool // blocks have their own lengths, and Count is the greatest
	Root    world.Rank
	Count   int64 // elements in one block
	TypeID  uint64
	Detail  uint64 // a hash of anything else
}

// SignatureSize is the size of a Signature in bytes.
const SignatureSize = int(unsafe.Sizeof(Signature{}))

// Conflict reports whether s is the zero Signature, which no call has. It
// stands for ranks that differ, and for a rank whose arguments are bad.
func (s *Signature) Conflict() bool { return s.Pattern == 0 }

// Bytes returns the memory of s.
func (s *Signature) Bytes() []byte { return elem.Bytes(unsafe.Slice(s, 1)) }

// A Call is one rank's part in a collective.
type Call struct {
	Signature
	Dst, Src Blocks
	Type     *Type
	Kernel   *kernel.Kernel
	Of       *Type  // the user's elements, in a step that moves others
	Claim    string // what Detail is the hash of
	Invalid  error  // why this rank cannot do its part
}

// BlockSize is the size in bytes of one block, or of the longest.
func (c *Call) BlockSize() int { return int(c.Count) * c.Type.Size }

// Blocks is a buffer, whole or as one block for each rank.
type Blocks struct {
	Data  []byte
	Each  int      // the size of the equal blocks in Data
	Parts [][]byte // blocks of their own sizes, in place of Data
}

// At returns the block of rank i, or nil if this rank has no such buffer.
func (b *Blocks) At(i int) []byte {
	if b.Parts != nil {
		return b.Parts[i]
	}
	return Cut(b.Data, i*b.Each, b.Each)
}

// Cut returns up to n bytes of b from offset on, and none if b ends before.
func Cut(b []byte, offset, n int) []byte {
	if offset >= len(b) {
		return nil
	}
	return b[offset:min(offset+n, len(b))]
}

// Segments cuts b into whole elements of unit bytes, about size at a time.
func Segments(b []byte, size, unit int) iter.Seq2[int, []byte] {
	step := max(size/unit, 1) * unit
	return func(yield func(int, []byte) bool) {
		for offset := 0; offset < len(b); offset += step {
			if !yield(offset, Cut(b, offset, step)) {
				return
			}
		}
	}
}
