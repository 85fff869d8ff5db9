package planner

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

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
