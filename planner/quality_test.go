package planner

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

var wholeSweep = flag.Bool("sweep", false, "sweep memory finely, and on more clusters")

// The best costs known are from a MILP solver and from long searches.
func TestCriteoIsNearTheBestKnown(t *testing.T) {
	skipLongSearch(t)
	for hbm, known := range map[float64]float64{6: 193.9, 8: 120.6, 14: 26.2} {
		plan := solve(t, criteo(2, 4, hbm))
		assert.LessOrEqual(t, plan.MaxCost, known*1.005, "%v GiB", hbm)
		assert.Greater(t, plan.LowerBound, plan.MaxCost*0.98, "%v GiB", hbm)
	}
}

func TestMoreMemoryIsNoWorse(t *testing.T) {
	skipLongSearch(t)
	clusters, sizes := [][2]int{{2, 4}}, []float64{16, 17, 18}
	if *wholeSweep {
		clusters, sizes = [][2]int{{2, 4}, {1, 8}, {4, 4}, {2, 8}, {4, 8}}, nil
		for hbm := 5.0; hbm <= 32; hbm++ {
			sizes = append(sizes, hbm)
		}
	}
	for _, cluster := range clusters {
		t.Run(fmt.Sprintf("%dx%d", cluster[0], cluster[1]), func(t *testing.T) {
			least, worst := math.Inf(1), 0.0
			for _, hbm := range sizes {
				plan := solve(t, criteo(cluster[0], cluster[1], hbm))
				assert.LessOrEqual(t, plan.MaxCost, least*1.02, "%v GiB", hbm)
				least, worst = min(least, plan.MaxCost), max(worst, plan.MaxCost/least-1)
				t.Logf("%2v GiB: %.4f, bound %.4f", hbm, plan.MaxCost, plan.LowerBound)
			}
			t.Logf("largest rise %.2f%%", 100*worst)
		})
	}
}

func totalCost(plan Plan) (total float64) {
	for _, load := range plan.Loads {
		total += load.Cost
	}
	return total
}

// One table sets the highest cost, so the others could be cut in many ways.
func TestTiesGoToTheLowerTotalCost(t *testing.T) {
	skipLongSearch(t)
	p := criteo(16, 8, 24)
	plan := solve(t, p, WithEffort(0.2), WithTolerance(0))
	assert.InDelta(t, 35.937, plan.MaxCost, 0.001)
	assert.Equal(t, plan.MaxCost, plan.LowerBound)
	assert.Less(t, totalCost(plan), 2750.0)
	assert.Equal(t, ColumnWise, plan.Layouts["cat_5"].Sharding)

	// A copy on every device would add to the dearest too, but only a little.
	usual := solve(t, p, WithEffort(0.2))
	assert.LessOrEqual(t, usual.MaxCost, plan.MaxCost*1.01)
	assert.Less(t, totalCost(usual), 0.9*totalCost(plan))
	assert.Equal(t, DataParallel, usual.Layouts["cat_5"].Sharding)

	relaxed := solve(t, p, WithEffort(0.2), WithTolerance(0.02))
	assert.LessOrEqual(t, relaxed.MaxCost, plan.MaxCost*1.02)
	assert.Less(t, totalCost(relaxed), 0.75*totalCost(plan))
	assert.Equal(t, DataParallel, relaxed.Layouts["cat_5"].Sharding)
	assert.Less(t, relaxed.LowerBound, relaxed.MaxCost)
}

func TestLargeSavingRaisesEvenAProvedOptimum(t *testing.T) {
	tiny := func(allowed ...Sharding) Table {
		return Table{Rows: 1, Width: 64, Pooling: 1, Shardings: allowed, Storages: []Storage{InHBM}}
	}
	p := problem(2, 2, 20*MiB, 20*MiB, tiny(TableWise, RowWise), tiny(RowWise))
	optimal, usual := solve(t, p, brief, WithTolerance(0)), solve(t, p, brief)
	assert.Equal(t, optimal.MaxCost, optimal.LowerBound)
	assert.Greater(t, usual.MaxCost, optimal.MaxCost)
	assert.LessOrEqual(t, usual.MaxCost, optimal.MaxCost*1.01)
	assert.Less(t, totalCost(usual), 0.9*totalCost(optimal))
}

func TestSmallSavingLeavesTheHighestCostAlone(t *testing.T) {
	p := problem(16, 8, GiB, 0, table(OnDevices, Load{Cost: 40}), repeated(OnDevices, 100, Load{Cost: 39}), Table{Rows: 3, Width: 32})
	p.BatchSize = 8192
	assert.Equal(t, 40.0, solve(t, p, brief).MaxCost)
	assert.Greater(t, solve(t, p, brief, WithTolerance(nearTie)).MaxCost, 40.0)
}

func TestTiesThenGoToEvenMemory(t *testing.T) {
	hbm := func(p Problem) (used []Bytes) {
		for _, load := range solve(t, p, WithEffort(0.1)).Loads {
			used = append(used, load.HBM)
		}
		return used
	}
	free := repeated(OnDevices, 12, Load{HBM: 1})
	assert.Equal(t, []Bytes{3, 3, 3, 3}, hbm(problem(2, 2, 99, 0, free)))
	assert.Equal(t, []Bytes{3, 3, 3, 3}, hbm(problem(2, 2, 99, 0, free, table(OnDevices, Load{Cost: 5}))))
	assert.Equal(t, []Bytes{3, 3, 3, 3}, hbm(problem(2, 2, 99, 0, slices.Repeat([]Table{repeated(OnOneHost, 2, Load{HBM: 1})}, 6)...)), "tables that move as one")

	uneven := problem(1, 2, 20, 0, free)
	uneven.Topology.Overrides = []Override{{Devices: ranks(1), HBM: new(Bytes(40))}}
	assert.Equal(t, []Bytes{4, 8}, hbm(uneven), "equally full")
}

func TestMemoryIsEvenAmongManyTables(t *testing.T) {
	skipLongSearch(t)
	loads := solve(t, production(3000)).Loads
	byHBM := func(a, b Load) int { return cmp.Compare(a.HBM, b.HBM) }
	fullest, emptiest := slices.MaxFunc(loads, byHBM).HBM, slices.MinFunc(loads, byHBM).HBM
	assert.Less(t, fullest, emptiest*13/10)
}

// With more choices than are ever all tried, the bound must still be below the
// optimum, which trying them all gives here.
func TestBranchingAgainstEveryChoice(t *testing.T) {
	skipLongSearch(t)
	examples(t, 100, func(t *rapid.T) Problem {
		p := drawTopology(t, MiB)
		for i := range 3 {
			next := Table{
				Name: string(rune('a' + i)), Rows: 1000 * rapid.Int64Range(1, 100).Draw(t, "rows"), Width: 64,
				Pooling: float64(rapid.IntRange(1, 30).Draw(t, "pooling")), Storages: []Storage{InHBM, Cached},
			}
			drawConstraints(t, &next, p.Topology)
			p.Tables = append(p.Tables, next)
		}
		return p
	}, func(t *testing.T, p Problem) {
		every := &chooser{Problem: &p, strategy: Search, meter: place.NewMeter(t.Context(), func(int64) {})}
		if every.listCuts() != nil {
			return
		}
		choices := len(every.cuts[0]) * len(every.cuts[1]) * len(every.cuts[2])
		every.tryAll(choices, int64(choices)*1e6)
		plan, err := Solve(t.Context(), p, WithEffort(0.02))
		if every.best == nil {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		require.LessOrEqual(t, plan.LowerBound, every.best.cost*(1+1e-9))
		require.LessOrEqual(t, plan.MaxCost, every.best.cost*1.01)
	})
}

func BenchmarkCriteo(b *testing.B) {
	for _, hbm := range []float64{6, 8, 14, 24} {
		b.Run(fmt.Sprint(hbm, "GiB"), func(b *testing.B) {
			for b.Loop() {
				_, err := Solve(b.Context(), criteo(2, 4, hbm))
				require.NoError(b, err)
			}
		})
	}
}
