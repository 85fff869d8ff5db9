package planfile

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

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
		"clean":                clean,
		"Windows":              "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"document markers":     "---\n" + clean + "---\n",
		"blank lists and text": strings.NewReplacer("  hosts: 2", "  overrides:\n  reserve:\n  hosts: 2", "width: 64", "width: 64, storages: , same_host: , pooling: null").Replace(clean),
		"merged list":          strings.Replace(clean, "<<: *half", "<<: [*half, {hbm: 1}]", 1),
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
		{"width: 64", "width: 64, pooling: ", `line 22: tables[3]("users").pooling: is blank; give a value or leave the key out`},
		{"width: 64", "width: 64, optimizer", `optimizer: is blank`},
		{"ddr: 64 GB", "ddr:", `line 7: topology.ddr: is blank`},
		{"placement: host", "pin_host:\n    placement: host", `line 11: tables[0]("catégorie").pin_host: is blank`},
		{"1_000_000", "1,000,000", `line 22: rows: the comma after 1 could mean decimals or thousands`},
		{"hbm: 8GiB", "hbm: 7,5 GiB", `line 21: hbm: the comma after 7 could mean`},
		{"batch_size: 1024", "batch_size: 1,024", `line 8: batch_size: the comma in "1,024" could mean`},
		{clean, "[" + strings.Repeat("1,", maxYAMLNodes) + "]", `more keys and values than the limit`},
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

func TestNodesAreNeverUndercounted(t *testing.T) {
	var count func(*yaml.Node) int
	count = func(n *yaml.Node) (nodes int) {
		for _, child := range n.Content {
			nodes += 1 + count(child)
		}
		return nodes
	}
	for _, form := range [][3]string{
		{"[", "1,", "]"}, {"{", "a,", "}"}, {"[", "a: ,", "]"}, {"[", "{a},", "]"}, {"[", "[a],", "]"}, {"[", "[a: b],", "]"}, {"[", "? a,", "]"},
		{"", "-\n"}, {"", "a:\n"}, {"", "?\n"}, {"", "- {a}\n"}, {"", "- - a\n"}, {"", "- a: b\n"}, {"", "- [a]\n"}, {"", "- {a, b: c}\n"},
		{"", "- k: {a}\n  l: b\n"}, {"{", "a, b: c,", "}"}, {"[", `"a":b,`, "]"},
	} {
		text := []byte(form[0] + strings.Repeat(form[1], 100) + form[2])
		var document yaml.Node
		require.NoError(t, yaml.Unmarshal(text, &document), form)
		assert.LessOrEqual(t, count(&document), mostNodes(text)+1, form)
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
