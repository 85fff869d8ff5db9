package grouptest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
)

func TestStrictHoldsForSubtests(t *testing.T) {
	facingSends := func(t *testing.T, g *collectives.Group) {
		require.ErrorIs(t, collectives.Send(t.Context(), g, []int{1}, 1-g.Rank()), collectives.ErrDeadlock)
	}
	grouptest.Strict(t)
	t.Run("goroutines", func(t *testing.T) { grouptest.Run(t, 2, facingSends) })
	t.Run("processes", func(t *testing.T) { grouptest.RunTCP(t, 2, facingSends) })
}
