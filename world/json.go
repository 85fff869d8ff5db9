package world

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// worldJSON has the keys of MosaicML Streaming's World.to_json, in its order.
type worldJSON struct {
	Node           *int  `json:"node"`
	NumNodes       *int  `json:"num_nodes"`
	IsMultinode    *bool `json:"is_multinode"`
	Rank           *int  `json:"rank"`
	NumRanks       *int  `json:"num_ranks"`
	RankOfNode     *int  `json:"rank_of_node"`
	RanksPerNode   *int  `json:"ranks_per_node"`
	Worker         *int  `json:"worker"`
	NumWorkers     *int  `json:"num_workers"`
	WorkerOfNode   *int  `json:"worker_of_node"`
	WorkersPerNode *int  `json:"workers_per_node"`
	WorkerOfRank   *int  `json:"worker_of_rank"`
	WorkersPerRank *int  `json:"workers_per_rank"`
	IsLeader       *bool `json:"is_leader"`
	IsLocalLeader  *bool `json:"is_local_leader"`
}

// MarshalJSON writes the fifteen keys of MosaicML Streaming's World.
func (w World) MarshalJSON() ([]byte, error) {
	return json.Marshal(worldJSON{
		Node:           new(w.Node()),
		NumNodes:       new(w.NumNodes()),
		IsMultinode:    new(w.IsMultinode()),
		Rank:           new(int(w.Rank())),
		NumRanks:       new(int(w.Size())),
		RankOfNode:     new(int(w.LocalRank())),
		RanksPerNode:   new(int(w.LocalSize())),
		Worker:         new(w.Worker()),
		NumWorkers:     new(w.NumWorkers()),
		WorkerOfNode:   new(w.WorkerOfNode()),
		WorkersPerNode: new(w.WorkersPerNode()),
		WorkerOfRank:   new(w.WorkerOfRank()),
		WorkersPerRank: new(w.WorkersPerRank()),
		IsLeader:       new(w.IsLeader()),
		IsLocalLeader:  new(w.IsLocalLeader()),
	})
}

// UnmarshalJSON reads what MarshalJSON or Streaming wrote. Keys that follow
// from the others may be absent, but must be right if present. After an error,
// or for a JSON null, w is unchanged.
func (w *World) UnmarshalJSON(data []byte) error {
	var j *worldJSON
	if err := json.Unmarshal(data, &j); err != nil {
		return fmt.Errorf("world: %w", err)
	}
	if j == nil {
		return nil
	}
	var missing error
	need := func(key string, v *int) int {
		if v == nil {
			missing = cmp.Or(missing, fmt.Errorf("world: the JSON has no %q", key))
			return 0
		}
		return *v
	}
	got, err := World{
		node:   placeOf(need("node", j.Node), need("num_nodes", j.NumNodes)),
		rank:   placeOf(need("rank", j.Rank), need("num_ranks", j.NumRanks)),
		local:  placeOf(need("rank_of_node", j.RankOfNode), need("ranks_per_node", j.RanksPerNode)),
		worker: placeOf(need("worker_of_rank", j.WorkerOfRank), need("workers_per_rank", j.WorkersPerRank)),
	}.checked()
	if err := cmp.Or(missing, err,
		agrees("is_multinode", j.IsMultinode, got.IsMultinode()),
		agrees("worker", j.Worker, got.Worker()),
		agrees("num_workers", j.NumWorkers, got.NumWorkers()),
		agrees("worker_of_node", j.WorkerOfNode, got.WorkerOfNode()),
		agrees("workers_per_node", j.WorkersPerNode, got.WorkersPerNode()),
		agrees("is_leader", j.IsLeader, got.IsLeader()),
		agrees("is_local_leader", j.IsLocalLeader, got.IsLocalLeader()),
	); err != nil {
		return err
	}
	*w = got
	return nil
}

func agrees[T comparable](key string, given *T, derived T) error {
	if given != nil && *given != derived {
		return fmt.Errorf("world: %s is %v, but the other keys make it %v", key, *given, derived)
	}
	return nil
}
