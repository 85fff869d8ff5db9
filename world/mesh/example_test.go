package mesh_test

import (
	"fmt"
	"log"

	"github.com/tutti-hpc/tutti/world"
	"github.com/tutti-hpc/tutti/world/mesh"
)

func Example() {
	m, err := mesh.New(16,
		mesh.Dim{Name: "pp", Size: 4},
		mesh.Dim{Name: "dp", Size: mesh.Rest},
		mesh.Dim{Name: "tp", Size: 2})
	if err != nil {
		log.Fatal(err)
	}
	replicas, err := m.Group(6, "dp")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m, replicas)
	// Output: (pp=4, dp=2, tp=2) [4 6]
}

func ExamplePipeline() {
	p, err := mesh.NewPipeline([]world.Rank{4, 5, 2, 1, 7, 8, 10}, 4, 3)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Stage(1))
	fmt.Println(p.StageOf(2))
	fmt.Println(p.Slice(2, 0, 2)) // the half of stage 0 that holds rank 2
	// Output:
	// [7 8 10] <nil>
	// 0 <nil>
	// [2 1] <nil>
}

func ExampleRegistry() {
	r, err := mesh.NewRegistry([]world.Rank{4, 5, 6, 7})
	if err != nil {
		log.Fatal(err)
	}
	if err := r.AddNamed("embeddings", []world.Rank{6, 4}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Ranks("embeddings"))
	fmt.Println(r.Names([]world.Rank{4, 6}))
	// Output:
	// [6 4] <nil>
	// [2-9983f17a347c88dda20032a3e57fdd10 embeddings] <nil>
}
