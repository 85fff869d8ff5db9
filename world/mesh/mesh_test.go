package mesh_test

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti-hpc/tutti/world"
	"github.com/tutti-hpc/tutti/world/mesh"
)

// must is for calls whose input is known to be good.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func dim(name string, size int) mesh.Dim { return mesh.Dim{Name: name, Size: size} }

func upTo(n int) []world.Rank {
	ranks := make([]world.Rank, n)
	for i := range ranks {
		ranks[i] = world.Rank(i)
	}
	return ranks
}

func overShape(dims []mesh.Dim) *mesh.Mesh {
	size := 1
	for _, d := range dims {
		size *= d.Size
	}
	return must(mesh.New(world.Rank(size), dims...))
}

func TestGroupsMatchTheirDefinition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var dims []mesh.Dim
		var names []string
		for i, size := range rapid.SliceOfN(rapid.IntRange(1, 4), 1, 4).Draw(t, "shape") {
			dims, names = append(dims, dim(strconv.Itoa(i), size)), append(names, strconv.Itoa(i))
		}
		ranks := rapid.Permutation(overShape(dims).Ranks()).Draw(t, "ranks")
		m := must(mesh.FromRanks(ranks, dims...))
		along := rapid.SliceOfNDistinct(rapid.SampledFrom(names), 1, len(names), rapid.ID).Draw(t, "along")
		me := rapid.SampledFrom(ranks).Draw(t, "me")
		mine := must(m.Coordinates(me))
		require.Equal(t, me, must(m.At(mine...)))

		want, tensorMap := slices.Clone(ranks), []int{-1}
		for axis, name := range names {
			if !slices.Contains(along, name) {
				want = slices.DeleteFunc(want, func(r world.Rank) bool { return must(m.Coordinates(r))[axis] != mine[axis] })
				tensorMap = append(tensorMap, len(names)-1-axis)
			}
		}
		require.Equal(t, want, must(m.Group(me, along...)))
		require.Equal(t, want, must(m.GroupByTensorMap(me, tensorMap)))
		require.ElementsMatch(t, want, must(m.Sub(me, along...)).Ranks())

		index, size, err := m.GroupRank(me, along...)
		require.NoError(t, err)
		require.Equal(t, []int{slices.Index(want, me), len(want)}, []int{int(index), int(size)})

		groups := must(m.Groups(along...))
		require.Contains(t, groups, want)
		require.Equal(t, upTo(len(ranks)), slices.Sorted(slices.Values(slices.Concat(groups...))))
	})
}

func TestSubKeepsTheOrderNamed(t *testing.T) {
	sub := must(must(mesh.New(12, dim("pp", 2), dim("dp", mesh.Rest), dim("tp", 2))).Sub(7, "tp", "dp"))
	assert.Equal(t, []mesh.Dim{dim("tp", 2), dim("dp", 3)}, sub.Dims())
	assert.Equal(t, []world.Rank{6, 8, 10, 7, 9, 11}, sub.Ranks())
}

func TestThreeBillionRanks(t *testing.T) {
	m := must(mesh.New(3_000_000_000, dim("dp", mesh.Rest), dim("tp", 3)))
	assert.Equal(t, world.Rank(3_000_000_000), m.Size())
	assert.Equal(t, []world.Rank{2_999_999_997, 2_999_999_998, 2_999_999_999}, must(m.Group(2_999_999_998, "tp")))
}

func TestListsAreNotShared(t *testing.T) {
	ranks, dims := []world.Rank{4, 2}, []mesh.Dim{dim("dp", mesh.Rest)}
	m, p, r := must(mesh.FromRanks(ranks, dims...)), must(mesh.NewPipeline(ranks, 2)), must(mesh.NewRegistry(ranks))
	assert.Equal(t, mesh.Rest, dims[0].Size)
	lists := func() [][]world.Rank {
		return [][]world.Rank{m.Ranks(), must(m.Group(4, "dp")), must(p.Stage(0)), must(r.Ranks(mesh.WorldName))}
	}
	for _, list := range append(lists(), ranks) {
		clear(list)
	}
	clear(m.Dims())
	for _, list := range lists() {
		assert.Equal(t, []world.Rank{4, 2}, list)
	}
}

func TestStageOf(t *testing.T) {
	p := must(mesh.NewPipeline(upTo(3000), 1, 1999, 1000))
	for rank, want := range map[world.Rank]int{0: 0, 1: 1, 1999: 1, 2000: 2, 2999: 2} {
		assert.Equal(t, want, must(p.StageOf(rank)))
	}
}

func TestOutsidersGetErrNotMember(t *testing.T) {
	m, p := must(mesh.New(4, dim("dp", 4))), must(mesh.NewPipeline(upTo(4), 2, 2))
	_, _, groupRankErr := m.GroupRank(4, "dp")
	for _, err := range []error{
		errorOf(m.Coordinates(4)), errorOf(m.Group(world.NoRank, "dp")), errorOf(m.Sub(4, "dp")),
		errorOf(m.GroupByTensorMap(4, nil)), groupRankErr, errorOf(p.StageOf(4)), errorOf(p.Slice(1, 1, 1)),
		errorOf(must(mesh.NewRegistry(upTo(4))).Add([]world.Rank{3, 4})),
	} {
		assert.ErrorIs(t, err, mesh.ErrNotMember)
	}
}

func TestBadInputNamesTheCause(t *testing.T) {
	m := must(mesh.New(6, dim("dp", 3), dim("tp", 2)))
	for want, err := range map[string]error{
		"cannot have 0 ranks":                  errorOf(mesh.New(0, dim("a", 1))),
		"dimension 0 has no name":              errorOf(mesh.New(1, dim("", 1))),
		`two dimensions are named "a"`:         errorOf(mesh.New(4, dim("a", 2), dim("a", 2))),
		`"a" has size 0`:                       errorOf(mesh.New(4, dim("a", 0))),
		`"a" and "b" cannot both`:              errorOf(mesh.New(4, dim("a", mesh.Rest), dim("b", mesh.Rest))),
		"(a=Rest, b=3) does not match the 4":   errorOf(mesh.New(4, dim("a", mesh.Rest), dim("b", 3))),
		"does not match the 1 ranks":           errorOf(mesh.New(1, dim("a", math.MaxInt), dim("b", math.MaxInt))),
		"is empty":                             errorOf(mesh.FromRanks(nil)),
		"holds NoRank":                         errorOf(mesh.GroupName([]world.Rank{world.NoRank})),
		`no dimension "pp" in (dp=3, tp=2)`:    errorOf(m.Group(0, "pp")),
		`"dp" is named twice`:                  errorOf(m.Groups("dp", "dp")),
		"at least one dimension":               errorOf(m.Group(0)),
		"1 coordinates":                        errorOf(m.At(0)),
		`coordinate 2 is outside dimension "t`: errorOf(m.At(0, 2)),
		"entry 1 is repeated":                  errorOf(m.GroupByTensorMap(0, []int{1, 1})),
		"no stage -1":                          errorOf(must(mesh.NewPipeline(upTo(2), 2)).Slice(0, -1, 1)),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func BenchmarkGroup(b *testing.B) {
	m := must(mesh.New(1<<17, dim("pp", 16), dim("dp", mesh.Rest), dim("tp", 8)))
	for b.Loop() {
		must(mesh.GroupName(must(m.Group(77_777, "dp"))))
	}
}
