package collectives

import (
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// The functions here fill in a call from typed arguments. A bad argument does
// not stop the call: the rank still takes part, so that the others hear of it.

// typeOf describes T. A group remembers the last type, as loops repeat one.
func typeOf[T any](g *Group) *call.Type {
	t := g.lastType.Load()
	if t == nil || !call.Describes[T](t) {
		t = call.TypeOf[T]()
		g.lastType.Store(t)
	}
	return t
}

// describe starts a call on blocks of count elements.
func describe[T any](c *call.Call, g *Group, name call.Name, pattern call.Pattern, count int, dst, src []T) {
	t := typeOf[T](g)
	c.Name, c.Pattern, c.Count, c.TypeID = name, pattern, int64(count), t.ID
	c.Type, c.Invalid = t, t.Refusal
	c.Dst.Data, c.Dst.Each = elem.Bytes(dst), count*t.Size
	c.Src.Data, c.Src.Each = elem.Bytes(src), count*t.Size
}

// refuse records the first bad argument.
func refuse(invalid *error, err error) {
	if *invalid == nil {
		*invalid = err
	}
}

func (g *Group) setRoot(c *call.Call, root Rank) {
	c.Root = root
	refuse(&c.Invalid, g.checkRank("root", root))
}

func setOp(c *call.Call, op Op) {
	c.Op = kernel.Op(op)
	if c.Kernel = kernel.For(c.Type.Kind, c.Op); c.Kernel == nil {
		refuse(&c.Invalid, fmt.Errorf("%v is not defined on %s", op, c.Type.Name))
	}
}

// wantBlocks checks that a buffer has one block for each member.
func (g *Group) wantBlocks(c *call.Call, buffer string, length int) {
	if want := int(c.Count) * len(g.ranks); length != want {
		refuse(&c.Invalid, fmt.Errorf("%s has %d elements, not %d for each of %d ranks", buffer, length, c.Count, g.Size()))
	}
}

// wantBlocksOnRoot is wantBlocks for a buffer that only the root has.
func (g *Group) wantBlocksOnRoot(c *call.Call, buffer string, length int) {
	if g.Rank() == c.Root {
		g.wantBlocks(c, buffer, length)
	} else if length > 0 {
		refuse(&c.Invalid, onlyOnRoot(buffer))
	}
}

func onlyOnRoot(buffer string) error {
	return fmt.Errorf("%s must be nil on a rank that is not the root", buffer)
}

// detach copies the source if the algorithms would overwrite it too early.
// They allow for the smaller buffer being this rank's block of the larger.
func (g *Group) detach(c *call.Call) {
	whole, block := c.Dst.Data, c.Src.Data
	if len(whole) < len(block) {
		whole, block = block, whole
	}
	offset, overlap := elem.Offset(whole, block)
	if overlap && (c.Pattern == call.AllToAll || offset != int(g.Rank())*len(block)) {
		c.Src.Data = slices.Clone(c.Src.Data)
	}
}
