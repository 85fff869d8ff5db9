package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/planner"
	"github.com/tutti-hpc/tutti/world"
)

const smallProblem = "testdata/plan/small.yaml"

func tuttiPlan(t *testing.T, stdin string, args ...string) (stdout string, err error) {
	t.Helper()
	var out bytes.Buffer
	root := newRootCommand()
	root.SetArgs(append([]string{"plan"}, args...))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	err = root.ExecuteContext(t.Context())
	return out.String(), err
}

func planInput(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestPlanPrintsBars(t *testing.T) {
	want, err := os.ReadFile("testdata/plan/small.txt")
	require.NoError(t, err)
	out, err := tuttiPlan(t, "", smallProblem)
	require.NoError(t, err)
	assert.Equal(t, string(want), out)

	out, err = tuttiPlan(t, "", "--shards", smallProblem)
	require.NoError(t, err)
	assert.Regexp(t, `users +3 +3 +750000, 0 +250000 × 64 `, out)
}

func TestPlanJSON(t *testing.T) {
	const problem = `{"topology": {"hosts": 1, "devices_per_host": 2, "hbm": 9}, "tables": [
		{"name": "a", "placement": "device", "shards": [{"cost": 3, "hbm": 1}, {"cost": 3, "hbm": 1}]},
		{"name": "b", "placement": "device", "shards": [{"cost": 2, "hbm": 1}, {"cost": 2, "hbm": 1}, {"cost": 2, "hbm": 1}]}]}`
	type output struct {
		MaxCost    float64          `json:"max_cost"`
		LowerBound float64          `json:"lower_bound"`
		Devices    map[string][]int `json:"devices"`
	}
	plan := func(args ...string) (got output) {
		out, err := tuttiPlan(t, problem, append(args, "--json", "-")...)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal([]byte(out), &got))
		return got
	}
	assert.Equal(t, output{7, 6, map[string][]int{"a": {1, 0}, "b": {0, 1, 0}}}, plan("--strategy", "greedy"))
	assert.Equal(t, 6.0, plan().MaxCost)

	out, err := tuttiPlan(t, problem, "--strategy", "greedy", "-")
	require.NoError(t, err)
	assert.Contains(t, out, "highest cost 7, lower bound 6: no plan is more than 14.3% cheaper\n"+
		"the bound is only what could be proved: there may be no cheaper plan at all\n")
}

func TestPlanChecksASavedPlan(t *testing.T) {
	saved, err := tuttiPlan(t, "", "--json", smallProblem)
	require.NoError(t, err)
	made, err := tuttiPlan(t, "", smallProblem)
	require.NoError(t, err)
	checked, err := tuttiPlan(t, saved, "--check", "-", smallProblem)
	require.NoError(t, err)
	assert.Equal(t, made, checked)

	_, err = tuttiPlan(t, strings.Replace(saved, `"users":[0,1,2,3]`, `"users":[0,1,2,2]`, 1), "--check", "-", smallProblem)
	assert.EqualError(t, err, `standard input: table "users": shard 3 is on device 2 and must be on device 3`)
}

func TestPlanFromASavedPlan(t *testing.T) {
	const tables = `, devices_per_host: 2, hbm: 8GiB}
batch_size: 8
tables:
  - {name: a, placement: device, shards: [{cost: 1, hbm: 1GiB}, {cost: 1, hbm: 2GiB}]}
  - {name: b, rows: 2048, width: 128, shardings: [row_wise]}
`
	saved, err := tuttiPlan(t, "topology: {hosts: 2"+tables+"  - {name: old, rows: 1, width: 4}", "--json", "--effort", "0.01", "-")
	require.NoError(t, err)
	var plan planner.Plan
	require.NoError(t, json.Unmarshal([]byte(saved), &plan))
	plan.Devices["a"] = []world.Rank{0, 3}
	text, err := json.Marshal(plan)
	require.NoError(t, err)
	path := planInput(t, string(text))

	replan := func(hosts string, args ...string) string {
		out, err := tuttiPlan(t, "topology: {hosts: "+hosts+tables, append(args, "--from", path, "--effort", "0.01", "-")...)
		require.NoError(t, err)
		return out
	}
	assert.Contains(t, replan("2"), "1 table removed: old\nnothing moves\n")
	out := replan("1", "--lost-host", "0", "--tolerance", "2.5%")
	assert.Contains(t, out, `
moved  from  to   bytes
a      0     0    1.00 GiB, lost
b      0-2   0-1  768 KiB, 512 KiB of it lost
`)
	assert.Contains(t, out, "1.00 GiB in 4 moves; 1.00 GiB of it was on lost hosts and must come from a checkpoint\n")
	assert.Regexp(t, `\nb +1 +2 +1 +1024, 0 +512 × 128 +256 KiB\n`, replan("1", "--lost-host", "0", "--shards"))

	checked, err := tuttiPlan(t, "topology: {hosts: 1"+tables, "--check", planInput(t, replan("1", "--lost-host", "0", "--json")), "-")
	require.NoError(t, err)
	assert.Equal(t, out, checked)
}

func TestPlanChartKeepsNamesAsText(t *testing.T) {
	problem, err := os.ReadFile(smallProblem)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "plan.svg")
	out, err := tuttiPlan(t, strings.Replace(string(problem), "name: users", `name: "a\e[2Jb"`, 1), "--svg", path, "-")
	require.NoError(t, err)
	assert.NotContains(t, out, "\x1b")

	chart, err := os.ReadFile(path)
	require.NoError(t, err)
	var svg struct {
		Texts []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal(chart, &svg))
	assert.Subset(t, svg.Texts, []string{"catégorie", "<b>R&D</b>", "007", `"a\x1b[2Jb"`, "HBM (GiB)", "DDR (GiB)"})
}

func TestPlanOfNoTables(t *testing.T) {
	out, err := tuttiPlan(t, "topology: {hosts: 1, devices_per_host: 1, hbm: 0}\ntables: []", "--svg", filepath.Join(t.TempDir(), "plan.svg"), "-")
	require.NoError(t, err)
	assert.Contains(t, out, "0 tables on 1 host of 1 device\n")
}

func TestPlanFailures(t *testing.T) {
	const tooBig = "topology: {hosts: 1, devices_per_host: 1, hbm: 1GiB}\ntables: [{name: big, placement: device, shards: [{cost: 1, hbm: 3GiB}]}]"
	path := planInput(t, tooBig)
	for want, args := range map[string][]string{
		`no plan exists (proved): table "big" is in the way: one of its shards fits on no device; short by 2.00 GiB (2147483648 bytes) of HBM`: {"--json", path},

		"would overwrite an input file":         {"--svg", path, path},
		"absent.yaml: no such file":             {"absent.yaml"},
		"overwrite an input":                    {"--svg", path, "--from", path, smallProblem},
		"--lost-host needs --from":              {"--lost-host", "1", path},
		"--from needs the name":                 {"--from", "", path},
		"with its sign, such as 5%":             {"--tolerance", "5", path},
		"the problem or the plan, but not both": {"--from", "-", "-"},
		"small.yaml: line 1: ":                  {"--from", smallProblem, smallProblem},
		"is a directory":                        {"testdata"},
		"the file is empty":                     {"-"},
		`strategy: "fast" is not one`:           {"--strategy", "fast", path},
	} {
		out, err := tuttiPlan(t, "", args...)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, out)
	}
}
