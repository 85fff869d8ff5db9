package planner

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

// tight fills its devices to 97%, and uses every rule.
func tight() Problem {
	var r place.Random
	var tables []Table
	var total Bytes
	for i := range 120 {
		shard := Load{float64(1+r.Below(1000)) / 7, Bytes(1 + r.Below(1000)), Bytes(r.Below(10))}
		next := table(OnDevices, shard)
		if i%10 == 0 {
			next = repeated(OnOneHost, 2+i%3, shard)
		}
		tables, total = append(tables, next), total+shard.HBM*Bytes(len(next.Shards))
	}
	return problem(6, 4, total*100/97/24, 50, append(tables, repeated(Uniform, 24, Load{Cost: 0.1}))...)
}

// The digests change when the method does, and must not with the machine.
func TestPlansAreTheSameEverywhere(t *testing.T) {
	for want, p := range map[string]Problem{"4db3d78577876414": tight(), "6dd200fb29a91c9b": manyShapes(3*GiB, 8*GiB)} {
		before, err := json.Marshal(p)
		require.NoError(t, err)
		plan, err := json.Marshal(solve(t, p, WithEffort(0.1)))
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprintf("%.8x", sha256.Sum256(plan)))
		after, err := json.Marshal(p)
		require.NoError(t, err)
		assert.Equal(t, before, after, "Solve changed its problem")
	}
}

func TestNoArithmeticDiffersOnARM(t *testing.T) {
	build := exec.CommandContext(t.Context(), "go", "build", "-gcflags=-S", ".", "./internal/place", "./internal/refine")
	build.Env = append(os.Environ(), "GOARCH=arm64", "GOOS=linux", "CGO_ENABLED=0")
	assembly, err := build.CombinedOutput()
	require.NoError(t, err, "%.2000s", assembly)
	require.Regexp(t, `moves\.go:\d+\)\s+FMULD`, string(assembly))
	fused := regexp.MustCompile(`\w+\.go:\d+\)\s+(FN?M(ADD|SUB)|CALL\s+math\.(?i:(arch)?(exp|log|pow)))`)
	assert.Empty(t, fused.FindAllString(string(assembly), -1))
}

func TestCancellation(t *testing.T) {
	for _, p := range []Problem{tight(), manyShapes(3*GiB, 8*GiB)} {
		for _, after := range []int{1, 2, 5} {
			ctx, cancel := context.WithCancel(t.Context())
			reports := 0
			_, err := Solve(ctx, p, WithEffort(10_000), WithProgress(func(float64) {
				if reports++; reports == after {
					cancel()
				}
			}))
			cancel()
			assert.ErrorIs(t, err, context.Canceled)
			assert.Equal(t, after, reports, "it went on")
		}
	}
}

func TestProgressRises(t *testing.T) {
	var reports []float64
	solve(t, criteo(2, 4, 24), WithEffort(0.1), WithProgress(func(done float64) { reports = append(reports, done) }))
	assert.True(t, slices.IsSorted(reports))
	assert.InDelta(t, 0, reports[0], 0.01)
	assert.InDelta(t, 0.8, reports[len(reports)-1], 0.2)
}

func TestEdgesOfTheInput(t *testing.T) {
	assert.Empty(t, solve(t, problem(2, 2, 0, 0)).Devices)
	assert.Zero(t, solve(t, problem(2, 2, 0, 0, repeated(OnDevices, 9, Load{}))).MaxCost)
	assert.Equal(t, 2e30, solve(t, problem(1, 2, maxBytes, maxBytes, repeated(OnDevices, 3, Load{1e30, TiB, 1}))).MaxCost)
	assert.Equal(t, 2e-300, solve(t, problem(1, 2, 9, 0, repeated(OnDevices, 3, Load{1e-300, 1, 0}))).MaxCost)
	assert.Equal(t, 1.0, solve(t, problem(MaxDevices/8, 8, 1, 0, repeated(OnDevices, 100, Load{1, 1, 0}))).MaxCost)
}

func TestInfeasibilityReports(t *testing.T) {
	small, big := table(OnDevices, Load{1, 1, 0}), func(hbm Bytes) Table { return table(OnDevices, Load{1, hbm, 0}) }
	with := func(t Table, change func(*Table)) Table { change(&t); return t }
	pinned := func(t *Table) { t.PinDevices = ranks(1) }
	onHost := func(t *Table) { t.PinHost = new(1) }
	paired := func(t *Table) { t.SameDevice = "pair" }
	const buffers = 512 * 2 * (8 + 64)
	for reason, c := range map[string]struct {
		problem Problem
		table   string
		short   Memory
	}{
		"one of its shards fits on no device": {problem(1, 2, 10, 4, small, table(OnDevices, Load{1, 13, 5})), "t1", Memory{3, 1}},
		`same_device set "pair"`:              {problem(1, 2, 10, 0, small, with(big(6), paired), with(big(6), paired)), "t1", Memory{HBM: 2}},
		"overfill device 1":                   {problem(1, 2, 10, 0, with(big(4), pinned), with(big(8), pinned)), "t1", Memory{HBM: 2}},
		"exceed the memory of all devices":    {problem(1, 2, 10, 0, big(7), big(9), big(8)), "t1", Memory{HBM: 4}},
		"more shards of its size":             {problem(1, 2, 10, 0, big(7), big(6), big(5)), "t2", Memory{HBM: 1}},
		"must stay on one host":               {problem(3, 2, 10, 0, small, repeated(OnOneHost, 3, Load{1, 8, 0})), "t1", Memory{HBM: 4}},
		"none that may take it":               {problem(2, 1, 10, 0, with(big(6), onHost), with(big(7), onHost)), "t1", Memory{HBM: 3}},
		"among the devices of one host":       {problem(2, 2, 10, 0, repeated(OnOneHost, 3, Load{1, 6, 0})), "t0", Memory{HBM: 2}},
		"every placement overfills":           {problem(1, 2, 10, 0, big(9), big(4), big(4), big(3)), "t1", Memory{HBM: 1}},
		"under every allowed sharding":        {problem(1, 2, MiB, 0, small, shape(1<<16, 16)), "t1", Memory{HBM: MiB + buffers - 512*8}},
		"however they are sharded":            {problem(1, 2, MiB, 0, shape(10000, 16), shape(14000, 16), shape(10000, 16)), "t1", Memory{HBM: 34000*64 + 3*buffers - 2*MiB}},
	} {
		_, err := Solve(t.Context(), c.problem, brief)
		var got *InfeasibleError
		require.ErrorAs(t, err, &got, reason)
		assert.Contains(t, got.Reason, reason)
		assert.Equal(t, InfeasibleError{true, c.table, c.short, got.Reason}, *got)
		assert.ErrorContains(t, err, "no plan exists (proved)")
	}
}

func TestInfeasibilityAccountsForTheRoom(t *testing.T) {
	big := Table{Name: "big", Rows: 1 << 23, Width: 128, Optimizer: Adam, Shardings: []Sharding{TableWise}, Storages: []Storage{InHBM}}
	p := problem(1, 2, 16*GiB, 0, big)
	p.Topology.Reserve.HBM = 6 * GiB
	_, err := Solve(t.Context(), p)
	assert.EqualError(t, err, `no plan exists (proved): table "big" is in the way: under every allowed sharding, one of its shards fits on no device; short by 2.00 GiB (2148016128 bytes) of HBM
  device 0 has 16.0 GiB of HBM, less 6.00 GiB reserved, which leaves 10.0 GiB
  table "big", table-wise in storage hbm, takes 12.0 GiB of HBM (4.00 GiB of weights, 8.00 GiB of optimizer state, 520 KiB of buffers for the batch)
  all devices have 32.0 GiB of HBM, less 12.0 GiB reserved, which leaves 20.0 GiB
  all tables take 12.0 GiB of HBM (4.00 GiB of weights, 8.00 GiB of optimizer state, 520 KiB of buffers for the batch)`)

	p = problem(1, 2, 16*GiB, 0, table(OnDevices, Load{1, 12 * GiB, 0}), table(Uniform, Load{1, 5 * GiB, 0}, Load{1, 4 * GiB, 0}))
	p.Topology.Reserve.HBM = GiB
	_, err = Solve(t.Context(), p)
	assert.ErrorContains(t, err, "device 1 has 16.0 GiB of HBM, less 1.00 GiB reserved and 4.00 GiB for other tables that are pinned there or on every device, which leaves 11.0 GiB\n")

	big.Storages = []Storage{Cached}
	_, err = Solve(t.Context(), problem(1, 2, GiB, 8*GiB, big))
	assert.ErrorContains(t, err, "takes 2.46 GiB of HBM (2.46 GiB of cache, 520 KiB of buffers for the batch)")
	assert.ErrorContains(t, err, "takes 12.0 GiB of DDR (4.00 GiB of weights, 8.00 GiB of optimizer state)")
}

// Even sizes cannot fill devices of odd size, which none of the proofs notices.
func TestNotFoundIsNotProved(t *testing.T) {
	_, err := Solve(t.Context(), problem(5, 4, 1001, 0, repeated(OnDevices, 99, Load{1, 200, 0}), repeated(OnDevices, 105, Load{1, 2, 0})), brief)
	var got *InfeasibleError
	require.ErrorAs(t, err, &got)
	assert.False(t, got.Proved)
	assert.Equal(t, Memory{HBM: 5}, got.Short)
	assert.ErrorContains(t, err, "no plan found, though one may exist")
}

func TestMistakesThatFilesCannotMake(t *testing.T) {
	for want, p := range map[string]Problem{
		`tables[0]("t0").shards[0].cost: NaN`:  problem(1, 1, 1, 1, table(OnDevices, Load{Cost: math.NaN()})),
		`tables[0]("t0").shards[1].cost: +Inf`: problem(1, 1, 1, 1, table(OnDevices, Load{}, Load{Cost: math.Inf(1)})),
		`shards[0].ddr: -1 B`:                  problem(1, 1, 1, 1, table(OnDevices, Load{DDR: -1})),
		`rows: -5`:                             problem(1, 1, 1, 1, shape(-5, 4)),
		`name: must be UTF-8`:                  problem(1, 1, 1, 1, Table{Name: "\xff"}),
		`topology.hosts: 0`:                    {},
		`more shards than the limit`:           problem(1, 1, 1, 1, repeated(OnDevices, MaxShards+1, Load{})),
		`have more shards than the limit`:      problem(MaxDevices, 1, TiB, 0, slices.Repeat([]Table{shape(9, 4, DataParallel)}, 17)...),
		`by their shape than the limit`:        problem(1, 1, 1, 1, slices.Repeat([]Table{shape(9, 4)}, MaxShapes+1)...),
		`more memory than the limit`:           problem(1, 1, 1, 1, repeated(OnDevices, 4, Load{HBM: maxBytes})),
	} {
		_, err := Solve(t.Context(), p)
		assert.ErrorContains(t, err, want)
	}
	_, err := Solve(t.Context(), tight(), WithStrategy("best"))
	assert.EqualError(t, err, `strategy: "best" is not one of ["search" "greedy"]`)
	_, err = Solve(t.Context(), tight(), WithEffort(math.NaN()))
	assert.ErrorContains(t, err, "effort: NaN")
}
