// Kmeans clusters the rows of a numeric CSV file by Lloyd's algorithm, with the
// rows divided among the ranks. With no file it clusters generated points.
//
//	mpirun -n 4 kmeans -k 10 digits.csv
//
// After SIGTERM or SIGINT it finishes its pass, saves if it has a -checkpoint, and
// exits with status 75.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"

	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/world/partition"
)

var (
	k         = flag.Int("k", 10, "number of clusters")
	asJSON    = flag.Bool("json", false, "print the result as JSON")
	header    = flag.Bool("header", false, "skip the file's first row even if it holds numbers")
	separator = flag.String("separator", ",", `what separates the file's cells, such as ";" or "\t"`)
	points    = flag.Int("points", 20_000, "number of points to generate if there is no file")
	saveIn    = flag.String("checkpoint", "", "`directory` in which to save, and from which to resume")
	every     = flag.Int("every", 1, "save after so many `passes`, as well as after a signal")
)

// tryAgain is EX_TEMPFAIL of sysexits.h, the status of a job that has stopped early.
const tryAgain = 75

var status int

func main() {
	flag.Parse()
	collectives.Main(run)
	os.Exit(status)
}

func run(signalled context.Context, g *collectives.Group) error {
	// Only ShouldStop hears of a signal. Any other call would give up at once.
	ctx := context.WithoutCancel(signalled)
	var all *mat.Dense
	var err error
	if g.Rank() == 0 {
		all, err = input()
	}
	// Rank 0's trouble with the file becomes an error on every rank.
	if err := g.Agree(ctx, "to read the points", err); err != nil {
		return err
	}
	job, err := deal(ctx, g, all)
	if err != nil {
		return err
	}
	if *saveIn != "" {
		if err := job.resume(ctx, *saveIn); err != nil {
			return err
		}
	}
	result, err := job.cluster(ctx, signalled)
	switch {
	case errors.Is(err, errStopped):
		if status = tryAgain; g.Rank() == 0 {
			fmt.Fprintf(os.Stderr, "kmeans: stopped after pass %d\n", job.Passes)
		}
		return nil
	case err != nil || g.Rank() != 0:
		return err
	case *asJSON:
		return json.NewEncoder(os.Stdout).Encode(result)
	default:
		_, err = fmt.Printf("%d clusters after %d passes on %d ranks\ninertia %f\nsizes   %v\n",
			*k, result.Iterations, g.Size(), result.Inertia, result.Sizes)
		return err
	}
}

func input() (all *mat.Dense, err error) {
	switch {
	case flag.NArg() > 1:
		return nil, fmt.Errorf("want one file, after the flags, not %q", flag.Args())
	case *k < 1 || *points < 1 || *every < 1:
		return nil, fmt.Errorf("-k, -points and -every must be at least 1, not %d, %d and %d", *k, *points, *every)
	case flag.NArg() == 0:
		all = generate(*points, *k)
	default:
		if all, err = readFile(flag.Arg(0), *separator, *header); err != nil {
			return nil, err
		}
	}
	if rows, _ := all.Dims(); rows < *k {
		return nil, fmt.Errorf("%d clusters need at least as many rows, and there are %d", *k, rows)
	}
	return all, nil
}

// deal gives each rank its rows of rank 0's points, and the starting centres.
func deal(ctx context.Context, g *collectives.Group, all *mat.Dense) (*job, error) {
	j := &job{group: g}
	var parts [][]float64
	if g.Rank() == 0 {
		rows, width := all.Dims()
		data := all.RawMatrix().Data
		j.Centres, j.Input = mat.DenseCopyOf(all.Slice(0, *k, 0, width)), fingerprint(all, *k)
		for rank := range g.Size() {
			lo, hi, err := partition.Range(rows, rank, g.Size())
			if err != nil {
				return nil, err
			}
			parts = append(parts, data[lo*width:hi*width])
		}
	}
	if err := collectives.BroadcastValue(ctx, g, &j.model, 0); err != nil {
		return nil, err
	}
	mine, err := collectives.ScatterV(ctx, g, parts, 0)
	j.hold(mine)
	return j, err
}
