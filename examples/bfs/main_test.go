package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
)

func serial(gr graph) (levels []int) {
	distance := map[int]int{0: 0}
	for queue := []int{0}; len(queue) > 0; queue = queue[1:] {
		v := queue[0]
		if distance[v] == len(levels) {
			levels = append(levels, 0)
		}
		levels[distance[v]]++
		for w := range gr.successors(v) {
			if _, seen := distance[w]; !seen {
				distance[w], queue = distance[v]+1, append(queue, w)
			}
		}
	}
	return levels
}

func TestAnyNumberOfRanksFindsTheSerialLevels(t *testing.T) {
	program, want := testjob.Build(t, "."), serial(graph{vertices: 200_000, degree: 2})
	require.Greater(t, len(want), 20)
	for _, ranks := range []int{1, 2, 8, 12} {
		job := testjob.Run(t, testjob.Any(ranks), testjob.Program{Path: program, Args: []string{"-vertices", "200000", "-degree", "2"}})
		require.Zero(t, job.Status, job.Stderr)
		require.Equal(t, fmt.Sprintln("vertices at each distance from vertex 0:", want), job.Stdout)
	}
}
