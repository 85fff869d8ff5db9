package collectives

import (
	"context"
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// AllGatherV returns every member's src, in rank order. It is collective.
// Lengths may differ; the result is new memory, and nil after an error.
func AllGatherV[T any](ctx context.Context, g *Group, src []T) (parts [][]T, err error) {
	err = g.inTurn(ctx, call.NameAllGatherV, func() error {
		parts, err = gatherParts(ctx, g, ofSlices[T](g, call.NameAllGatherV), call.AllGather, src)
		return err
	})
	return parts, err
}

// GatherV is [AllGatherV] to the root alone; the other members get nil. It is
// collective.
func GatherV[T any](ctx context.Context, g *Group, src []T, root Rank) (parts [][]T, err error) {
	err = g.inTurn(ctx, call.NameGatherV, func() error {
		parts, err = gatherParts(ctx, g, ofSlices[T](g, call.NameGatherV).at(g, root), call.Gather, src)
		return err
	})
	return parts, err
}

// ScatterV returns the root's src[i] on rank i. It is collective. src has Size
// parts of any lengths on the root, and is nil on the other members. The result
// is new memory, and nil after an error.
func ScatterV[T any](ctx context.Context, g *Group, src [][]T, root Rank) (part []T, err error) {
	err = g.inTurn(ctx, call.NameScatterV, func() error {
		u := ofSlices[T](g, call.NameScatterV).at(g, root)
		var sent []length
		if g.Rank() == root {
			sent = lengthsOf(&u, g, src)
		} else if len(src) > 0 {
			refuse(&u.invalid, onlyOnRoot("src"))
		}
		mine := make([]length, 1)
		if err := g.team.Run(ctx, u.first(scatter(new(call.Call), g, mine, sent, root))); err != nil {
			return err
		}
		dst := make([]T, mine[0].Count)
		c := second(g, u, call.Scatter, mine[0].Longest, dst, nil)
		c.Src.Parts = bytesOf(src)
		if err = g.team.Run(ctx, c); err == nil {
			part = dst
		}
		return err
	})
	return part, err
}

// AllToAllV sends src[i] to rank i, and returns what each rank sent to this
// one. It is collective. src has Size parts of any lengths. The result is new
// memory, and nil after an error.
func AllToAllV[T any](ctx context.Context, g *Group, src [][]T) (parts [][]T, err error) {
	err = g.inTurn(ctx, call.NameAllToAllV, func() error {
		u := ofSlices[T](g, call.NameAllToAllV)
		sent, received := lengthsOf(&u, g, src), make([]length, g.Size())
		if err := g.team.Run(ctx, u.first(allToAll(new(call.Call), g, received, sent))); err != nil {
			return err
		}
		dst := makeParts[T](received)
		c := second[T](g, u, call.AllToAll, longest(received), nil, nil)
		c.Dst.Parts, c.Src.Parts = bytesOf(dst), bytesOf(src)
		if err = g.team.Run(ctx, c); err == nil {
			parts = dst
		}
		return err
	})
	return parts, err
}

// An uneven call takes two steps. The first exchanges lengths, and carries
// what the ranks must agree on; the second moves the data.
type uneven struct {
	name    call.Name
	claim   string
	typeID  uint64
	root    Rank
	invalid error
}

// A length is that of one part, with the longest that its sender has: all
// ranks must take the same number of steps.
type length struct{ Count, Longest int }

func ofValues[T any](g *Group, name call.Name) uneven {
	t := typeOf[T](g)
	return uneven{name: name, claim: "of " + t.Name, typeID: t.ID}
}

func ofSlices[T any](g *Group, name call.Name) uneven {
	u := ofValues[T](g, name)
	u.invalid = typeOf[T](g).Refusal
	return u
}

func (u uneven) at(g *Group, root Rank) uneven {
	u.root = root
	refuse(&u.invalid, g.checkRank("root", root))
	return u
}

// first makes a call on lengths speak for the user's call.
func (u uneven) first(c *call.Call) *call.Call {
	c.Name, c.Claim, c.Detail, c.Root, c.Invalid = u.name, u.claim, u.typeID, u.root, u.invalid
	return c
}

func second[T any](g *Group, u uneven, pattern call.Pattern, longest int, dst, src []T) *call.Call {
	c := new(call.Call)
	describe(c, g, u.name, pattern, longest, dst, src)
	c.Uneven, c.Root = true, u.root
	return c
}

func gatherParts[T any](ctx context.Context, g *Group, u uneven, pattern call.Pattern, src []T) ([][]T, error) {
	lengths := make([]length, g.Size())
	c := u.first(allGather(new(call.Call), g, lengths, []length{{len(src), len(src)}}))
	if pattern == call.Gather {
		c.Claim += fmt.Sprintf(" with root %d", u.root)
	}
	if err := g.team.Run(ctx, c); err != nil {
		return nil, err
	}
	var parts [][]T
	if pattern == call.AllGather || g.Rank() == u.root {
		parts = makeParts[T](lengths)
	}
	c = second(g, u, pattern, longest(lengths), nil, src)
	c.Dst.Parts = bytesOf(parts)
	if err := g.team.Run(ctx, c); err != nil {
		return nil, err
	}
	return parts, nil
}

// lengthsOf measures src, which must have one part for each member.
func lengthsOf[T any](u *uneven, g *Group, src [][]T) []length {
	lengths := make([]length, g.Size())
	if len(src) != len(lengths) {
		refuse(&u.invalid, fmt.Errorf("src has %d parts, not one for each of %d ranks", len(src), len(lengths)))
		return lengths
	}
	most := len(slices.MaxFunc(src, func(a, b []T) int { return len(a) - len(b) }))
	for i, part := range src {
		lengths[i] = length{Count: len(part), Longest: most}
	}
	return lengths
}

func longest(lengths []length) int {
	return slices.MaxFunc(lengths, func(a, b length) int { return a.Longest - b.Longest }).Longest
}

func makeParts[T any](lengths []length) [][]T {
	parts := make([][]T, len(lengths))
	for i, l := range lengths {
		parts[i] = make([]T, l.Count)
	}
	return parts
}

func bytesOf[T any](parts [][]T) (raw [][]byte) {
	for _, part := range parts {
		raw = append(raw, elem.Bytes(part))
	}
	return raw
}
