package world_test

import (
	"fmt"
	"log"

	"github.com/tutti-hpc/tutti/world"
)

func ExampleDetectFrom() {
	env := map[string]string{
		"FLUX_TASK_RANK": "5", "FLUX_JOB_SIZE": "8", "FLUX_TASK_LOCAL_ID": "2",
		"RANK": "0", // left over from an outer script
	}
	launch, err := world.DetectFrom(func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(launch.Launcher, launch.Rank, launch.Size, launch.LocalRank, launch.LocalSize)
	// Output: flux 5 8 2 unknown
}

func ExampleFromHosts() {
	w, err := world.FromHosts([]string{"a", "b", "a", "b", "a"}, 3)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(w)
	// Output: rank 3 of 5 (node 1 of 2, local rank 1 of 2, worker 0 of 1)
}

func ExampleWorld_ForWorker() {
	var lone world.World
	for i := range 2 {
		w, err := lone.ForWorker(i, 2)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(w.Worker(), w.IsLeader())
	}
	// Output:
	// 0 true
	// 1 false
}

func ExampleWorld_Replicate() {
	w, err := world.New(3, 2, 1, 5) // the last of 3 nodes x 2 ranks
	if err != nil {
		log.Fatal(err)
	}
	replica, err := w.Replicate(2)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(replica)
	// Output: rank 2 of 3 (node 1 of 2, local rank 0 of 1, worker 0 of 1)
}

func ExampleRank_Shift() {
	const first, size world.Rank = 0, 3
	fmt.Println(first.Shift(-1, size), first.Shift(+1, size))
	// Output: 2 1
}
