package place

import (
	"math"
	"math/bits"
)

// bins finds the least loaded of many bins that has room for a shard. It is a
// binary tree whose nodes hold the lowest load and the most room beneath them.
type bins struct {
	nodes   []Load // Cost is load; HBM and DDR are room
	leaves  int
	visited int64 // nodes looked at, for the budget
}

func newBins(n int, bin func(i int) (load float64, room Load)) *bins {
	b := &bins{leaves: 1 << bits.Len(uint(n-1))}
	b.nodes = make([]Load, 2*b.leaves)
	for i := range b.leaves {
		b.nodes[b.leaves+i] = Load{math.Inf(1), math.Inf(-1), math.Inf(-1)}
		if i < n {
			load, room := bin(i)
			b.nodes[b.leaves+i] = Load{load, room.HBM, room.DDR}
		}
	}
	for node := b.leaves - 1; node > 0; node-- {
		b.summarise(node)
	}
	return b
}

func (b *bins) summarise(node int) {
	left, right := b.nodes[2*node], b.nodes[2*node+1]
	b.nodes[node] = Load{min(left.Cost, right.Cost), max(left.HBM, right.HBM), max(left.DDR, right.DDR)}
}

// add raises a bin's load by the shard's cost and takes the shard's memory.
func (b *bins) add(bin int, shard Load) {
	node := b.leaves + bin
	b.nodes[node] = b.nodes[node].Plus(Load{shard.Cost, -shard.HBM, -shard.DDR})
	for node /= 2; node > 0; node /= 2 {
		b.summarise(node)
	}
}

// anyRoom is a need that every bin meets, even an overfull one.
var anyRoom = Load{HBM: -math.MaxFloat64, DDR: -math.MaxFloat64}

// lightest returns the least loaded bin with room for need that accept, if
// given, agrees to, or None. Ties take the lowest index.
func (b *bins) lightest(need Load, accept func(bin int) bool) int {
	return b.descend(1, b.leaves, need, accept, None)
}

func (b *bins) descend(node, span int, need Load, accept func(int) bool, best int) int {
	b.visited++
	here, first := b.nodes[node], node*span-b.leaves
	if !need.FitsIn(here) {
		return best
	}
	if best != None {
		if load := b.nodes[b.leaves+best].Cost; here.Cost > load || here.Cost == load && first > best {
			return best
		}
	}
	if span == 1 {
		if accept == nil || accept(first) {
			return first
		}
		return best
	}
	child := 2 * node
	if b.nodes[child+1].Cost < b.nodes[child].Cost {
		child++
	}
	best = b.descend(child, span/2, need, accept, best)
	return b.descend(child^1, span/2, need, accept, best)
}

// work returns the steps taken since it was last called.
func (b *bins) work() int64 {
	steps := 4 * b.visited
	b.visited = 0
	return steps
}
