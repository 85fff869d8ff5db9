package collectives_test

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
)

func roundRobin(ranks, hosts int) []int {
	placed := make([]int, ranks)
	for i := range placed {
		placed[i] = i % hosts
	}
	return placed
}

// unevenHosts gives the first host so many ranks, the next one, and the others 3, 4, 5...
func unevenHosts(ranks, first int) []int {
	placed := append(make([]int, first), 1)
	for host := 2; len(placed) < ranks; host++ {
		placed = append(placed, slices.Repeat([]int{host}, host+1)...)
	}
	return placed[:ranks]
}

// A shape has the terms in which limits are given.
type shape struct{ p, h, logP, logH int64 }

func shapeOf(hosts []int) shape {
	log := func(n int) int64 { return int64(bits.Len(uint(n - 1))) }
	return shape{int64(len(hosts)), int64(slices.Max(hosts) + 1), log(len(hosts)), log(slices.Max(hosts) + 1)}
}

// A cost is the most that any rank does in one call.
type cost struct {
	Rounds   int64 // messages sent, or received if those are more
	Bytes    int64 // sent
	Barriers int64 // on its host, after the agreement
}

func costOf(before, after team.Counts) cost {
	return cost{max(after.Sends-before.Sends, after.Receives-before.Receives), after.Bytes - before.Bytes, after.Barriers - before.Barriers}
}

// A growth is a row of the table in docs/performance.md.
type growth struct {
	name  string
	limit func(s shape) cost
	run   harness.Body
}

func trying(operation string, bytes int) harness.Body {
	return func(t *testing.T, g *collectives.Group) {
		integers[int64]().try(t, g, trial{operation, bytes / 8, collectives.Sum, g.Size() - 2, 0})
	}
}

// smallParts has parts of up to 40 B, which is too long for the heads of many ranks.
func smallParts(call string) harness.Body {
	return func(t *testing.T, g *collectives.Group) {
		ctx, root := t.Context(), g.Size()-2
		part := func(from, to Rank) []int32 { return slices.Repeat([]int32{int32(from<<16 + to)}, int(from+to)%11) }
		var row, column, toRoot, got [][]int32
		for i := range g.Size() {
			row, column, toRoot = append(row, part(g.Rank(), i)), append(column, part(i, g.Rank())), append(toRoot, part(i, root))
		}
		want, mine, err := toRoot, row[root], error(nil)
		if g.Rank() != root && (call == "GatherV" || call == "ScatterV") {
			want, row = nil, nil
		}
		switch call {
		case "AllGatherV":
			got, err = collectives.AllGatherV(ctx, g, mine)
		case "GatherV":
			got, err = collectives.GatherV(ctx, g, mine, root)
		case "ScatterV":
			mine, err = collectives.ScatterV(ctx, g, row, root)
			want, got = column[root:root+1], [][]int32{mine}
		case "AllToAllV":
			want = column
			got, err = collectives.AllToAllV(ctx, g, row)
		}
		requireParts(t, want, got, err, call)
	}
}

const longPart, largePayload = 1 << 20, 1 << 20

func oneLongPart(t *testing.T, g *collectives.Group) {
	src, want, last := make([][]int32, g.Size()), make([][]int32, g.Size()), g.Size()-1
	switch g.Rank() {
	case 1:
		src[last] = slices.Repeat([]int32{7}, longPart/4)
	case last:
		want[1] = slices.Repeat([]int32{7}, longPart/4)
	}
	got, err := collectives.AllToAllV(t.Context(), g, src)
	requireParts(t, want, got, err, "AllToAllV")
}

func summing(bytes int) harness.Body {
	return func(t *testing.T, g *collectives.Group) {
		buf := slices.Repeat([]int64{1}, bytes/8)
		require.NoError(t, collectives.AllReduce(t.Context(), g, buf, collectives.Sum))
		require.False(t, slices.ContainsFunc(buf, func(v int64) bool { return v != int64(g.Size()) }))
	}
}

func agreeing(s shape) cost { return cost{s.logH, 40 * s.logH, 0} }

// gathering is for so many steps with blocks of up to 64 B. A few ranks may have
// longer heads, which are inline.
func gathering(steps int64) func(shape) cost {
	return func(s shape) cost { return cost{steps * 2 * s.logH, steps * (64*s.p + 4<<10) * s.logH, steps * 6} }
}

func exchanging(steps, block int64) func(shape) cost {
	return func(s shape) cost {
		return cost{steps * (s.logH + s.logP), steps * (block*s.p*s.logP/2 + 4<<10*s.logH), steps * 3}
	}
}

// smallCalls are cheap enough for a job of any size.
var smallCalls = []growth{
	{"first large call", func(s shape) cost { return cost{2*s.logP + 3*s.logH, 64*s.logP + 24<<10, 3} }, summing(8 << 10)},
	{"Barrier", agreeing, func(t *testing.T, g *collectives.Group) { require.NoError(t, g.Barrier(t.Context())) }},
	{"AllReduce", agreeing, summing(8)},
	{"Reduce", agreeing, trying("Reduce", 8)},
	{"Broadcast", agreeing, trying("Broadcast", 8)},
	{"AllGather", gathering(1), trying("AllGather", 8)},
	{"Gather", gathering(1), trying("Gather", 8)},
	{"Scatter", gathering(1), trying("Scatter", 8)},
}

var otherCalls = []growth{
	{"AllGatherV", gathering(2), smallParts("AllGatherV")},
	{"GatherV", gathering(2), smallParts("GatherV")},
	{"ScatterV", gathering(2), smallParts("ScatterV")},
	{"Scan", exchanging(1, 8), trying("Scan", 8)},
	{"ReduceScatter", exchanging(1, 8), trying("ReduceScatter", 8)},
	{"AllToAll", exchanging(1, 8), trying("AllToAll", 8)},
	{"AllToAll of 256 B", exchanging(1, 256), trying("AllToAll", 256)},
	{"AllToAllV", exchanging(2, 40), smallParts("AllToAllV")},
	{"AllToAllV of one 1 MiB", func(s shape) cost {
		c := exchanging(2, 32)(s)
		c.Bytes += longPart
		if s.p <= 8 { // few ranks go by stages
			c.Barriers = 1 + s.p*longPart>>17
		}
		return c
	}, oneLongPart},
	{"AllReduce of 1 MiB", func(s shape) cost { return cost{9 * s.logH, 3*largePayload + 32*s.logH, 36} }, summing(largePayload)},
}

// joining limits Open, and NewGroup after its handshake. Open spreads the place of each
// rank and the name of each host.
func joining(s shape) cost { return cost{10 * s.logP, (24*s.p + 64*s.h + 1<<10) * s.logP, 0} }

// farPeers records the ranks of other hosts that a rank sends to.
type farPeers struct {
	transport.Transport
	hosts []int
	seen  *sync.Map
	count *atomic.Int64
}

func (n farPeers) Send(to Rank, head, body []byte) {
	if _, seen := n.seen.LoadOrStore(to, true); !seen && n.hosts[to] != n.hosts[n.Rank()] {
		n.count.Add(1)
	}
	n.Transport.Send(to, head, body)
}

// checkGrowth runs the calls, and logs the most that a rank did in each.
func checkGrowth(t *testing.T, hosts []int, calls []growth, subgroups bool, memory *shm.Heap) {
	s := shapeOf(hosts)
	costs, reads := make([][]cost, len(hosts)), make([]atomic.Int64, len(calls))
	var mapped atomic.Int64
	peers := make([]atomic.Int64, len(hosts))
	harness.Goroutines(t, hosts, func(t *testing.T, g *collectives.Group) {
		mine := []cost{costOf(team.Counts{}, collectives.Counts(g))}
		if subgroups {
			mine = append(mine, costOf(team.Counts{}, collectives.Counts(subgroup(t, g, everyone(g)))))
		}
		for i, c := range calls {
			before := collectives.Counts(g)
			c.run(t, g)
			after := collectives.Counts(g)
			mine = append(mine, costOf(before, after))
			reads[i].Add(after.Reads - before.Reads)
		}
		costs[g.Rank()] = mine
	}, onCaches(16), func(o *setup.Settings) {
		o.NoSearch, o.WarnAfter = true, 0 // or a slow machine would add their messages
		o.Memory = meteredMemory{Source: memory, created: &mapped}
		o.Net = farPeers{o.Net, hosts, new(sync.Map), &peers[o.Net.Rank()]}
	})
	if t.Failed() {
		return
	}
	joins := []growth{{name: "Open", limit: joining}}
	if subgroups {
		joins = append(joins, growth{name: "NewGroup", limit: joining})
	}
	for i, c := range slices.Concat(joins, calls) {
		var most cost
		for _, mine := range costs {
			most = cost{max(most.Rounds, mine[i].Rounds), max(most.Bytes, mine[i].Bytes), max(most.Barriers, mine[i].Barriers)}
		}
		limit := c.limit(s)
		t.Logf("%-24s %+v", c.name, most)
		assert.LessOrEqual(t, most.Rounds, limit.Rounds, "rounds of %s", c.name)
		assert.LessOrEqual(t, most.Bytes, limit.Bytes, "bytes of %s", c.name)
		assert.LessOrEqual(t, most.Barriers, limit.Barriers, "barriers of %s", c.name)
		if i >= len(joins) { // a V call agrees twice
			assert.LessOrEqual(t, reads[i-len(joins)].Load(), 8*s.p*(2+most.Barriers), "reads of %s on all ranks together", c.name)
		}
	}
	var most int64
	for i := range peers {
		most = max(most, peers[i].Load())
	}
	t.Logf("%d peers on other hosts, %d KiB mapped a rank, %d reads for a Barrier", most, mapped.Load()/s.p>>10, reads[1].Load())
	assert.LessOrEqual(t, most, 3*s.logP+3*s.logH, "peers on other hosts, from Open to Close")
	assert.LessOrEqual(t, mapped.Load(), s.p*(1600<<10)+int64(slices.Max(hosts)+1)*(2<<20), "mapped memory")
}

func TestGrowthOfEveryCall(t *testing.T) {
	for _, ranks := range some(64, 8, 64, 512) {
		layouts := map[string][]int{
			"even":        hostsOf(ranks, ranks/4),
			"uneven":      unevenHosts(ranks, ranks/4),
			"round robin": roundRobin(ranks, max(ranks/16, 3)),
			"one host":    make([]int, min(ranks, 128)),
		}
		for name, hosts := range layouts {
			t.Run(fmt.Sprint(len(hosts), " ranks ", name), func(t *testing.T) {
				checkGrowth(t, hosts, slices.Concat(smallCalls, otherCalls), true, new(shm.Heap))
			})
		}
	}
}

func TestSharesDoNotShrinkWithTheHost(t *testing.T) {
	harness.Goroutines(t, make([]int, 128), func(t *testing.T, g *collectives.Group) {
		ctx, a, b := t.Context(), make([]int64, largePayload/8), make([]int64, largePayload/8)
		for i, call := range []func() error{
			func() error { return collectives.AllReduce(ctx, g, a, collectives.Sum) },
			func() error { return collectives.Scan(ctx, g, a, collectives.Sum) },
			func() error { return collectives.ReduceScatter(ctx, g, b[:len(a)/128], a, collectives.Sum) },
			func() error { return collectives.AllToAll(ctx, g, b, a) },
		} {
			require.NoError(t, call())
			require.GreaterOrEqual(t, collectives.Counts(g).Share, 8<<10, "call %d", i)
		}
	})
}
