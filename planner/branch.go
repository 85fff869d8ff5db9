package planner

import (
	"container/heap"
	"iter"
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

const (
	mostLargeTables = 10
	largeShare      = 0.5     // of a device, in cost or memory, that makes a table large
	packingSteps    = 200_000 // for one node
)

// branch searches the cuts of the large tables, least bound first, and raises
// c.bound as it goes. Their shards are packed exactly, and the other tables count
// only by their sum. It yields each choice for all the large tables that might
// beat the best plan, with the other tables unplaced.
func (c *chooser) branch(steps int64) iter.Seq[*candidate] {
	return func(yield func(*candidate) bool) {
		large := c.largeTables()
		if len(large) == 0 || c.reachedBound() {
			return
		}
		b := newBrancher(c, large)
		// No plan is below both the least open node and the least leaf yielded.
		open, leaves := &nodes{{bound: c.bound}}, math.Inf(1)
		for end := c.meter.Steps() + steps; c.meter.Spend(50) && c.meter.Steps() < end; {
			if open.Len() == 0 || (*open)[0].bound >= c.bestCost() {
				c.bound = max(c.bound, min(leaves, c.bestCost()))
				return
			}
			n := heap.Pop(open).(*node)
			c.bound = max(c.bound, min(leaves, n.bound))
			switch {
			case !n.packed:
				if b.pack(n); n.bound < c.bestCost() {
					heap.Push(open, n)
				}
			case len(n.cuts) < len(large):
				for k := range c.cuts[large[len(n.cuts)]] {
					if child := b.child(n, k); child.bound < c.bestCost() {
						heap.Push(open, child)
					}
				}
			default:
				if leaves = min(leaves, n.bound); !yield(b.candidate(n)) {
					return
				}
			}
		}
	}
}

// largeTables lists, largest first, the tables whose cheapest cut takes much of a device.
func (c *chooser) largeTables() []int {
	size := func(i int) float64 {
		total := c.cuts[i][c.cheapestCut(i, place.Load{Cost: 1})].Total
		return total.Cost/c.bound + total.HBM/max(c.roomiest.HBM, 1) + total.DDR/max(c.roomiest.DDR, 1)
	}
	order := place.LargestFirst(len(c.cuts), size)
	return slices.DeleteFunc(order[:min(len(order), mostLargeTables)], func(i int) bool { return size(i) < largeShare })
}

func (c *chooser) cheapestCut(i int, price place.Load) (cheapest int) {
	for k := range c.cuts[i] {
		if c.cuts[i][k].Total.Dot(price) < c.cuts[i][cheapest].Total.Dot(price) {
			cheapest = k
		}
	}
	return cheapest
}

// node is a cut for each of the first few large tables.
type node struct {
	cuts    []int
	used    place.Load // by those cuts
	bound   float64    // on any plan with them
	mean    float64    // the part of that which ignores packing
	packed  bool       // the bound takes packing into account
	devices [][]int    // the best packing, if one was met
}

// nodes is a heap with the least bound on top.
type nodes []*node

func (h nodes) Len() int      { return len(h) }
func (h nodes) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *nodes) Push(n any)   { *h = append(*h, n.(*node)) }

func (h nodes) Less(i, j int) bool {
	return h[i].bound < h[j].bound || h[i].bound == h[j].bound && h[i].mean < h[j].mean
}

func (h *nodes) Pop() any {
	n := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return n
}

// brancher bounds nodes.
type brancher struct {
	*chooser
	large  []int
	prices []place.Load // on memory, with 1 on cost
	rest   [][]float64  // at each price, the least that the tables after the first n large ones pay
}

func newBrancher(c *chooser, large []int) *brancher {
	b := &brancher{chooser: c, large: large, prices: []place.Load{{Cost: 1}}}
	// Each price gives a bound. Once cuts are fixed, the best is no longer c.price.
	for scale := 1.0 / 16; scale <= 1024; scale *= 4 {
		b.prices = append(b.prices, place.Load{Cost: 1, HBM: scale * c.bound / max(c.roomiest.HBM, 1), DDR: c.price.DDR})
	}
	for _, price := range b.prices {
		least := func(i int) float64 { return c.cuts[i][c.cheapestCut(i, price)].Total.Dot(price) }
		rest := make([]float64, len(large)+1)
		for i := range c.cuts {
			if c.meter.Spend(int64(len(c.cuts[i]))); !slices.Contains(large, i) {
				rest[len(large)] += least(i)
			}
		}
		for n, i := range slices.Backward(large) {
			rest[n] = rest[n+1] + least(i)
		}
		b.rest = append(b.rest, rest)
	}
	return b
}

// child bounds a node with one more cut as pricedBound would.
func (b *brancher) child(parent *node, k int) *node {
	cut := &b.cuts[b.large[len(parent.cuts)]][k]
	n := &node{cuts: append(slices.Clip(parent.cuts), k), used: parent.used.Plus(cut.Total)}
	for i, price := range b.prices {
		paid := n.used.Dot(price) + b.rest[i][len(n.cuts)] - b.refund(price)
		n.mean = max(n.mean, paid/float64(len(b.cluster.Capacity)))
	}
	if n.bound = max(parent.bound, n.mean, cut.Peak.Cost); !n.used.FitsIn(b.capacity) {
		n.bound = math.Inf(1)
	}
	b.meter.Spend(60)
	return n
}

// pack raises a node's bound to what its shards cost when packed as well as they can be.
func (b *brancher) pack(n *node) {
	n.packed = true
	tables, shards := make([]place.Table, len(n.cuts)), 0
	for i, k := range n.cuts {
		tables[i] = b.Tables[b.large[i]].sharded(&b.cuts[b.large[i]][k])
		shards += len(tables[i].Shards)
	}
	b.meter.Spend(int64(2000 + 60*shards + 100*len(b.cluster.Capacity)))
	model, err := place.NewModel(b.cluster, tables)
	if err != nil {
		n.bound = math.Inf(1)
		return
	}
	var packing *place.Assignment
	if n.bound, packing = place.Bound(model, n.bound, b.bestCost(), packingSteps, b.meter); packing != nil && len(n.cuts) == len(b.large) {
		for i := range tables {
			n.devices = append(n.devices, model.Devices(packing, i))
		}
	}
}

// candidate leaves labelled tables unplaced, since their packing has not heeded
// the small tables that they are tied to.
func (b *brancher) candidate(n *node) *candidate {
	k := &candidate{choice: make([]int, len(b.cuts)), devices: make([][]int, len(b.cuts)), bound: n.bound}
	for i, t := range b.large {
		if k.choice[t] = n.cuts[i]; n.devices != nil && b.Tables[t].SameHost+b.Tables[t].SameDevice == "" {
			k.devices[t] = n.devices[i]
		}
	}
	return k
}
