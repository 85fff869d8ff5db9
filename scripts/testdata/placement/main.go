// Placement uses the packages that need neither MPI nor a C compiler.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/tutti-hpc/tutti/planner"
	"github.com/tutti-hpc/tutti/world"
	_ "github.com/tutti-hpc/tutti/world/mesh"
	"github.com/tutti-hpc/tutti/world/partition"
)

func main() {
	lo, hi, err := partition.Range(10, world.Rank(1), 2)
	if err != nil {
		log.Fatal(err)
	}
	shard := planner.Load{Cost: 1, HBM: 6}
	plan, err := planner.Solve(context.Background(), planner.Problem{
		Topology: planner.Topology{Hosts: 1, DevicesPerHost: 2, HBM: 10},
		Tables:   []planner.Table{{Name: "clicks", Placement: planner.OnDevices, Shards: []planner.Load{shard, shard}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	devices := plan.Devices["clicks"]
	fmt.Printf("rows %d to %d, shards apart: %t\n", lo, hi, devices[0] != devices[1])
}
