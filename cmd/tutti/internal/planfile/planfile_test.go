package planfile

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/planner"
)

func sample(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("../../testdata/plan/small.yaml")
	require.NoError(t, err)
	return string(data)
}

func TestYAMLAsPeopleSaveIt(t *testing.T) {
	half := planner.Load{Cost: 2.5, HBM: 4 * planner.GiB}
	want := planner.Problem{
		Name: "small", BatchSize: 1024,
		Topology: planner.Topology{Hosts: 2, DevicesPerHost: 2, HBM: 16 * planner.GiB, DDR: 64e9},
		Tables: []planner.Table{
			{Name: "catégorie", Placement: planner.OnOneHost, Shards: []planner.Load{half, half}},
			{Name: "<b>R&D</b>", Placement: planner.OnDevices, Shards: []planner.Load{{Cost: 3, HBM: half.HBM, DDR: 32e9}}},
			{Name: "007", Placement: planner.OnDevices, Shards: []planner.Load{{Cost: 1.5, HBM: 8 * planner.GiB}}},
			{Name: "users", Rows: 1e6, Width: 64, Shardings: []planner.Sharding{planner.RowWise}},
		},
	}
	clean := sample(t)
	for name, text := range map[string]string{
		"clean":            clean,
		"Windows":          "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"document markers": "---\n" + clean + "---\n",
		"merged list":      strings.Replace(clean, "<<: *half", "<<: [*half, {hbm: 1}]", 1),
	} {
		got, err := Read(strings.NewReader(text), "small.yaml")
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestYAMLMistakesNameTheirLine(t *testing.T) {
	clean := sample(t)
	for _, c := range [][3]string{
		{"placement: host", "plcement: host", `line 11: tables[0]("catégorie"): unknown key "plcement"`},
		{"cost: 1.5", "cost: .inf", `line 21: tables[2]("007").shards[0].cost: ".inf" is not a finite number`},
		{"cost: 1.5", "cost: .nan", `line 21: tables[2]("007").shards[0].cost: ".nan" is not a finite number`},
		{"hbm: 16GiB", "hbm: -1", `line 6: topology.hbm: -1 is negative`},
		{"ddr: 64 GB", "hbm: 64 GB", `line 7: topology: key "hbm" is repeated`},
		{"  hosts: 2", "\thosts: 2", `line 4: found character that cannot start any token (YAML is indented with spaces, not tabs)`},
		{"name: small", "[a]: small", `line 2: a key must be plain text`},
		{"<<: *half", "<<: 3", `line 18: << can merge only`},
		{"batch_size", "---\nbatch_size", `line 8: a second document`},
		{clean, "# nothing\n", `the file is empty`},
		{clean, "&a {name: *a}", `too deep`},
		{clean, "&a {<<: *a}", `too deep`},
		{clean, strings.Repeat("#", int(maxYAMLSize)+1), `larger than the limit of 16.0 MiB for YAML`},
	} {
		require.Contains(t, clean, c[0])
		_, err := Read(strings.NewReader(strings.Replace(clean, c[0], c[1], 1)), "small.yaml")
		assert.ErrorContains(t, err, c[2])
	}
}

func TestAliasesCannotMultiplyWithoutEnd(t *testing.T) {
	text := "a0: &a0 " + strings.Repeat("x", 1<<16) + "\n"
	for i := range 25 {
		text += fmt.Sprintf("a%d: &a%d [*a%d, *a%d, *a%d]\n", i+1, i+1, i, i, i)
	}
	_, err := Read(strings.NewReader(text), "-")
	assert.ErrorContains(t, err, "above the limit")
}
