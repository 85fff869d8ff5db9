// Embedding shards the Criteo tables of DLRMv2 over the ranks of a job, one
// device to a rank. Rank 0 plans and broadcasts the plan, each rank holds its
// shards, and a pooled lookup over all of them is compared with a serial one.
//
//	go build ./examples/embedding && mpirun -n 4 ./embedding
package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/planner"
)

//go:embed criteo.yaml
var criteoFile []byte

func main() {
	hosts := flag.Int("hosts", 1, "plan as if the ranks were on this many hosts")
	flag.Parse()
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		problem, err := criteo(int(g.Size()), *hosts)
		if err != nil {
			return err
		}
		return run(ctx, g, os.Stdout, problem)
	})
}

// criteo returns the Criteo tables with a thousandth of their rows, on devices
// with half as much memory again as they need.
func criteo(devices, hosts int) (planner.Problem, error) {
	if hosts < 1 || devices%hosts != 0 {
		return planner.Problem{}, fmt.Errorf("%d ranks cannot be spread evenly over %d hosts", devices, hosts)
	}
	var tree map[string]any
	if err := yaml.Unmarshal(criteoFile, &tree); err != nil {
		return planner.Problem{}, err
	}
	text, err := json.Marshal(tree)
	if err != nil {
		return planner.Problem{}, err
	}
	problem, err := planner.ReadProblem(bytes.NewReader(text))
	for i := range problem.Tables {
		problem.Tables[i].Rows = problem.Tables[i].Rows/1000 + 1
	}
	const weights, buffers = 100 * planner.MiB, 2 * planner.MiB
	problem.BatchSize = 16
	problem.Topology = planner.Topology{Hosts: hosts, DevicesPerHost: devices / hosts, HBM: weights*3/2/planner.Bytes(devices) + buffers}
	return problem, err
}

func run(ctx context.Context, g *collectives.Group, out io.Writer, problem planner.Problem) error {
	var plan planner.Plan
	if g.Rank() == 0 {
		var err error
		if plan, err = planner.Solve(ctx, problem, planner.WithEffort(0.1)); err != nil {
			return err
		}
	}
	if err := collectives.BroadcastValue(ctx, g, &plan, 0); err != nil {
		return err
	}

	shards := hold(problem, plan, g.Rank())
	batch := newBatch(problem, int(g.Size()))
	pooled := batch.newOutput()
	for _, s := range shards {
		s.pool(pooled, batch)
	}
	// Blocks of rows add up and blocks of columns do not overlap, so one sum serves both.
	if err := collectives.Reduce(ctx, g, pooled, collectives.Sum, 0); err != nil || g.Rank() != 0 {
		return err
	}

	if !slices.Equal(pooled, batch.poolSerially()) {
		return errors.New("the sharded lookup differs from the serial one")
	}
	for rank, load := range plan.Loads {
		fmt.Fprintf(out, "rank %d: %v, estimated cost %.4f ms\n", rank, load.HBM, load.Cost)
	}
	fmt.Fprintf(out, "the pooled lookup of %d samples in %d tables equals the serial result\n", batch.samples, len(problem.Tables))
	return nil
}
