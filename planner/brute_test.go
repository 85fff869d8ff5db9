package planner

import (
	"errors"
	"iter"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti-hpc/tutti/world"
)

// bruteForce returns the least cost of any valid plan, or infinity.
func bruteForce(p Problem, layouts map[string]Layout) float64 {
	best := math.Inf(1)
	for plan := range validPlans(p, layouts) {
		best = min(best, plan.MaxCost)
	}
	return best
}

// validPlans yields all plans that the validator accepts. It knows no rule itself.
func validPlans(p Problem, layouts map[string]Layout) iter.Seq[Plan] {
	plan := Plan{Devices: map[string][]world.Rank{}, Layouts: layouts}
	var slots []*world.Rank
	for _, t := range p.Tables {
		devices := make([]world.Rank, len(t.Shards)+len(layouts[t.Name].Shards))
		plan.Devices[t.Name] = devices
		inOrder := t.Placement == Uniform || layouts[t.Name].Sharding == RowWise || layouts[t.Name].Sharding == DataParallel
		for i := range devices {
			if devices[i] = world.Rank(i); !inOrder {
				slots = append(slots, &devices[i])
			}
		}
	}
	var fill func(slots []*world.Rank, yield func(Plan) bool) bool
	fill = func(slots []*world.Rank, yield func(Plan) bool) bool {
		if len(slots) == 0 {
			valid, err := p.validate(plan)
			return err != nil || yield(valid)
		}
		for d := range p.Topology.devices() {
			if *slots[0] = world.Rank(d); !fill(slots[1:], yield) {
				return false
			}
		}
		return true
	}
	return func(yield func(Plan) bool) { fill(slots, yield) }
}

func drawConstraints(t *rapid.T, table *Table, topology Topology) {
	switch rapid.IntRange(0, 11).Draw(t, "constraint") {
	case 6:
		table.PinDevices = ranks(world.Rank(rapid.IntRange(0, topology.devices()-1).Draw(t, "device")))
	case 7:
		table.PinHost = new(rapid.IntRange(0, topology.Hosts-1).Draw(t, "host"))
	case 8:
		for range table.Shards {
			table.PinDevices = append(table.PinDevices, world.Rank(rapid.IntRange(0, topology.devices()-1).Draw(t, "device")))
		}
	}
	table.SameHost = rapid.SampledFrom([]string{"", "", "", "a", "a", "b"}).Draw(t, "same host")
	table.SameDevice = rapid.SampledFrom([]string{"", "", "", "", "a", "a"}).Draw(t, "same device")
}

func drawTopology(t *rapid.T, unit Bytes) Problem {
	size := rapid.SampledFrom([][2]int{{2, 2}, {1, 3}, {3, 1}, {1, 2}, {2, 2}, {1, 1}}).Draw(t, "size")
	capacity := func() Bytes { return unit * Bytes(20-rapid.IntRange(0, 15).Draw(t, "capacity")) }
	p := problem(size[0], size[1], capacity(), capacity())
	if rapid.Bool().Draw(t, "uneven") {
		p.Topology.Overrides = []Override{{Devices: ranks(0), HBM: new(capacity())}}
		p.Topology.Reserve.HBM = unit
	}
	return p
}

// agree checks both strategies against the true optimum.
func agree(t *rapid.T, p Problem, optimum float64) {
	for _, strategy := range []Strategy{Search, Greedy} {
		plan, err := Solve(t.Context(), p, WithStrategy(strategy), WithEffort(0.1), WithTolerance(0))
		infeasible, isInfeasible := errors.AsType[*InfeasibleError](err)
		switch {
		case isInfeasible:
			require.Positive(t, infeasible.Short.HBM+infeasible.Short.DDR, "%v", err)
			require.True(t, infeasible.Proved || strategy == Greedy, "%v", err)
			require.True(t, !infeasible.Proved || math.IsInf(optimum, 1), "%v, yet %v is possible", err, optimum)
		case err != nil:
			require.NotContains(t, err.Error(), "bug")
			require.True(t, math.IsInf(optimum, 1), "%v, yet %v is possible", err, optimum)
		default:
			require.LessOrEqual(t, plan.LowerBound, optimum*(1+1e-9))
			require.GreaterOrEqual(t, plan.MaxCost, optimum*(1-1e-9))
			if strategy == Search {
				require.InDelta(t, optimum, plan.MaxCost, optimum*1e-9)
				require.Equal(t, plan.MaxCost, plan.LowerBound)
				agreeByDefault(t, p, plan)
			}
		}
	}
}

// agreeByDefault checks that the default tolerance leaves the optimum only by a
// little, and only for a large saving.
func agreeByDefault(t *rapid.T, p Problem, optimal Plan) {
	plan, err := Solve(t.Context(), p, WithEffort(0.1))
	require.NoError(t, err)
	require.InDelta(t, optimal.MaxCost, plan.LowerBound, optimal.MaxCost*1e-9)
	if plan.MaxCost > optimal.MaxCost*(1+1e-9) {
		require.LessOrEqual(t, plan.MaxCost, optimal.MaxCost*(1.01+1e-9))
		require.LessOrEqual(t, totalCost(plan), totalCost(optimal)*(0.9+1e-9))
	} else {
		require.InDelta(t, optimal.MaxCost, plan.MaxCost, optimal.MaxCost*1e-9)
		require.Equal(t, plan.MaxCost, plan.LowerBound)
	}
}

func TestShardsAgainstBruteForce(t *testing.T) {
	for range 4 {
		rapid.Check(t, func(t *rapid.T) {
			p := drawTopology(t, 1)
			shard := rapid.Custom(func(t *rapid.T) Load {
				size := rapid.IntRange(0, 7)
				return Load{float64(size.Draw(t, "cost")) / 10, Bytes(size.Draw(t, "hbm")), Bytes(size.Draw(t, "ddr"))}
			})
			for left := 9 - p.Topology.devices(); left > 0; {
				next := Table{Name: string(rune('a' + len(p.Tables))), Placement: rapid.SampledFrom(placements).Draw(t, "placement")}
				count := rapid.IntRange(1, min(left, 3)).Draw(t, "count")
				if left -= count; next.Placement == Uniform {
					count = p.Topology.devices()
				}
				next.Shards = rapid.SliceOfN(shard, count, count).Draw(t, "shards")
				free := next
				if drawConstraints(t, &next, p.Topology); p.checkTable(&next) != nil {
					alone := problem(p.Topology.Hosts, p.Topology.DevicesPerHost, 99, 99, next)
					require.True(t, math.IsInf(bruteForce(alone, nil), 1), "a table that can be placed is refused")
					next = free
				}
				p.Tables = append(p.Tables, next)
			}
			agree(t, p, bruteForce(p, nil))
		})
	}
}

func TestShapesAgainstBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawTopology(t, MiB)
		var layouts [2][]Layout
		for i := range layouts {
			shape := Table{
				Name: string(rune('a' + i)), Rows: 1 << rapid.IntRange(0, 17).Draw(t, "rows"), Width: 64,
				Pooling:   float64(rapid.IntRange(1, 30).Draw(t, "pooling")),
				Shardings: rapid.SliceOfNDistinct(rapid.SampledFrom(shardings), 1, 2, rapid.ID).Draw(t, "shardings"),
				Storages:  rapid.SampledFrom([][]Storage{{InHBM}, {InHBM, InDDR}, {InHBM, Cached}}).Draw(t, "storages"),
			}
			free := shape
			drawConstraints(t, &shape, p.Topology)
			cuts, err := p.cuts(&shape)
			if err != nil {
				shape = free
				cuts, err = p.cuts(&shape)
				require.NoError(t, err)
			}
			for _, c := range cuts {
				layouts[i] = append(layouts[i], c.layout(&shape))
			}
			p.Tables = append(p.Tables, shape)
		}
		optimum := math.Inf(1)
		for _, a := range layouts[0] {
			for _, b := range layouts[1] {
				optimum = min(optimum, bruteForce(p, map[string]Layout{"a": a, "b": b}))
			}
		}
		agree(t, p, optimum)
	})
}
