//go:build cgo && !nompi

package mpi_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/internal/plainc"
	"github.com/tutti-hpc/tutti/world"
)

// membersOf returns the rank in parent of each rank of c.
func membersOf(c, parent *mpi.Comm) []mpi.Rank {
	members := make([]mpi.Rank, c.Size())
	if err := mpi.Allgather(c, members, []mpi.Rank{parent.Rank()}); err != nil {
		panic(err)
	}
	return members
}

// lastFirst returns the ranks of c that pass keep, in falling order.
func lastFirst(c *mpi.Comm, keep func(r mpi.Rank) bool) []mpi.Rank {
	all := tabulate(int(c.Size()), func(i int) mpi.Rank { return c.Size() - 1 - mpi.Rank(i) })
	return slices.DeleteFunc(all, func(r mpi.Rank) bool { return !keep(r) })
}

func everyone(mpi.Rank) bool { return true }

func checkSplit(t *testing.T, c *mpi.Comm) {
	me := c.Rank()
	half := must(c.Split(int(me%2), -int(me)))
	require.Equal(t, lastFirst(c, func(r mpi.Rank) bool { return r%2 == me%2 }), membersOf(half, c))
	require.NoError(t, half.Free())

	color := 0
	if me == 0 {
		color = mpi.NoColor
	}
	rest := must(c.Split(color, 0))
	if me == 0 {
		require.Nil(t, rest)
		require.Equal(t, world.NoRank, rest.Rank())
	} else {
		require.Equal(t, []mpi.Rank{me - 1, c.Size() - 1}, []mpi.Rank{rest.Rank(), rest.Size()})
	}
	require.NoError(t, rest.Free())
}

func checkGroups(t *testing.T, c *mpi.Comm) {
	evens := lastFirst(c, func(r mpi.Rank) bool { return r%2 == 0 })
	if c.Rank()%2 == 0 {
		group := must(c.CreateGroup(evens))
		require.Equal(t, evens, membersOf(group, c))
		require.NoError(t, group.Free())
	} else if c.Rank() == 1 { // the others do not call at all
		require.Nil(t, must(c.CreateGroup(evens)))
	}
}

func checkGroupsBesideMessages(t *testing.T, c *mpi.Comm) {
	left, right := neighbours(c)
	tags, late := []int{0, 1, mpi.MaxTag()}, []int{0}
	var requests []*mpi.Request
	for _, tag := range tags {
		requests = append(requests, must(mpi.Isend(c, []int{tag}, right, tag)))
	}
	requests = append(requests, must(mpi.Irecv(c, late, mpi.AnySource, 2)))

	ranks := lastFirst(c, everyone)
	group := must(c.CreateGroup(ranks))
	require.Equal(t, ranks, membersOf(group, c))
	require.NoError(t, group.Free())

	for _, tag := range tags {
		got := []int{-1}
		must(mpi.Recv(c, got, left, tag))
		require.Equal(t, []int{tag}, got)
	}
	require.NoError(t, mpi.Send(c, []int{42}, right, 2))
	require.NoError(t, mpi.WaitAll(requests...))
	require.Equal(t, []int{42}, late)

	wildcard := must(mpi.Irecv(c, late, mpi.AnySource, mpi.AnyTag))
	_, err := c.CreateGroup(ranks)
	require.ErrorIs(t, err, mpi.ErrTag)
	require.True(t, must(wildcard.Cancel()))
}

// Each group lacks one rank, or none, so most pairs meet in several at once.
func checkGroupsAtOnce(t *testing.T, c *mpi.Comm) {
	var creators sync.WaitGroup
	for absent := range min(c.Size()+1, 4) {
		ranks := lastFirst(c, func(r mpi.Rank) bool { return r != absent })
		if c.Rank() == absent {
			continue
		}
		creators.Go(func() {
			group := must(c.CreateGroup(ranks))
			assert.Equal(t, ranks, membersOf(group, c))
			assert.NoError(t, group.Free())
		})
	}
	creators.Wait()
}

func checkGoroutines(t *testing.T, c *mpi.Comm) {
	left, right := neighbours(c)
	var workers sync.WaitGroup
	for tag := range 4 {
		own := must(c.Dup())
		workers.Go(func() {
			for round := range 3 {
				got := []int{0}
				must(mpi.Sendrecv(c, got, left, tag, []int{100*tag + round}, right, tag))
				assert.NoError(t, mpi.Allreduce(own, got, got, mpi.Sum))
				assert.Equal(t, (100*tag+round)*int(c.Size()), got[0])
			}
			assert.NoError(t, own.Free())
		})
	}
	workers.Wait()
}

func checkHandles(t *testing.T, c *mpi.Comm) {
	size := int(c.Size())
	require.Equal(t, size*(size-1)/2, plainc.SumRanks(must(c.Handle())))

	handle := plainc.ReversedWorld()
	adopted := must(mpi.Adopt(handle))
	require.Equal(t, lastFirst(c, everyone), membersOf(adopted, c))
	require.NoError(t, adopted.Free())
	require.Equal(t, size*(size-1)/2, plainc.SumRanks(handle), "it is still its maker's")
}
