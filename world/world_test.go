package world_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti-hpc/tutti/world"
)

func readCases[T any](t *testing.T, name string) []T {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	var cases []T
	require.NoError(t, json.Unmarshal(data, &cases))
	require.NotEmpty(t, cases)
	return cases
}

// must is for calls whose input is known to be good.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

type newArguments struct {
	Nodes          int `json:"nodes"`
	RanksPerNode   int `json:"ranks_per_node"`
	WorkersPerRank int `json:"workers_per_rank"`
	Worker         int `json:"worker"`
}

func (a newArguments) world() world.World {
	return must(world.New(a.Nodes, a.RanksPerNode, a.WorkersPerRank, a.Worker))
}

func requireJSON(t *testing.T, want json.RawMessage, w world.World) {
	t.Helper()
	require.JSONEq(t, string(want), string(must(json.Marshal(w))))
	var read world.World
	require.NoError(t, json.Unmarshal(want, &read))
	require.Equal(t, w, read)
}

func TestMatchesStreaming(t *testing.T) {
	for _, c := range readCases[struct {
		newArguments
		JSON      json.RawMessage
		Replicate struct {
			Factor int
			JSON   json.RawMessage
			Error  bool
		}
	}](t, "world.json") {
		requireJSON(t, c.JSON, c.world())
		replica, err := c.world().Replicate(c.Replicate.Factor)
		if c.Replicate.Error {
			require.Error(t, err, "%+v", c.newArguments)
			continue
		}
		require.NoError(t, err)
		requireJSON(t, c.Replicate.JSON, replica)
	}
}

func TestReplicateWhereStreamingLosesRanks(t *testing.T) {
	for _, c := range readCases[struct {
		newArguments
		Factor int
		Right  map[string]int
	}](t, "replicate-faults.json") {
		w := must(c.world().Replicate(c.Factor))
		assert.Equal(t, c.Right, map[string]int{
			"num_ranks": int(w.Size()), "rank": int(w.Rank()), "worker": w.Worker(), "num_workers": w.NumWorkers(),
		})
	}
}

func TestReplicateLeavesTheLastNodeShort(t *testing.T) {
	replica := must(must(world.New(3, 8, 1, 23)).Replicate(2))
	assert.Equal(t, "rank 11 of 12 (node 1 of 2, local rank 3 of 4, worker 0 of 1)", replica.String())
}

func TestZeroWorldIsALoneProcess(t *testing.T) {
	assert.Equal(t, world.World{}, must(world.New(1, 1, 1, 0)))
}

func TestFromHostsRoundRobinAndUneven(t *testing.T) {
	w := must(must(world.FromHosts([]string{"z", "a", "z", "a", "z"}, 3)).ForWorker(2, 4))
	requireJSON(t, json.RawMessage(`{
		"node": 1, "num_nodes": 2, "is_multinode": true,
		"rank": 3, "num_ranks": 5, "rank_of_node": 1, "ranks_per_node": 2,
		"worker": 14, "num_workers": 20, "worker_of_node": 6, "workers_per_node": 8,
		"worker_of_rank": 2, "workers_per_rank": 4, "is_leader": false, "is_local_leader": false}`), w)
}

func TestFromHostsAgreesWithNew(t *testing.T) {
	hosts := []int{7, 7, 7, 2, 2, 2}
	for worker := range 12 {
		w := must(must(world.FromHosts(hosts, world.Rank(worker/2))).ForWorker(worker%2, 2))
		assert.Equal(t, must(world.New(2, 3, 2, worker)), w)
	}
}

// requireOneJob checks that the Worlds, in order of worker, describe one job.
func requireOneJob(t *rapid.T, all []world.World) {
	onNode := map[int][]world.World{}
	for i, w := range all {
		onNode[w.Node()] = append(onNode[w.Node()], w)
		require.Equal(t, []int{i, len(all)}, []int{w.Worker(), w.NumWorkers()})
		require.Equal(t, i == 0, w.IsLeader())
	}
	for _, workers := range onNode {
		for i, w := range workers {
			require.Equal(t, []int{i, len(workers), len(onNode)}, []int{w.WorkerOfNode(), w.WorkersPerNode(), w.NumNodes()})
			require.Equal(t, i == 0, w.IsLocalLeader())
		}
	}
}

func TestAnyPlacementIsOneJobBeforeAndAfterReplicate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		factor := rapid.IntRange(1, 4).Draw(t, "factor")
		size := factor * rapid.IntRange(1, 7).Draw(t, "replicas")
		hosts := rapid.SliceOfN(rapid.IntRange(0, 5), size, size).Draw(t, "hosts")
		workers := rapid.IntRange(1, 3).Draw(t, "workers")
		var all, replicas []world.World
		for i := range size * workers {
			w := must(must(world.FromHosts(hosts, world.Rank(i/workers))).ForWorker(i%workers, workers))
			all = append(all, w)
			if replica := must(w.Replicate(factor)); i/workers%factor == 0 {
				replicas = append(replicas, replica)
			} else {
				require.Equal(t, replicas[len(replicas)-workers+i%workers], replica)
			}
		}
		requireOneJob(t, all)
		requireOneJob(t, replicas)
		for _, w := range slices.Concat(all, replicas) {
			var read world.World
			require.NoError(t, json.Unmarshal(must(json.Marshal(w)), &read))
			require.Equal(t, w, read)
		}
	})
}

func TestImpossibleInputNamesTheValue(t *testing.T) {
	w := must(world.New(2, 3, 1, 0))
	for want, err := range map[string]error{
		"num_nodes is 0":                      errorOf(world.New(0, 1, 1, 0)),
		"ranks_per_node is -2":                errorOf(world.New(1, -2, 1, 0)),
		"workers_per_rank is 0":               errorOf(world.New(1, 1, 0, 0)),
		"worker is 9, outside 0 to 1":         errorOf(world.New(1, 2, 1, 9)),
		"worker is -1":                        errorOf(world.New(1, 2, 1, -1)),
		"65536 nodes of 65536 ranks":          errorOf(world.New(1<<16, 1<<16, 1, 0)),
		"2 ranks of 9223372036854775807":      errorOf(world.New(1, 2, math.MaxInt, 0)),
		"6 ranks of 9223372036854775807":      errorOf(w.ForWorker(0, math.MaxInt)),
		"worker_of_rank is 4, outside 0 to 3": errorOf(w.ForWorker(4, 4)),
		"workers_per_rank is -1":              errorOf(w.ForWorker(0, -1)),
		"factor is 0":                         errorOf(w.Replicate(0)),
		"factor 4 does not divide the 6":      errorOf(w.Replicate(4)),
		"rank 1 has no host":                  errorOf(world.FromHosts([]string{"a"}, 1)),
		"rank 0 has no host":                  errorOf(world.FromHosts[string](nil, 0)),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestUnmarshalRefusesAnImpossibleWorld(t *testing.T) {
	good := must(world.New(2, 3, 2, 7))
	for _, c := range []struct{ key, value, want string }{
		{"rank", "null", `no "rank"`},
		{"rank", `"3"`, "rank"},
		{"rank", "6", "rank is 6"},
		{"node", "-1", "node is -1"},
		{"num_ranks", "4294967296", "num_ranks is 4294967296"},
		{"num_nodes", "5", "cannot be spread over num_nodes 5"},
		{"ranks_per_node", "6", "ranks_per_node 6"},
		{"is_multinode", "false", "is_multinode is false"},
		{"worker", "8", "worker is 8, but the other keys make it 7"},
		{"num_workers", "8", "num_workers is 8"},
		{"worker_of_node", "0", "worker_of_node is 0"},
		{"workers_per_node", "3", "workers_per_node is 3"},
		{"is_leader", "true", "is_leader is true"},
		{"is_local_leader", "true", "is_local_leader is true"},
	} {
		var keys map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(must(json.Marshal(good)), &keys))
		keys[c.key] = json.RawMessage(c.value)
		w := good
		require.ErrorContains(t, json.Unmarshal(must(json.Marshal(keys)), &w), c.want)
		assert.Equal(t, good, w)
	}
}

func TestUnmarshalDerivesAbsentKeys(t *testing.T) {
	var w world.World
	require.NoError(t, json.Unmarshal([]byte(`{"node": 1, "num_nodes": 2, "rank": 3, "num_ranks": 6,
		"rank_of_node": 0, "ranks_per_node": 3, "worker_of_rank": 1, "workers_per_rank": 2}`), &w))
	require.NoError(t, json.Unmarshal([]byte("null"), &w))
	assert.Equal(t, must(world.New(2, 3, 2, 7)), w)
}
