package collectives_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
	"github.com/tutti-hpc/tutti/world"
	"github.com/tutti-hpc/tutti/world/mesh"
)

func checkGroups(t *testing.T, g *collectives.Group) {
	for _, check := range []harness.Body{
		checkOrderOfMembers, checkNonMembers, checkBadLists, checkGroupsAtOnce, checkHostsAndLeaders, checkClosedGroup,
	} {
		check(t, g)
	}
}

func jobRanksOf(t *testing.T, g *collectives.Group) []Rank {
	t.Helper()
	mine, err := g.JobRank(g.Rank())
	require.NoError(t, err)
	all := make([]Rank, g.Size())
	require.NoError(t, collectives.AllGather(t.Context(), g, all, []Rank{mine}))
	return all
}

func reversed(ranks []Rank) []Rank {
	slices.Reverse(ranks)
	return ranks
}

func checkOrderOfMembers(t *testing.T, g *collectives.Group) {
	backwards := subgroup(t, g, reversed(everyone(g)))
	require.Equal(t, g.Size()-1-g.Rank(), backwards.Rank())
	require.Equal(t, reversed(everyone(g)), jobRanksOf(t, backwards))
	rank, err := backwards.GroupRank(0)
	require.NoError(t, err)
	require.Equal(t, g.Size()-1, rank)
	checkOrderAroundARing(t, backwards)
	floats[float64]().try(t, backwards, trial{Operation: "Reduce", Length: team.MinNative / 8, Op: collectives.Sum})

	// Only members call, and their ranks are those of the parent.
	if half := everyone(g)[:(g.Size()+1)/2]; slices.Contains(half, backwards.Rank()) {
		require.Equal(t, reversed(everyone(g))[:len(half)], jobRanksOf(t, subgroup(t, backwards, half)))
	}
}

func checkNonMembers(t *testing.T, g *collectives.Group) {
	ctx, sub := t.Context(), subgroup(t, g, []Rank{0})
	require.Equal(t, g.Rank() == 0, sub.Member())
	require.EqualValues(t, 1, sub.Size())
	if sub.Member() {
		return
	}
	require.Equal(t, world.NoRank, sub.Rank())
	buf := []int{5}
	for _, err := range []error{
		sub.Barrier(ctx), sub.IBarrier(ctx).Wait(), collectives.AllReduce(ctx, sub, buf, collectives.Sum),
		collectives.AllGather(ctx, sub, buf, buf), collectives.BroadcastValue(ctx, sub, &buf, 0),
		collectives.Send(ctx, sub, buf, 0), errorOf(collectives.RecvAny(ctx, sub, buf)),
		errorOf(sub.NewGroup(ctx, []Rank{0})), errorOf(sub.HostGroup(ctx)), errorOf(sub.World()),
		errorOf(sub.GroupRank(g.Rank())),
	} {
		require.ErrorIs(t, err, collectives.ErrNotMember)
	}
	require.Equal(t, []int{5}, buf)
}

func checkBadLists(t *testing.T, g *collectives.Group) {
	ctx := t.Context()
	require.ErrorContains(t, errorOf(g.NewGroup(ctx, nil)), "empty")
	require.ErrorContains(t, errorOf(g.NewGroup(ctx, []Rank{0, 0})), "rank 0 is listed twice")
	require.ErrorContains(t, errorOf(g.NewGroup(ctx, []Rank{0, g.Size()})), fmt.Sprintf("rank %d is out of range", g.Size()))
	if g.Size() > 1 {
		ranks := everyone(g)
		if g.Rank() == 1 {
			slices.Reverse(ranks)
		}
		err := errorOf(g.NewGroup(ctx, ranks))
		require.ErrorIs(t, err, collectives.ErrMismatch)
		require.ErrorContains(t, err, "rank 1 called NewGroup")
	}
}

// checkGroupsAtOnce has groups of the same ranks reach for MPI's own
// collectives together.
func checkGroupsAtOnce(t *testing.T, g *collectives.Group) {
	groups := []*collectives.Group{subgroup(t, g, everyone(g)), subgroup(t, g, everyone(g)), g}
	var wg sync.WaitGroup
	for i, group := range groups {
		wg.Go(func() {
			for _, n := range []int{team.MinNative/8 + i, 1 + i, 1000} {
				buf := slices.Repeat([]int{i + 1}, n)
				assert.NoError(t, collectives.AllReduce(t.Context(), group, buf, collectives.Sum))
				assert.Equal(t, (i+1)*int(g.Size()), buf[n-1])
			}
		})
	}
	wg.Wait()
}

func checkHostsAndLeaders(t *testing.T, g *collectives.Group) {
	ctx := t.Context()
	names, err := collectives.AllGatherValues(ctx, g, g.ProcessorName())
	require.NoError(t, err)
	var here, firsts []Rank
	for i, name := range names {
		if name == g.ProcessorName() {
			here = append(here, Rank(i))
		}
		if slices.Index(names, name) == i {
			firsts = append(firsts, Rank(i))
		}
	}
	w, err := g.World()
	require.NoError(t, err)
	require.Equal(t, []Rank{g.Rank(), g.Size(), Rank(len(here))}, []Rank{w.Rank(), w.Size(), w.LocalSize()})
	require.Equal(t, g.Rank(), here[w.LocalRank()])
	require.Equal(t, len(firsts), w.NumNodes())
	require.Equal(t, g.Size() > 1, g.IsDistributed())

	host, err := g.HostGroup(ctx)
	require.NoError(t, err)
	require.Equal(t, here, jobRanksOf(t, host))
	leaders, err := g.LeaderGroup(ctx)
	require.NoError(t, err)
	require.Equal(t, w.IsLocalLeader(), leaders.Member())
	if leaders.Member() {
		require.Equal(t, firsts, jobRanksOf(t, leaders))
	}
}

func checkClosedGroup(t *testing.T, g *collectives.Group) {
	sub := subgroup(t, g, everyone(g))
	pending := collectives.IRecv(t.Context(), sub, []int{0}, sub.Rank())
	require.NoError(t, sub.Close())
	require.ErrorIs(t, pending.Wait(), collectives.ErrClosed)
	require.ErrorIs(t, sub.Barrier(t.Context()), collectives.ErrClosed)
	require.ErrorIs(t, collectives.Send(t.Context(), sub, []int{0}, 0), collectives.ErrClosed)
}

func TestMeshGroup(t *testing.T) {
	m, err := mesh.New(6, mesh.Dim{Name: "dp", Size: 2}, mesh.Dim{Name: "tp", Size: 3})
	require.NoError(t, err)
	tooLarge, err := mesh.FromRanks([]Rank{0, 7}, mesh.Dim{Name: "dp", Size: 2})
	require.NoError(t, err)

	harness.Goroutines(t, make([]int, 7), func(t *testing.T, g *collectives.Group) {
		ctx, me := t.Context(), g.Rank()
		require.ErrorContains(t, errorOf(g.MeshGroup(ctx, tooLarge, "dp")), "rank 7 is out of range")
		tp, err := g.MeshGroup(ctx, m, "tp")
		require.NoError(t, err)
		if me == 6 {
			require.False(t, tp.Member())
			return
		}
		require.Equal(t, []Rank{me / 3 * 3, me/3*3 + 1, me/3*3 + 2}, jobRanksOf(t, tp))
		dp, err := g.MeshGroup(ctx, m, "dp")
		require.NoError(t, err)
		require.Equal(t, []Rank{me % 3, me%3 + 3}, jobRanksOf(t, dp))
		require.ErrorContains(t, errorOf(g.MeshGroup(ctx, m, "pp")), "pp")

		again, err := g.MeshGroup(ctx, m, "tp")
		require.NoError(t, err)
		require.Same(t, tp, again)

		require.NoError(t, tp.Close())
		again, err = g.MeshGroup(ctx, m, "tp")
		require.NoError(t, err)
		require.NoError(t, again.Barrier(ctx))
	})
}

func checkDupAndSplit(t *testing.T, g *collectives.Group) {
	ctx, me := t.Context(), int(g.Rank())
	dup, err := g.Dup(ctx)
	require.NoError(t, err)
	require.NoError(t, collectives.Send(ctx, dup, []int{1}, g.Rank()))
	waiting, err := g.Probe(ctx, g.Rank())
	require.Equal(t, []any{false, nil}, []any{waiting, err})
	require.NoError(t, collectives.Recv(ctx, dup, []int{0}, g.Rank()))

	// Keys come in equal pairs, and rank 2 stays out.
	colorOf := func(rank int) int { return []int{7, 7, -1, 1 << 40}[rank%4] }
	part, err := dup.Split(ctx, colorOf(me), -me/2)
	require.NoError(t, err)
	require.NoError(t, dup.Close())
	require.Equal(t, colorOf(me) >= 0, part.Member())
	if part.Member() {
		var want []int
		for _, rank := range []int{6, 7, 4, 5, 2, 3, 0, 1} {
			if rank < int(g.Size()) && colorOf(rank) == colorOf(me) {
				want = append(want, rank)
			}
		}
		got := make([]int, part.Size())
		require.NoError(t, collectives.AllGather(ctx, part, got, []int{me}))
		require.Equal(t, want, got)
	}
	require.NoError(t, part.Close())

	if me == 0 && g.Size() > 1 {
		require.ErrorIs(t, errorOf(g.Split(ctx, 0, 0)), collectives.ErrMismatch)
	} else if me > 0 {
		require.ErrorContains(t, errorOf(g.Dup(ctx)), "rank 0 called Split by color and key")
	}
}
