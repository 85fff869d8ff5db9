package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/cmd/tutti/internal/bench"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

var oneRound = []string{"bench", "--runs", "1", "--rounds", "1", "--sizes", "16KiB"}

func TestBenchCoversEveryCallBesideC(t *testing.T) {
	testjob.NeedMPI(t)
	chart := filepath.Join(t.TempDir(), "chart.svg")
	result := launchTutti(t, testjob.MPI{Ranks: 2}, nil, append(oneRound, "all", "reduce:int32:max", "--json", "--svg", chart)...)
	var report struct{ Tables []bench.Table }
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &report), result.Stderr)
	require.Len(t, report.Tables, 21)
	for _, table := range report.Tables {
		assert.Positive(t, table.Rows[0].Seconds, table.Title)
		assert.Positive(t, table.Means["C"], table.Title)
	}
	assert.Contains(t, result.Stderr, "measuring")
	svg, err := os.ReadFile(chart)
	require.NoError(t, err)
	assert.Contains(t, string(svg), ">reduce:int32:max</text>")
}

func TestBenchWithoutMPI(t *testing.T) {
	result := launchTutti(t, testjob.TCP{Ranks: 3}, nil, oneRound...)
	assert.Regexp(t, `# allreduce:float64:sum\n.*tutti µs +GB/s +barrier.*\n *16 KiB +[\d.]+`, result.Stdout, result.Stderr)

	for says, args := range map[string][]string{
		`"scan" is not a call`:    {"scan"},
		`"max" is neither`:        {"broadcast:max"},
		`"12B" is not a multiple`: {"--sizes", "12B"},
		"at least 2 ranks":        {"pingpong"},
		"under an MPI launcher":   {"mpi.pingpong"},
	} {
		result := launchTutti(t, testjob.Direct{}, nil, append([]string{"bench"}, args...)...)
		assert.NotZero(t, result.Status)
		assert.Contains(t, result.Stderr, says)
	}
}
