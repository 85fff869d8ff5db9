package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
)

func TestEveryRankPrintsTheSum(t *testing.T) {
	result := testjob.Run(t, testjob.Any(3), testjob.Program{Path: testjob.Build(t, ".")})
	require.Zero(t, result.Status, result.Stderr)
	for rank := range 3 {
		require.Regexp(t, fmt.Sprintf(`(?m)^\[rank %d\] hello from \S+: 1 \+ \.\.\. \+ 3 = 6$`, rank), result.Stdout)
	}
}
