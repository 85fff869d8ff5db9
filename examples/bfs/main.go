// Bfs searches a random directed graph breadth first. Each rank owns every P-th vertex,
// and at each level tells the owners of the vertices that it has reached.
//
//	mpirun -n 4 bfs -vertices 1000000 -degree 3
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"

	"github.com/tutti-hpc/tutti/collectives"
)

// A graph makes up its edges, so that no rank has to hold them all.
type graph struct{ vertices, degree int }

func (gr graph) successors(vertex int) iter.Seq[int] {
	return func(yield func(int) bool) {
		random := rand.NewPCG(uint64(vertex), 1)
		for range gr.degree {
			if !yield(int(random.Uint64() % uint64(gr.vertices))) {
				return
			}
		}
	}
}

func main() {
	var gr graph
	flag.IntVar(&gr.vertices, "vertices", 100_000, "how many the graph has")
	flag.IntVar(&gr.degree, "degree", 3, "edges from each vertex")
	flag.Parse()
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		if gr.vertices < 1 || gr.degree < 0 {
			return errors.New("-vertices must be at least 1, and -degree at least 0")
		}
		levels, err := search(ctx, g, gr)
		if err == nil && g.Rank() == 0 {
			fmt.Println("vertices at each distance from vertex 0:", levels)
		}
		return err
	})
}

// search returns how many vertices each level has.
func search(ctx context.Context, g *collectives.Group, gr graph) (levels []int, err error) {
	ranks := int(g.Size())
	seen := make([]bool, gr.vertices/ranks+1) // of this rank's vertices
	reached := map[collectives.Rank][]int{0: {0}}
	for {
		arrived, err := collectives.ExchangeSparse(ctx, g, reached)
		if err != nil {
			return nil, err
		}
		clear(reached)
		found := []int{0}
		for _, vertices := range arrived {
			for _, v := range vertices {
				if seen[v/ranks] {
					continue
				}
				seen[v/ranks] = true
				found[0]++
				for w := range gr.successors(v) {
					owner := collectives.Rank(w % ranks)
					reached[owner] = append(reached[owner], w)
				}
			}
		}
		if err := collectives.AllReduce(ctx, g, found, collectives.Sum); err != nil || found[0] == 0 {
			return levels, err
		}
		levels = append(levels, found[0])
	}
}
