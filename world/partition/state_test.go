package partition_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/world"
	"github.com/tutti-hpc/tutti/world/partition"
)

func throughJSON(t require.TestingT, s partition.State) (read partition.State) {
	require.NoError(t, json.Unmarshal(must(json.Marshal(s)), &read))
	return read
}

// A failure here means that users' saved states would skip and repeat samples.
func TestVersion1StatesKeepTheirOrder(t *testing.T) {
	var cases []struct {
		State   json.RawMessage
		Batches [][]int64
	}
	require.NoError(t, json.Unmarshal(must(os.ReadFile("testdata/state-v1.json")), &cases))
	require.NotEmpty(t, cases)
	for _, c := range cases {
		var s partition.State
		require.NoError(t, json.Unmarshal(c.State, &s))
		assert.Equal(t, string(c.State), string(must(json.Marshal(s))))
		assert.Equal(t, slices.Concat(c.Batches...), firstIDs(s, 3*int(min(s.GlobalBatch, s.Samples))), "%s", c.State)
	}
}

func TestUnmarshalRefusesWhatCouldChangeTheOrder(t *testing.T) {
	good := partition.State{Samples: 10, GlobalBatch: 4, Shuffle: true, Seed: 7, Consumed: 8}
	text := string(must(json.Marshal(good)))
	for _, c := range []struct{ from, to, want string }{
		{`"version":1`, `"version":2,"new":[]`, "tutti-partition-state version 2, and this release reads up to version 1"},
		{`"version":1,`, ``, `no valid "version"`},
		{`tutti-partition-state`, `other`, `"format" is "other"`},
		{text, `null`, "not a saved state"},
		{text, `[]`, "not a saved state"},
		{`"seed":"7",`, ``, `no "seed"`},
		{`"consumed":8`, `"consumed":null`, `no "consumed"`},
		{`"epoch"`, `"epochs"`, `unknown key "epochs"`},
		{`"consumed":8`, `"consumed":11`, "Consumed is 11, and must be at most 10"},
		{`"samples":10`, `"samples":10.5`, "samples"},
	} {
		s := good
		require.ErrorContains(t, json.Unmarshal([]byte(strings.Replace(text, c.from, c.to, 1)), &s), c.want)
		assert.Equal(t, good, s)
	}
}

func TestInvalidStatesNameTheField(t *testing.T) {
	for want, s := range map[string]partition.State{
		"Samples is -1":       {Samples: -1, GlobalBatch: 1},
		"GlobalBatch is 0":    {Samples: 1},
		"Epoch is -1":         {GlobalBatch: 1, Epoch: -1},
		"Consumed is -1":      {GlobalBatch: 1, Consumed: -1},
		"ShardSize is -1":     {GlobalBatch: 1, ShardSize: -1},
		"Lanes is 2147483648": {GlobalBatch: 1, Lanes: 1 << 31},
		"needs both":          {GlobalBatch: 1, Shuffle: true, ShardSize: 5},
		"Shuffle is off":      {GlobalBatch: 1, ShardSize: 5, Lanes: 1},
	} {
		require.ErrorContains(t, errorOf(partition.New(s, world.World{})), want)
		require.ErrorContains(t, errorOf(json.Marshal(s)), want)
	}
}

func TestNextEpoch(t *testing.T) {
	assert.Equal(t, partition.State{Samples: 9, Epoch: 3}, partition.State{Samples: 9, Epoch: 2, Consumed: 8}.NextEpoch())
}
