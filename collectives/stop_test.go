package collectives_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
)

func TestShouldStop(t *testing.T) {
	body := func(t *testing.T, g *collectives.Group) {
		for signalled := range g.Size() + 1 { // last, nobody
			ctx, cancel := context.WithCancel(t.Context())
			if g.Rank() == signalled {
				cancel()
			}
			stop, err := g.ShouldStop(ctx)
			cancel()
			require.NoError(t, err)
			assert.Equal(t, signalled < g.Size(), stop)
			require.NoError(t, g.Barrier(t.Context()))
		}

		// It must not pair up with the reduction that it is made of.
		var err error
		if g.Rank() == 1 {
			err = collectives.AllReduce(t.Context(), g, []uint8{1}, collectives.Max)
		} else {
			_, err = g.ShouldStop(t.Context())
		}
		assert.ErrorIs(t, err, collectives.ErrMismatch)
		assert.ErrorContains(t, err, "ShouldStop")
	}
	grouptest.Run(t, 3, body)
	grouptest.RunTCP(t, 3, body)
	grouptest.RunMPI(t, 3, body)
}

func TestShouldStopDoesNotWaitForARankThatLeft(t *testing.T) {
	grouptest.Run(t, 2, func(t *testing.T, g *collectives.Group) {
		if g.Rank() == 1 {
			require.NoError(t, g.Close())
			return
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		stop, err := g.ShouldStop(ctx)
		assert.ErrorIs(t, err, collectives.ErrBroken)
		assert.False(t, stop)
	})
}
