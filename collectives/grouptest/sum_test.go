package grouptest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
)

func TestSum(t *testing.T) {
	body := func(t *testing.T, g *collectives.Group) {
		sum := []int{int(g.Rank())}
		require.NoError(t, collectives.AllReduce(t.Context(), g, sum, collectives.Sum))
		require.Equal(t, 0+1+2, sum[0])
	}
	grouptest.Run(t, 3, body)
	grouptest.RunMPI(t, 3, body)
	grouptest.RunTCP(t, 3, body)
}
