package planner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti-hpc/tutti/world"
)

var quick = WithEffort(0.1)

// replan also checks that the plan is valid, within the default tolerance unless
// told otherwise, and read back as it is written.
func replan(t *testing.T, p Problem, saved Plan, opts ...Option) Plan {
	t.Helper()
	plan, err := Replan(t.Context(), p, saved, opts...)
	require.NoError(t, err)
	set, err := newSettings(opts)
	require.NoError(t, err)
	require.LessOrEqual(t, plan.MaxCost, plan.Migration.FreshCost*(1+set.toleranceOr(0.05))*(1+1e-9))
	text, err := json.Marshal(plan)
	require.NoError(t, err)
	read, err := ReadPlan(bytes.NewReader(text))
	require.NoError(t, err)
	checked, err := Validate(p, read)
	require.NoError(t, err)
	require.Equal(t, plan, checked)
	return plan
}

func movedBytes(plan Plan) (all, lost Bytes) {
	for _, m := range plan.Migration.Moves {
		if all += m.Bytes; m.Lost {
			lost += m.Bytes
		}
	}
	return all, lost
}

func on(devices map[string][]world.Rank) Plan { return Plan{Devices: devices} }

func TestReplanOfAnUnchangedProblemChangesNothing(t *testing.T) {
	skipLongSearch(t)
	for _, p := range []Problem{criteo(2, 4, 14), tight(), readJSON[Problem](t, sampleProblem)} {
		saved := solve(t, p, quick)
		plan := replan(t, p, saved, quick, WithTolerance(0))
		assert.Equal(t, saved.Devices, plan.Devices)
		assert.Equal(t, saved.Layouts, plan.Layouts)
		assert.Empty(t, plan.Migration.Moves)
	}
}

func TestAddingASmallTableMovesNothing(t *testing.T) {
	skipLongSearch(t)
	p := criteo(2, 4, 24)
	saved := solve(t, p, quick)
	p.Tables[3] = Table{Name: "new", Rows: 1000, Width: 128}
	plan := replan(t, p, saved, quick)
	assert.Equal(t, &Migration{FreshCost: plan.Migration.FreshCost, Added: []string{"new"}, Removed: []string{"cat_3"}}, plan.Migration)
	for _, table := range slices.Delete(p.Tables, 3, 4) {
		assert.Equal(t, saved.Devices[table.Name], plan.Devices[table.Name])
	}
}

// movedShare returns the part of the weights that a re-plan moves.
func movedShare(t *testing.T, p Problem, saved Plan, opts ...Option) float64 {
	all := 0.0
	for _, table := range p.Tables {
		all += float64(4 * table.Rows * table.Width)
	}
	moved, lost := movedBytes(replan(t, p, saved, opts...))
	t.Logf("%.3f%% moved, %.3f%% lost", 100*float64(moved)/all, 100*float64(lost)/all)
	return float64(moved) / all
}

func TestLosingOneHostOfSixteen(t *testing.T) {
	skipLongSearch(t)
	p := production(3000)
	saved := solve(t, p)
	p.Topology.Hosts--
	assert.Less(t, movedShare(t, p, saved, WithLostHosts(3), WithEffort(0.3)), 0.08)
}

// Here the moves that are cheapest in bytes raise the total cost, and leave no room.
func TestReplanAfterGrowth(t *testing.T) {
	skipLongSearch(t)
	p, half := production(1000), WithEffort(0.5)
	saved := solve(t, p, half)
	p.Topology.Hosts++
	assert.Less(t, movedShare(t, p, saved, half), 0.01, "a new host")
	p.Topology.Hosts--
	for i := 0; i < len(p.Tables); i += 9 {
		p.Tables[i].Pooling *= 6
	}
	assert.Less(t, movedShare(t, p, saved, half), 0.01, "higher pooling")
}

func TestToleranceDecidesWhatMoves(t *testing.T) {
	p := problem(1, 2, 999, 0, table(OnDevices, Load{10, 100, 0}), table(OnDevices, Load{7, 100, 0}), table(OnDevices, Load{2, 50, 0}), table(OnDevices, Load{1, 5, 0}))
	saved := on(map[string][]world.Rank{"t0": {0}, "t1": {1}, "t2": {0}, "t3": {0}})
	for tolerance, want := range map[float64]Bytes{0.3: 0, 0.2: 5, 0.1: 50, 0: 55} {
		moved, _ := movedBytes(replan(t, p, saved, brief, WithTolerance(tolerance)))
		assert.Equal(t, want, moved, tolerance)
	}
}

func TestLostHosts(t *testing.T) {
	shards := repeated(OnDevices, 3, Load{0, 5, 1})
	saved := solve(t, problem(3, 1, 99, 99, shards), brief)
	saved.Devices["t0"] = ranks(0, 1, 2)

	plan := replan(t, problem(2, 1, 99, 99, shards), saved, brief, WithLostHosts(0))
	assert.Equal(t, ranks(0, 1), plan.Devices["t0"][1:], "the others are numbered down")
	assert.Equal(t, []Move{{Table: "t0", From: 0, To: plan.Devices["t0"][0], Lost: true, Bytes: 6}}, plan.Migration.Moves)

	plan = replan(t, problem(3, 1, 99, 99, shards), saved, brief, WithLostHosts(0))
	assert.Equal(t, ranks(0, 1, 2), plan.Devices["t0"], "an empty host takes its place")
	assert.Equal(t, []Move{{Table: "t0", Lost: true, Bytes: 6}}, plan.Migration.Moves)

	plan = replan(t, problem(2, 1, 99, 99, shards), saved, brief)
	assert.Equal(t, []Move{{Table: "t0", Shard: 2, From: 2, To: plan.Devices["t0"][2], Bytes: 6}}, plan.Migration.Moves, "the last is retired")
}

func TestMovesAreRectangles(t *testing.T) {
	p := problem(3, 1, GiB, 0, shape(12, 4, RowWise), shape(5, 4, DataParallel))
	p.Optimizer = Adagrad
	saved := solve(t, p, brief)
	p.Topology.Hosts = 2
	assert.Equal(t, []Move{
		{"t0", 0, 1, 0, true, [2]int64{4, 0}, [2]int64{2, 4}, 64},
		{"t0", 1, 1, 1, true, [2]int64{6, 0}, [2]int64{2, 4}, 64},
	}, replan(t, p, saved, brief, WithLostHosts(1)).Migration.Moves)

	p.Topology.Hosts, p.Tables = 3, p.Tables[1:]
	assert.Equal(t, []Move{{"t1", 1, 2, 1, false, [2]int64{}, [2]int64{5, 4}, 160}},
		replan(t, p, saved, brief, WithLostHosts(1)).Migration.Moves, "a replica comes from one that is left")
}

func TestAChangeOfStorageIsAMove(t *testing.T) {
	p := problem(1, 1, GiB, GiB, shape(10, 4, TableWise))
	saved := solve(t, p, brief)
	p.Tables[0].Storages, p.Tables[0].Rows = []Storage{InDDR}, 20
	assert.Equal(t, []Move{{Table: "t0", Sizes: [2]int64{10, 4}, Bytes: 160}}, replan(t, p, saved, brief).Migration.Moves, "new rows are not")
}

func TestReplanKeepsALayoutThatItWouldNotMake(t *testing.T) {
	saved := on(map[string][]world.Rank{"t0": {1, 0}})
	saved.Layouts = map[string]Layout{"t0": {TableColumnWise, InHBM, []Block{{Sizes: [2]int64{1e6, 60}}, {Offsets: [2]int64{0, 60}, Sizes: [2]int64{1e6, 68}}}}}
	plan := replan(t, problem(1, 2, GiB, 0, shape(1e6, 128)), saved, brief, WithTolerance(2))
	assert.Empty(t, plan.Migration.Moves)
	assert.Equal(t, int64(68), plan.Layouts["t0"].Shards[1].Sizes[1])
}

func TestReplanNeedsNoFreshPlan(t *testing.T) {
	p := problem(1, 2, 6, 0, repeated(OnDevices, 2, Load{1, 3, 0}), repeated(OnDevices, 3, Load{1, 2, 0}))
	saved := on(map[string][]world.Rank{"t0": {0, 0}, "t1": {1, 1, 1}})
	plan, err := Replan(t.Context(), p, saved, WithStrategy(Greedy), brief)
	require.NoError(t, err)
	assert.Equal(t, saved.Devices, plan.Devices)
	assert.Equal(t, &Migration{}, plan.Migration)
}

func TestReplanMistakes(t *testing.T) {
	for want, spoil := range map[string]func(*Plan) Option{
		"the saved plan has no host 2; the last is 1": func(*Plan) Option { return WithLostHosts(2) },
		"has no host -1":                                  func(*Plan) Option { return WithLostHosts(-1) },
		"tolerance: -0.1 is outside":                      func(*Plan) Option { return WithTolerance(-0.1) },
		"reads format 1, not 2":                           func(p *Plan) Option { p.Version = 2; return brief },
		"there is no device 4":                            func(p *Plan) Option { p.Devices["loose"][0] = 4; return brief },
		"but the plan gives 1 devices":                    func(p *Plan) Option { p.Devices["users"] = ranks(0); return brief },
		`the saved plan: table "users": shard 1 at [7 0]`: func(p *Plan) Option { p.Layouts["users"].Shards[1].Offsets[0] = 7; return brief },
	} {
		saved := readJSON[Plan](t, samplePlan)
		option := spoil(&saved)
		_, err := Replan(t.Context(), readJSON[Problem](t, sampleProblem), saved, option)
		assert.ErrorContains(t, err, want)
	}
	_, err := Solve(t.Context(), tight(), WithLostHosts(0))
	assert.ErrorContains(t, err, "only a re-plan")
	_, err = Replan(t.Context(), problem(1, 1, 1, 0, table(OnDevices, Load{HBM: 2})), Plan{})
	assert.ErrorContains(t, err, "no plan exists (proved)")
}

func TestLostHostsMustBeOfThePresentSize(t *testing.T) {
	byRows := Table{Rows: 1000, Width: 32, Shardings: []Sharding{TableRowWise}}
	for perHost, only := range map[int]Table{2: byRows, 3: table(OnDevices, Load{Cost: 1})} {
		saved, p := solve(t, problem(2, 4, GiB, 0, only), brief), problem(2, perHost, GiB, 0, only)
		_, err := Replan(t.Context(), p, saved, brief, WithLostHosts(0))
		assert.ErrorContains(t, err, "the saved plan is not for hosts of", perHost)
		replan(t, p, saved, brief)
	}
}

func TestReplanStopsAtAnyPoint(t *testing.T) {
	skipLongSearch(t)
	saved, p := solve(t, criteo(2, 4, 24), brief), criteo(3, 4, 24)
	for after := 1; ; after++ {
		ctx, cancel := context.WithCancel(t.Context())
		reports := 0
		_, err := Replan(ctx, p, saved, WithEffort(0.02), WithProgress(func(float64) {
			if reports++; reports == after {
				cancel()
			}
		}))
		if cancel(); reports < after {
			require.NoError(t, err)
			require.Greater(t, after, 10)
			return
		}
		require.ErrorIs(t, err, context.Canceled)
	}
}

func drawSmallProblem(t *rapid.T, topology Topology) Problem {
	p := Problem{Topology: topology}
	for i := range 4 {
		size := rapid.IntRange(1, 7)
		next := repeated(OnDevices, 1, Load{float64(size.Draw(t, "cost")), Bytes(size.Draw(t, "hbm")), 0})
		if next.Name = fmt.Sprint("t", i); i == 0 {
			next.Placement, next.Shards = rapid.SampledFrom(placements[:2]).Draw(t, "placement"), slices.Repeat(next.Shards, 2)
		}
		free := next
		if drawConstraints(t, &next, topology); p.checkTable(&next) != nil {
			next = free
		}
		p.Tables = append(p.Tables, next)
	}
	return p
}

// The saved plan is any at all, so it may break every rule of the problem.
func TestReplanAgainstBruteForce(t *testing.T) {
	type change struct {
		problem Problem
		saved   Plan
	}
	skipLongSearch(t)
	examples(t, 100, func(t *rapid.T) change {
		p := drawSmallProblem(t, drawTopology(t, 1).Topology)
		saved := on(map[string][]world.Rank{})
		for _, table := range p.Tables {
			for range table.Shards {
				saved.Devices[table.Name] = append(saved.Devices[table.Name], world.Rank(rapid.IntRange(0, p.Topology.devices()).Draw(t, "was")))
			}
		}
		return change{p, saved}
	}, func(t *testing.T, c change) {
		p, saved := c.problem, c.saved
		plan, err := Replan(t.Context(), p, saved, WithEffort(0.05), WithTolerance(0.2))
		optimum := bruteForce(p, nil)
		if err != nil {
			require.Greater(t, optimum, maxCost, "%v", err)
			return
		}
		away := func(plan Plan) (moved Bytes) {
			for _, table := range p.Tables {
				for i, d := range plan.Devices[table.Name] {
					if d != saved.Devices[table.Name][i] {
						moved += table.Shards[i].HBM
					}
				}
			}
			return moved
		}
		moved, _ := movedBytes(plan)
		require.Equal(t, away(plan), moved)
		require.LessOrEqual(t, plan.MaxCost, optimum*1.2+1e-9)
		for other := range validPlans(p, nil) {
			require.False(t, other.MaxCost <= optimum*1.2 && away(other) < moved, "%v moves less than %v", other.Devices, plan.Devices)
		}
	})
}

// Carrying out the moves must leave every device with what the new plan gives it.
func TestMovesCarryEveryWeight(t *testing.T) {
	skipLongSearch(t)
	type weight struct {
		table       string
		device      world.Rank
		row, column int64
	}
	cover := func(held map[weight]bool, table string, d world.Rank, offsets, sizes [2]int64) {
		for i := range sizes[0] * sizes[1] {
			held[weight{table, d, offsets[0] + i/sizes[1], offsets[1] + i%sizes[1]}] = true
		}
	}
	holdings := func(plan Plan) map[weight]bool {
		held := map[weight]bool{}
		for name, layout := range plan.Layouts {
			for i, b := range layout.Shards {
				cover(held, name, plan.Devices[name][i], b.Offsets, b.Sizes)
			}
		}
		return held
	}
	rapid.Check(t, func(t *rapid.T) {
		var plans [2]Plan
		perHost := rapid.IntRange(1, 4).Draw(t, "devices")
		for n := range plans {
			p := problem(rapid.IntRange(1, 3).Draw(t, "hosts"), perHost, GiB, 0, shape(7, 16), shape(30, 8))
			for i := range p.Tables {
				p.Tables[i].MinWidth, p.Tables[i].Shardings = 4, rapid.SliceOfNDistinct(rapid.SampledFrom(shardings), 1, 3, rapid.ID).Draw(t, "shardings")
			}
			var err error
			plans[n], err = Replan(t.Context(), p, plans[0], WithEffort(0.002))
			require.NoError(t, err)
		}
		before, arrived := holdings(plans[0]), map[weight]bool{}
		for _, m := range plans[1].Migration.Moves {
			taken := map[weight]bool{}
			cover(taken, m.Table, m.From, m.Offsets, m.Sizes)
			for w := range taken {
				require.True(t, before[w], "%+v was not there", w)
			}
			cover(arrived, m.Table, m.To, m.Offsets, m.Sizes)
		}
		missing := map[weight]bool{}
		for w := range holdings(plans[1]) {
			if !before[w] {
				missing[w] = true
			}
		}
		moved, _ := movedBytes(plans[1])
		require.Equal(t, missing, arrived)
		require.Equal(t, Bytes(4*len(missing)), moved)
	})
}

func BenchmarkReplanAfterALostHost(b *testing.B) {
	p := production(3000)
	saved, err := Solve(b.Context(), p)
	p.Topology.Hosts--
	for b.Loop() {
		_, again := Replan(b.Context(), p, saved, WithLostHosts(3))
		require.NoError(b, errors.Join(err, again))
	}
}

func TestReplanSpendsNoToleranceForNothing(t *testing.T) {
	skipLongSearch(t)
	plan := replan(t, criteo(2, 4, 24), Plan{}, quick)
	assert.LessOrEqual(t, plan.MaxCost, plan.Migration.FreshCost)
}
