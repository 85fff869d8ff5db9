package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
	"github.com/tutti-hpc/tutti/planner"
)

func checkLookup(t *testing.T, g *collectives.Group, problem planner.Problem) {
	t.Helper()
	var out strings.Builder
	require.NoError(t, run(t.Context(), g, &out, problem))
	if g.Rank() == 0 {
		assert.Contains(t, out.String(), "in 26 tables equals the serial result")
	}
}

func TestUnderMPI(t *testing.T) {
	grouptest.RunMPI(t, 3, func(t *testing.T, g *collectives.Group) {
		problem, err := criteo(3, 1)
		require.NoError(t, err)
		checkLookup(t, g, problem)
	})
}

func TestEverySharding(t *testing.T) {
	shardings := []planner.Sharding{
		planner.TableWise, planner.RowWise, planner.ColumnWise, planner.TableRowWise, planner.TableColumnWise, planner.DataParallel,
	}
	grouptest.Run(t, 4, func(t *testing.T, g *collectives.Group) {
		problem, err := criteo(4, 2)
		require.NoError(t, err)
		for i := range problem.Tables {
			problem.Tables[i].Rows = min(problem.Tables[i].Rows, 101)
			problem.Tables[i].Shardings = shardings[i%len(shardings):][:1]
		}
		checkLookup(t, g, problem)
	})
}

func TestUnevenHostsAreRefused(t *testing.T) {
	_, err := criteo(3, 2)
	assert.EqualError(t, err, "3 ranks cannot be spread evenly over 2 hosts")
}
