package partition_test

import (
	"encoding/json"
	"fmt"
	"log"
	"slices"

	"github.com/tutti-hpc/tutti/world"
	"github.com/tutti-hpc/tutti/world/mesh"
	"github.com/tutti-hpc/tutti/world/partition"
)

func Example() {
	w, err := world.New(1, 2, 1, 1) // rank 1 of 2; in a job, the Group gives it
	if err != nil {
		log.Fatal(err)
	}
	state := partition.State{Samples: 7, GlobalBatch: 4, Shuffle: true, Seed: 42}
	for ; state.Epoch < 2; state = state.NextEpoch() {
		p, err := partition.New(state, w)
		if err != nil {
			log.Fatal(err)
		}
		for batch := range p.Batches() {
			fmt.Printf("%+v\n", slices.Collect(batch.Samples()))
			state = batch.StateAfter() // save this with the model
		}
	}
	// Output:
	// [{ID:1 Padding:false} {ID:3 Padding:false}]
	// [{ID:4 Padding:false} {ID:4 Padding:true}]
	// [{ID:2 Padding:false} {ID:3 Padding:false}]
	// [{ID:4 Padding:false} {ID:4 Padding:true}]
}

func ExampleBatch_StateAfter() {
	p, err := partition.New(partition.State{Samples: 6, GlobalBatch: 4}, world.World{})
	if err != nil {
		log.Fatal(err)
	}
	var saved []byte
	for batch := range p.Batches() {
		if saved, err = json.Marshal(batch.StateAfter()); err != nil {
			log.Fatal(err)
		}
		break // one process stops after one step
	}

	var state partition.State
	if err := json.Unmarshal(saved, &state); err != nil {
		log.Fatal(err)
	}
	for rank := range 2 { // and two carry on
		w, err := world.New(1, 2, 1, rank)
		if err != nil {
			log.Fatal(err)
		}
		if p, err = partition.New(state, w); err != nil {
			log.Fatal(err)
		}
		for sample := range p.Samples() {
			fmt.Println("rank", rank, "reads", sample.ID)
		}
	}
	// Output:
	// rank 0 reads 4
	// rank 1 reads 5
}

func ExampleOnMesh() {
	m, err := mesh.New(4, mesh.Dim{Name: "pp", Size: 2}, mesh.Dim{Name: "dp", Size: 2})
	if err != nil {
		log.Fatal(err)
	}
	for rank := range 4 {
		w, err := world.New(2, 2, 1, rank)
		if err != nil {
			log.Fatal(err)
		}
		p, err := partition.OnMesh(partition.State{Samples: 4, GlobalBatch: 2}, w, m, "dp")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(rank, slices.Collect(p.Samples()))
	}
	// Output:
	// 0 [{0 false} {2 false}]
	// 1 [{1 false} {3 false}]
	// 2 [{0 false} {2 false}]
	// 3 [{1 false} {3 false}]
}

func ExampleRange() {
	for rank := range world.Rank(3) {
		lo, hi, err := partition.Range(10, rank, 3)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(lo, hi)
	}
	// Output:
	// 0 4
	// 4 7
	// 7 10
}
