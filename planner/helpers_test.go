package planner

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti-hpc/tutti/world"
)

// brief is effort enough for a problem of a few shards.
var brief = WithEffort(0.01)

func problem(hosts, perHost int, hbm, ddr Bytes, tables ...Table) Problem {
	for i := range tables {
		if tables[i].Name == "" {
			tables[i].Name = fmt.Sprint("t", i)
		}
	}
	return Problem{Topology: Topology{Hosts: hosts, DevicesPerHost: perHost, HBM: hbm, DDR: ddr}, BatchSize: 512, Tables: tables}
}

func table(placement Placement, shards ...Load) Table {
	return Table{Placement: placement, Shards: shards}
}

func repeated(placement Placement, n int, shard Load) Table {
	return table(placement, slices.Repeat([]Load{shard}, n)...)
}

func ranks(devices ...world.Rank) []world.Rank { return devices }

// criteo is the problem of examples/embedding, with the given GiB of HBM.
func criteo(hosts, perHost int, hbm float64) Problem {
	rows := []int64{
		40000000, 39060, 17295, 7424, 20265, 3, 7122, 1543, 63, 40000000, 3067956, 405282, 10,
		2209, 11938, 155, 4, 976, 14, 40000000, 40000000, 40000000, 590152, 12973, 108, 36,
	}
	pooling := []float64{3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1}
	p := problem(hosts, perHost, Bytes(hbm*float64(GiB)), 128*GiB)
	p.Topology.Reserve.HBM, p.BatchSize, p.Optimizer = 4*GiB, 8192, RowWiseAdagrad
	for i := range rows {
		p.Tables = append(p.Tables, Table{Name: fmt.Sprint("cat_", i), Rows: rows[i], Width: 128, Pooling: pooling[i]})
	}
	return p
}

// production has tables of 100 to 10 million rows, which fill 60% of 16 hosts of 8.
func production(tables int) Problem {
	r := rand.New(rand.NewPCG(1, 1))
	p := problem(16, 8, GiB, 128*GiB, make([]Table, tables)...)
	need := 0.0
	for i := range p.Tables {
		t := &p.Tables[i]
		t.Rows, t.Width, t.Pooling = int64(math.Pow(10, 2+5*r.Float64())), 16<<r.IntN(5), math.Ceil(math.Exp(1.5+r.NormFloat64()))
		need += p.estimator(t).load(TableWise, InHBM, [2]int64{t.Rows, t.Width}).HBM
	}
	p.Topology.HBM = Bytes(need / 0.6 / 128)
	return p
}

// examples checks a heuristic on fixed draws, since on a rare one it may fall short.
func examples[T any](t *testing.T, n int, draw func(*rapid.T) T, check func(*testing.T, T)) {
	for seed := range n {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { check(t, rapid.Custom(draw).Example(seed)) })
	}
}

// solve also checks that the plan is valid and not below its bound.
func solve(t *testing.T, p Problem, opts ...Option) Plan {
	t.Helper()
	plan, err := Solve(t.Context(), p, opts...)
	require.NoError(t, err)
	checked, err := Validate(p, plan)
	require.NoError(t, err)
	require.Equal(t, plan.MaxCost, checked.MaxCost)
	require.LessOrEqual(t, plan.LowerBound, plan.MaxCost)
	return plan
}

func readJSON[T any](t testing.TB, path string) (v T) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &v))
	return v
}

// skipLongSearch skips under the race detector, which slows a search twentyfold
// and has nothing to find in its one goroutine.
func skipLongSearch(t *testing.T) {
	t.Helper()
	info, _ := debug.ReadBuildInfo()
	if testing.Short() || info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("a long search")
	}
}
