package planner_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/tutti-hpc/tutti/planner"
	"github.com/tutti-hpc/tutti/world"
)

func ExampleSolve() {
	problem := planner.Problem{
		Topology:  planner.Topology{Hosts: 1, DevicesPerHost: 2, HBM: 16 * planner.GiB},
		BatchSize: 4096,
		Tables: []planner.Table{
			{Name: "users", Rows: 40_000_000, Width: 128, Pooling: 20},
			{Name: "countries", Rows: 200, Width: 16},
		},
	}
	plan, err := planner.Solve(context.Background(), problem)
	if err != nil {
		log.Fatal(err)
	}
	users := plan.Layouts["users"]
	for i, block := range users.Shards {
		fmt.Println(users.Sharding, block.Offsets, block.Sizes, "on device", plan.Devices["users"][i])
	}
	// Output:
	// column-wise [0 0] [40000000 64] on device 1
	// column-wise [0 64] [40000000 64] on device 0
}

func ExampleReplan() {
	shard := []planner.Load{{Cost: 1, HBM: planner.GiB}}
	problem := planner.Problem{
		Topology: planner.Topology{Hosts: 3, DevicesPerHost: 1, HBM: 16 * planner.GiB},
		Tables:   []planner.Table{{Name: "clicks", Placement: planner.OnDevices, Shards: slices.Repeat(shard, 6)}},
	}
	ctx := context.Background()
	saved, err := planner.Solve(ctx, problem)
	if err != nil {
		log.Fatal(err)
	}

	problem.Topology.Hosts--
	plan, err := planner.Replan(ctx, problem, saved, planner.WithLostHosts(1))
	if err != nil {
		log.Fatal(err)
	}
	for _, move := range plan.Migration.Moves {
		fmt.Println(move.Table, move.Bytes, "from device", move.From, "lost:", move.Lost)
	}
	// Output:
	// clicks 1.00 GiB from device 1 lost: true
	// clicks 1.00 GiB from device 1 lost: true
}

func ExampleInfeasibleError() {
	problem, err := planner.ReadProblem(strings.NewReader(`{
		"topology": {"hosts": 1, "devices_per_host": 8, "hbm": "80GiB"},
		"tables": [{"name": "clicks", "placement": "device", "shards": [{"cost": 1, "hbm": "92GiB"}]}]
	}`))
	if err != nil {
		log.Fatal(err)
	}
	_, err = planner.Solve(context.Background(), problem)
	if e, ok := errors.AsType[*planner.InfeasibleError](err); ok {
		fmt.Println(e.Proved, e.Table, e.Short.HBM)
	}
	// Output: true clicks 12.0 GiB
}

func ExampleValidate() {
	problem := planner.Problem{
		Topology: planner.Topology{Hosts: 1, DevicesPerHost: 2, HBM: 10},
		Tables: []planner.Table{
			{Name: "clicks", Placement: planner.OnDevices, Shards: []planner.Load{{Cost: 1, HBM: 6}, {Cost: 1, HBM: 6}}},
		},
	}
	_, err := planner.Validate(problem, planner.Plan{Devices: map[string][]world.Rank{"clicks": {1, 1}}})
	fmt.Println(err)
	// Output: table "clicks": shard 1 overfills the HBM of device 1 by 2 B
}
