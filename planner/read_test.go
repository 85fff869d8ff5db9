package planner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestVersion1FilesOpen(t *testing.T) {
	p, err := ReadProblem(strings.NewReader(readText(t, sampleProblem)))
	require.NoError(t, err)
	assert.Equal(t, readJSON[Problem](t, sampleProblem), p)
	assert.Equal(t, Memory{7 * GiB, 64e9}, p.Topology.Capacities()[3])

	plan, err := ReadPlan(strings.NewReader(readText(t, samplePlan)))
	require.NoError(t, err)
	checked, err := Validate(p, plan)
	require.NoError(t, err)
	written, err := json.Marshal(checked)
	require.NoError(t, err)
	assert.JSONEq(t, readText(t, samplePlan), string(written))

	written, err = json.Marshal(p)
	require.NoError(t, err)
	again, err := ReadProblem(bytes.NewReader(written))
	require.NoError(t, err)
	assert.Equal(t, p, again)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := readText(t, sampleProblem)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + clean,
		"UTF-16":          utf16,
		"escaped accent":  strings.Replace(clean, "é", `\u00e9`, 1),
		"other numerals":  strings.NewReplacer("1000000", "1e6", `"hosts": 2`, `"hosts": 2.0`, "50000", `"50_000"`).Replace(clean),
		"other units":     strings.NewReplacer("16GiB", "16384 mib", "64 GB", "0.064TB", `"3 GB"`, "3e9").Replace(clean),
		"TorchRec's values": strings.NewReplacer(`"row-wise"`, `"row_wise"`, "table-wise", "ShardingType.TABLE_WISE", "column-wise", "COLUMN_WISE",
			`"cached", "ddr"`, `"fused_uvm_caching", "fused_uvm"`, "float16", "FP16", "row-wise-adagrad", "exact_row_wise_adagrad", "adam", "Adam").Replace(clean),
		"TorchRec's keys": strings.NewReplacer(`"rows":`, `"num_embeddings":`, `"width"`, `"embedding_dim"`, "element", "data_type", "shardings", "sharding_types",
			"storages", "compute_kernels", "min_width", "min_partition", "devices_per_host", "local_world_size", `"hbm": "16GiB", "ddr"`, `"hbm_cap": "16GiB", "ddr_cap"`).Replace(clean),
		"null": strings.Replace(clean, `"pooling"`, `"pin_host": null, "pooling"`, 1),
	} {
		p, err := ReadProblem(strings.NewReader(text))
		require.NoError(t, err, name)
		assert.Equal(t, readJSON[Problem](t, sampleProblem), p, name)
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	clean := readText(t, sampleProblem)
	for _, c := range [][3]string{
		{`"cost": 1.25`, `"cots": 1.25`, `line 20: tables[3]("loose").shards[0]: unknown key "cots"; the keys here are cost, hbm, ddr`},
		{`"hosts"`, `"Hosts"`, `line 5: topology: unknown key "Hosts"`},
		{`"hosts": 2`, `"hosts": 2, "hosts": 2`, `line 5: topology: key "hosts" is repeated`},
		{`"cost": 1.25, `, ``, `line 20: tables[3]("loose").shards[0]: key "cost" is missing`},
		{`1.25`, `null`, `key "cost" is missing`},
		{`1.25`, `-1.25`, `line 20: tables[3]("loose").shards[0].cost: -1.25 is negative`},
		{`1.25`, `NaN`, `line 20: tables[3]("loose").shards[0].cost: NaN and Infinity are not finite numbers`},
		{`1.25`, `-Infinity`, `cost: NaN and Infinity are not`},
		{`1.25`, `"Infinity"`, `cost: "Infinity" is not a finite number`},
		{`1.25`, `1e999`, `cost: "1e999" is not a finite number`},
		{`1.25`, `true`, `cost: expected a number, found "true"`},
		{`1.25`, `[1]`, `cost: expected a number, found a list`},
		{`"16GiB"`, `"-16GiB"`, `line 5: topology.hbm: -16GiB is negative`},
		{`"16GiB"`, `"1,5 GB"`, `topology.hbm: the comma in "1,5 GB"`},
		{`"16GiB"`, `1.5`, `is a unit such as GiB missing?`},
		{`"16GiB"`, `"16 gigs"`, `"16 gigs" is not a finite size`},
		{`"16GiB"`, `1e19`, `is above the limit`},
		{`"hosts": 2`, `"hosts": 2.5`, `topology.hosts: 2.5 is not a whole number`},
		{`"hosts": 2`, `"hosts": 40000`, `more than the limit of 65536 devices`},
		{`"hosts": 2`, `"hosts": 3`, `tables[0]("everywhere").shards: a uniform table needs one shard for each of the 6 devices, not 4`},
		{`"hbm": 2000`, `"hbm": 0`, `line 8: topology.bandwidth.hbm: must be above zero`},
		{`"1GiB", "ddr": 0`, `"9GiB"`, `topology.reserve: is more than device 3 has: 9.00 GiB of its 8.00 GiB of HBM`},
		{`[3]`, `[3, 3]`, `topology.overrides[0].devices: device 3 is overridden twice`},
		{`[3]`, `[4294967299]`, `4294967299 is too large`},
		{`[3]`, `[null]`, `devices[0]: the item is empty`},
		{`"name": "loose"`, `"name": "rows"`, `tables[3]("rows").name: repeats that of tables[1]`},
		{`"uniform"`, `"all"`, `placement: "all" is not one of ["device" "host" "uniform"]`},
		{`"float16"`, `"half"`, `tables[6]("users").element: "half" is not one of`},
		{`"batch_size": 1024,`, ``, `tables[6]("users").batch_size: is missing`},
		{`"rows": 50000`, `"placement": "host", "rows": 50000`, `but not both`},
		{`"pin_host": 1`, `"pooling": 1`, `go with rows and width`},
		{`"pin_host": 1`, `"pin_host": 2`, `pin_host: 2 is outside the limits of 0 to 1`},
		{`"pin_host": 1`, `"same_device": "x"`, `same_device: the table's 2 shards need a device each`},
		{`[0], "same`, `[0, 1], "same`, `tables[4]("pinned").pin_devices: lists 2 for 1 shards`},
		{`[1, 0]`, `[1, 9]`, `pin_devices[1]: there is no device 9; the last is 3`},
		{`"version": 1`, `"version": 2, "new": 1`, `this release reads format 1, not 2`},
		{"é", "\xe9", `line 22: the text is not UTF-8`},
		{"[1, 0]}", "[1, 0]},", `line 26: tables: JSON allows no trailing comma before ']'`},
		{`"ddr": 0}`, `"ddr": 0, }`, `line 7: topology.reserve: JSON allows no trailing comma before '}'`},
		{`1000000`, `1,000,000`, `line 23: tables[6]("users"): a comma in a number could mean`},
		{`12.5`, `"12,5"`, `pooling: the comma in "12,5" could mean`},
		{`"batch_size": 1024,`, `"batch_size": 1024, // a device`, `line 10: JSON allows no comments`},
		{`"adam"`, `'adam'`, `line 11: optimizer: JSON puts text in double quotes`},
		{`12.5`, `{}`, `pooling: is blank`},
		{`"rows": 50000`, `"rows": 5, "num_embeddings": 5`, `key "rows" is repeated`},
		{`"rows": 50000`, `"rows": 5, "features": 0`, `features: must be above zero`},
		{`"rows": 50000`, `"rows": 5, "features": 65537`, `features: 65537 is outside the limits`},
		{`"pin_host": 1`, `"features": 2`, `go with rows and width`},
		{`"row-wise"`, `"grid_shard"`, `shardings: "grid_shard" is not one of`},
		{"]\n}\n", "]\n}\n{}", `more text follows`},
		{"]\n}\n", "", `unexpected end of JSON input`},
		{clean, " \n", `the file is empty`},
		{clean, "[]", `expected keys with values, found a list`},
	} {
		require.Contains(t, clean, c[0])
		_, err := ReadProblem(strings.NewReader(strings.Replace(clean, c[0], c[1], 1)))
		assert.ErrorContains(t, err, c[2])
	}
}

func TestContradictoryConstraints(t *testing.T) {
	clean := readText(t, sampleProblem)
	for _, c := range [][3]string{
		{`"name": "columns",`, `"name": "columns", "pin_host": 0,`, `tables "rows" and "columns" must share a host but are pinned to different ones`},
		{`"name": "café",`, `"name": "café", "pin_devices": [2],`, `tables "pinned" and "café" must share a device but`},
		{`"name": "users",`, `"name": "users", "pin_host": 0,`, `tables[6]("users").pin_host: the table has a shard on every host, and no other allowed sharding suits`},
	} {
		p, err := ReadProblem(strings.NewReader(strings.Replace(clean, c[0], c[1], 1)))
		require.NoError(t, err)
		_, err = Solve(t.Context(), p)
		assert.ErrorContains(t, err, c[2])
	}
}

func TestPlansInTorchRecsSpelling(t *testing.T) {
	text := strings.NewReplacer("row-wise", "row_wise", `"storage": "hbm"`, `"storage": "fused"`).Replace(readText(t, samplePlan))
	require.Contains(t, text, "fused")
	plan, err := ReadPlan(strings.NewReader(text))
	require.NoError(t, err)
	assert.Equal(t, readJSON[Plan](t, samplePlan), plan)
}

func TestMistakesInPlans(t *testing.T) {
	for text, want := range map[string]string{
		`{"max_cost": 1}`:                                        `key "devices" is missing`,
		`{"devices": {"a": [0], "a": [1]}}`:                      `devices: key "a" is repeated`,
		`{"devices": {"a": [-1]}}`:                               `devices["a"][0]: -1 is negative`,
		`{"layouts": {"a": {"shards": [{"offsets": [0]}]}}}`:     `offsets: expected 2 items, found 1`,
		`{"layouts": {"a": {"shards": [{"sizes": [0, 1, 2]}]}}}`: `sizes: expected 2 items, found more`,
	} {
		_, err := ReadPlan(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAnEndlessFileIsRefused(t *testing.T) {
	_, err := ReadProblem(io.MultiReader(strings.NewReader(`{"name": "`), endless{}))
	assert.ErrorContains(t, err, "larger than the limit of 64.0 MiB")
}

// What the strict reader accepts, encoding/json must read the same way.
func FuzzReadPlan(f *testing.F) {
	f.Add(`{"max_cost": 1.5e0, "devices": {"a\"\\\u00e9\ud83d\ude00": [0,1 ,2], "": []}, "loads": null}`)
	f.Add(`{"devices": {"a": [1`)
	f.Add(`{"devices": {"a\`)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ReadPlan(strings.NewReader(text))
		var want Plan
		if err != nil || json.Unmarshal([]byte(text), &want) != nil {
			return
		}
		assert.Equal(t, fmt.Sprint(want), fmt.Sprint(got))
	})
}
