package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint"
)

// A model is all that a job needs to go on, and is the same on every rank. It
// holds no labels, so that it loads on any number of ranks.
type model struct {
	Input    uint32 // a checksum of the points and of k
	Passes   int
	Centres  *mat.Dense
	Previous *mat.Dense // the centres that the last pass assigned rows to
}

// A job is one rank's part in the clustering.
type job struct {
	model
	group  *collectives.Group
	store  *checkpoint.Store // nil without -checkpoint
	rows   [][]float64
	labels []int // -1 before the first pass
}

type result struct {
	Inertia    float64 `json:"inertia"`
	Sizes      []int   `json:"sizes"`
	Iterations int     `json:"iterations"`
}

func (j *job) hold(data []float64) {
	j.rows = slices.Collect(slices.Chunk(data, j.Centres.RawMatrix().Cols))
	j.labels = slices.Repeat([]int{-1}, len(j.rows))
}

// resume loads the newest saved model, if there is one.
func (j *job) resume(ctx context.Context, dir string) (err error) {
	if j.store, err = checkpoint.Open(ctx, j.group, dir); err != nil {
		return err
	}
	input := j.Input
	if version, err := j.store.Load(ctx, &j.model, nil); version == 0 || err != nil {
		return err
	}
	if j.Input != input {
		return fmt.Errorf("%s holds a clustering of other points, or with another -k", dir)
	}
	j.assign(j.Previous)
	if j.group.Rank() == 0 {
		fmt.Fprintf(os.Stderr, "kmeans: resuming after pass %d\n", j.Passes)
	}
	return nil
}

var errStopped = errors.New("stopped by a signal")

// cluster makes passes until no row changes cluster, or a rank is signalled.
func (j *job) cluster(ctx, signalled context.Context) (result, error) {
	k, width := j.Centres.Dims()
	for {
		moved, inertia := j.assign(j.Centres)
		// One reduction carries each cluster's sum and size, and the two totals.
		totals := make([]float64, k*(width+1), k*(width+1)+2)
		sums := mat.NewDense(k, width+1, totals)
		for i, row := range j.rows {
			sum := sums.RawRowView(j.labels[i])
			floats.Add(sum[:width], row)
			sum[width]++
		}
		totals = append(totals, float64(moved), inertia)
		if err := collectives.AllReduce(ctx, j.group, totals, collectives.Sum); err != nil {
			return result{}, err
		}
		j.Passes++

		r := result{Inertia: totals[len(totals)-1], Iterations: j.Passes}
		if math.IsInf(r.Inertia, 0) || math.IsNaN(r.Inertia) {
			return result{}, errors.New("the numbers are too large to square: scale them down")
		}
		j.Previous = mat.DenseCopyOf(j.Centres)
		for c := range k {
			size := sums.At(c, width)
			r.Sizes = append(r.Sizes, int(size))
			for d := 0; d < width && size > 0; d++ { // an empty cluster stays where it is
				j.Centres.Set(c, d, sums.At(c, d)/size)
			}
		}
		if totals[len(totals)-2] == 0 {
			return r, nil
		}
		stop, err := j.group.ShouldStop(signalled)
		if err == nil && j.store != nil && (stop || j.Passes%*every == 0) {
			err = j.store.Save(ctx, &j.model, nil)
		}
		if err != nil || stop {
			return result{}, cmp.Or(err, errStopped)
		}
	}
}

// assign labels each row with its nearest centre, the lowest of equals.
func (j *job) assign(centres *mat.Dense) (moved int, inertia float64) {
	k, width := centres.Dims()
	offset, distances := make([]float64, width), make([]float64, k)
	for i, row := range j.rows {
		for c := range k {
			floats.SubTo(offset, row, centres.RawRowView(c))
			distances[c] = floats.Dot(offset, offset)
		}
		nearest := floats.MinIdx(distances)
		if nearest != j.labels[i] {
			j.labels[i] = nearest
			moved++
		}
		inertia += distances[nearest]
	}
	return moved, inertia
}
