//go:build cgo && !nompi

package mpi_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
)

func TestNeighbors(t *testing.T) {
	onSeveralLayouts(t, namedChecks{"grids": checkGridNeighbors, "graphs": checkGraphNeighbors})
}

func checkGridNeighbors(t *testing.T, c *mpi.Comm) {
	size := int(c.Size())
	shapes := [][]int{{size}, {1, size}, {1, size, 1, 1}}
	if size == 4 {
		shapes = append(shapes, []int{2, 2}, []int{2, 1, 2})
	}
	for _, dims := range shapes {
		for _, wraps := range [][]bool{{true, true, true, true}, {true, false, false, true}, {false, false, false, false}} {
			grid := must(c.CreateCart(dims, wraps[:len(dims)]))
			var peers []mpi.Rank
			for dim := range dims {
				below, above, err := grid.Shift(dim, 1)
				require.NoError(t, err)
				peers = append(peers, below, above)
			}
			dup := must(grid.Dup())
			// What comes from below is what that rank sent upwards.
			checkExchanges(t, dup, peers, peers, func(i int) int { return i ^ 1 }, fmt.Sprint(dims, wraps))
			require.NoError(t, dup.Free())
			require.NoError(t, grid.Free())
		}
	}
}

func checkGraphNeighbors(t *testing.T, c *mpi.Comm) {
	me, last := c.Rank(), c.Size()-1
	for name, edgesOf := range []func(r mpi.Rank) []mpi.Rank{
		func(mpi.Rank) []mpi.Rank { return nil },
		func(r mpi.Rank) []mpi.Rank { return []mpi.Rank{r.Shift(1, c.Size())} },
		func(r mpi.Rank) []mpi.Rank { return []mpi.Rank{last}[:min(last-r, 1)] }, // some only send, and one only receives
		func(r mpi.Rank) []mpi.Rank { return []mpi.Rank{0, r, 0, r.Shift(1, c.Size()), 0, r} },
	} {
		var (
			sources []mpi.Rank
			sentAs  []int
		)
		for r := range c.Size() {
			for i, to := range edgesOf(last - r) {
				if to == me {
					sources, sentAs = append(sources, last-r), append(sentAs, i)
				}
			}
		}
		graph := must(c.CreateGraph(sources, edgesOf(me)))
		checkExchanges(t, graph, sources, edgesOf(me), func(i int) int { return sentAs[i] }, fmt.Sprint("graph ", name))
		require.NoError(t, graph.Free())
	}
}

// checkExchanges makes every neighbor call. Block i comes from the sender's block sentAs(i).
func checkExchanges(t *testing.T, c *mpi.Comm, sources, destinations []mpi.Rank, sentAs func(i int) int, what string) {
	from, to := c.Neighbors()
	same(t, sources, from, what)
	same(t, destinations, to, what)

	for _, uneven := range []bool{false, true} {
		// Lengths and contents differ with the sender and with its block.
		block := func(sender mpi.Rank, i int) []particle {
			if uneven {
				return particles((int(sender)+i+1)%3*20, sender, mpi.Rank(i))
			}
			return particles(20, sender, mpi.Rank(i))
		}
		arriving := func(sentAs func(int) int) ([]particle, mpi.Layout) {
			return arranged(uneven, tabulate(len(sources), func(i int) []particle {
				if sources[i] == mpi.ProcNull {
					return make([]particle, 20)
				}
				return block(sources[i], sentAs(i))
			}))
		}
		gathered, gatherLayout := arriving(func(int) int { return 0 })
		exchanged, inLayout := arriving(sentAs)
		mine := block(c.Rank(), 0)
		out, outLayout := arranged(uneven, tabulate(len(destinations), func(i int) []particle { return block(c.Rank(), i) }))

		a, b := make([]particle, len(gathered)), make([]particle, len(gathered))
		x, y := make([]particle, len(exchanged)), make([]particle, len(exchanged))
		if uneven {
			require.NoError(t, mpi.NeighborAllgatherv(c, a, gatherLayout, mine))
			wait(t)(mpi.IneighborAllgatherv(c, b, gatherLayout, mine))
			require.NoError(t, mpi.NeighborAlltoallv(c, x, inLayout, out, outLayout))
			wait(t)(mpi.IneighborAlltoallv(c, y, inLayout, out, outLayout))
		} else {
			require.NoError(t, mpi.NeighborAllgather(c, a, mine))
			wait(t)(mpi.IneighborAllgather(c, b, mine))
			require.NoError(t, mpi.NeighborAlltoall(c, x, out))
			wait(t)(mpi.IneighborAlltoall(c, y, out))
		}
		same(t, gathered, a, what, "allgather", uneven)
		same(t, gathered, b, what, "nonblocking allgather", uneven)
		same(t, exchanged, x, what, "all-to-all", uneven)
		same(t, exchanged, y, what, "nonblocking all-to-all", uneven)
	}
}

// arranged puts blocks end to end, or else backwards with gaps.
func arranged[T any](gaps bool, blocks [][]T) ([]T, mpi.Layout) {
	if !gaps {
		return slices.Concat(blocks...), mpi.Layout{}
	}
	layout, length := backwards(tabulate(len(blocks), func(i int) int { return len(blocks[i]) }))
	whole := make([]T, length)
	for i, offset := range layout.Offsets {
		copy(whole[offset:], blocks[i])
	}
	return whole, layout
}
