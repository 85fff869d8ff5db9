package main

import (
	"math/rand/v2"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/planner"
)

// weight stands in for a trained model. Its values are small whole numbers, so
// their sums are exact in any order.
func weight(table int, row, column int64) float32 {
	return float32((int64(table)*7919+row*31+column*17)%1009 - 504)
}

// shard is a block of one table, held by this rank.
type shard struct {
	planner.Block
	table   int
	weights []float32
	// A data-parallel table has many copies, which take the samples in turn.
	replica, replicas int
}

// hold makes the shards that the plan gives to a rank.
func hold(problem planner.Problem, plan planner.Plan, rank collectives.Rank) (shards []shard) {
	for t, table := range problem.Tables {
		layout := plan.Layouts[table.Name]
		for i, block := range layout.Shards {
			if plan.Devices[table.Name][i] != rank {
				continue
			}
			s := shard{Block: block, table: t, replicas: 1, weights: make([]float32, 0, block.Sizes[0]*block.Sizes[1])}
			if layout.Sharding == planner.DataParallel {
				s.replica, s.replicas = i, len(layout.Shards)
			}
			for row := range block.Sizes[0] {
				for column := range block.Sizes[1] {
					s.weights = append(s.weights, weight(t, block.Offsets[0]+row, block.Offsets[1]+column))
				}
			}
			shards = append(shards, s)
		}
	}
	return shards
}

// pool adds the shard's part of each sample's lookup to the output.
func (s shard) pool(output []float32, b batch) {
	for sample := s.replica; sample < b.samples; sample += s.replicas {
		sum := b.vector(output, s.table, sample)[s.Offsets[1]:]
		for _, row := range b.rows[s.table][sample] {
			if row -= s.Offsets[0]; row >= 0 && row < s.Sizes[0] {
				for column, w := range s.weights[row*s.Sizes[1]:][:s.Sizes[1]] {
					sum[column] += w
				}
			}
		}
	}
}

// batch holds the rows that the samples of all ranks look up. Its output has a
// vector for each table and sample.
type batch struct {
	samples, width int
	rows           [][][]int64 // by table, then sample
}

// newBatch draws the same batch on every rank.
func newBatch(problem planner.Problem, ranks int) batch {
	random := rand.New(rand.NewPCG(1, 2))
	b := batch{samples: int(problem.BatchSize) * ranks}
	for _, table := range problem.Tables {
		rows := make([][]int64, b.samples)
		for sample := range rows {
			for range int(table.Pooling) {
				rows[sample] = append(rows[sample], random.Int64N(table.Rows))
			}
		}
		b.rows, b.width = append(b.rows, rows), int(table.Width) // Criteo's are all one width
	}
	return b
}

func (b batch) newOutput() []float32 { return make([]float32, len(b.rows)*b.samples*b.width) }

func (b batch) vector(output []float32, table, sample int) []float32 {
	return output[(table*b.samples+sample)*b.width:][:b.width]
}

// poolSerially looks the batch up in whole tables.
func (b batch) poolSerially() []float32 {
	output := b.newOutput()
	for table, samples := range b.rows {
		for sample, rows := range samples {
			sum := b.vector(output, table, sample)
			for _, row := range rows {
				for column := range sum {
					sum[column] += weight(table, row, int64(column))
				}
			}
		}
	}
	return output
}
