package collectives_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
)

// unevenParts has one rank's parts of a call in which lengths differ.
type unevenParts struct{ row, column, firsts [][]int32 }

func partsOf(g *collectives.Group, scale int) (p unevenParts) {
	part := func(from, to Rank) []int32 {
		return integers[int32]().input(trial{Length: int((2*from+to+1)%4) * scale}, from, to)
	}
	for i := range g.Size() {
		p.row, p.column, p.firsts = append(p.row, part(g.Rank(), i)), append(p.column, part(i, g.Rank())), append(p.firsts, part(i, 0))
	}
	return p
}

func requireParts(t *testing.T, want, got [][]int32, err error, call string) {
	t.Helper()
	require.NoError(t, err, call)
	require.True(t, slices.EqualFunc(want, got, slices.Equal), call)
}

// unevenScales put the longest part on both sides of each size that a head may have.
var unevenScales = []int{9001, 0, 1, 2, 4, 5, 9, 10, 20, 21, 300}

func checkUneven(t *testing.T, g *collectives.Group) {
	ctx, me, root := t.Context(), g.Rank(), g.Size()/2
	for _, scale := range unevenScales {
		p := partsOf(g, scale)
		mine := p.firsts[me]
		parts, err := collectives.AllGatherV(ctx, g, mine)
		requireParts(t, p.firsts, parts, err, "AllGatherV")
		parts, err = collectives.AllToAllV(ctx, g, p.row)
		requireParts(t, p.column, parts, err, "AllToAllV")

		if me != root {
			p.firsts, p.row = nil, nil
		}
		parts, err = collectives.GatherV(ctx, g, mine, root)
		requireParts(t, p.firsts, parts, err, "GatherV")
		mine, err = collectives.ScatterV(ctx, g, p.row, root)
		requireParts(t, p.column[root:root+1], [][]int32{mine}, err, "ScatterV")
	}
}

func checkUnevenInto(t *testing.T, g *collectives.Group) {
	inOrder(t, g, checkPartsKeepTheirMemory, checkPartsThatShareMemory, checkPartsAfterAMismatch)
}

func checkPartsKeepTheirMemory(t *testing.T, g *collectives.Group) {
	ctx, me, root := t.Context(), g.Rank(), g.Size()-1
	dst, homes := make([][]int32, g.Size()), make([]*int32, g.Size())
	for i := range dst {
		dst[i] = make([]int32, 1, 3*9001)
		homes[i] = &dst[i][0]
	}
	for _, scale := range unevenScales {
		p, atRoot := partsOf(g, scale), dst
		dst[me] = append(dst[me][:0], p.firsts[me]...)
		requireParts(t, p.firsts, dst, collectives.AllGatherVInto(ctx, g, dst, dst[me]), "AllGatherVInto in place")
		requireParts(t, p.column, dst, collectives.AllToAllVInto(ctx, g, dst, p.row), "AllToAllVInto")
		mine := p.firsts[me]
		if me != root {
			atRoot, p.firsts, p.row = nil, nil, nil
		}
		requireParts(t, p.firsts, atRoot, collectives.GatherVInto(ctx, g, atRoot, mine, root), "GatherVInto")
		var err error
		dst[0], err = collectives.ScatterVInto(ctx, g, dst[0], p.row, root)
		requireParts(t, p.column[root:], dst[:1], err, "ScatterVInto")
		for i := range dst {
			require.Same(t, homes[i], &dst[i][:1][0])
		}
	}
}

func checkPartsThatShareMemory(t *testing.T, g *collectives.Group) {
	ctx, me := t.Context(), g.Rank()
	for _, scale := range []int{1, 300, 9001} {
		p := partsOf(g, scale)
		// Parts cut from one slice have the capacity to run into each other.
		cut := func(each int) (dst [][]int32) {
			flat := make([]int32, (len(p.row)+3)*scale)
			for i := range p.row {
				dst = append(dst, flat[i*each:][:each])
			}
			return dst
		}
		dst := cut(scale)
		requireParts(t, p.column, dst, collectives.AllToAllVInto(ctx, g, dst, p.row), "parts that grow")
		dst = cut(0)
		requireParts(t, p.firsts, dst, collectives.AllGatherVInto(ctx, g, dst, p.firsts[me]), "one slice for all")
		dst = cut(scale)
		src := dst[0][1:][:len(p.firsts[me])]
		copy(src, p.firsts[me])
		requireParts(t, p.firsts, dst, collectives.AllGatherVInto(ctx, g, dst, src), "a source among them")
		requireSame(t, p.firsts[me], src, "that source")
		requireParts(t, p.column, p.row, collectives.AllToAllVInto(ctx, g, p.row, p.row), "dst is src")
	}
}

func checkPartsAfterAMismatch(t *testing.T, g *collectives.Group) {
	p, dst := partsOf(g, 1), partsOf(g, 2).column
	passed := dst
	if g.Rank() == 0 {
		passed = dst[1:]
	}
	err := collectives.AllToAllVInto(t.Context(), g, passed, p.row)
	require.ErrorContains(t, err, "parts, not one for each of")
	requireParts(t, partsOf(g, 2).column, dst, nil, "dst after a refusal")
}

func TestSmallPartsTakeOneAgreement(t *testing.T) {
	for _, hosts := range [][]int{{0, 0}, {0, 0, 1, 1}, {0, 1, 2}} {
		harness.Goroutines(t, hosts, func(t *testing.T, g *collectives.Group) {
			for scale, want := range []uint64{2, 2, 1000: 4} {
				if p, before := partsOf(g, scale), collectives.Agreements(g); want > 0 {
					require.NoError(t, errorOf(collectives.AllToAllV(t.Context(), g, p.row)))
					require.NoError(t, errorOf(collectives.AllGatherV(t.Context(), g, p.row[1])))
					require.Equal(t, want, collectives.Agreements(g)-before)
				}
			}
		})
	}
}
