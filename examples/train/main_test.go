package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// final returns the optimizer's whole state in the newest version.
func final(t *testing.T, dir string) (opt *adam) {
	grouptest.Run(t, 1, func(t *testing.T, g *collectives.Group) {
		store, err := checkpoint.OpenReadOnly(t.Context(), g, dir)
		require.NoError(t, err)
		var done progress
		opt = newAdam(g, nil)
		_, err = store.LoadSharded(t.Context(), &done, nil, opt.shards(0, parameters)...)
		require.NoError(t, err)
		assert.Equal(t, 5*63, done.Steps)
	})
	return opt
}

func TestResizedRunEqualsTheSerialOne(t *testing.T) {
	run := func(l testjob.Launcher, dir string, pause, status int) string {
		job := testjob.Run(t, l, testjob.Program{Path: testjob.Build(t, "."), Args: []string{"-checkpoint", dir, "-pause", fmt.Sprint(pause)}})
		require.Equal(t, status, job.Status, job.Stderr)
		return job.Stderr
	}
	serial, resized := t.TempDir(), t.TempDir()
	run(testjob.Direct{}, serial, 0, 0)
	run(testjob.Any(3), resized, 77, tryAgain)
	// The next stop is at the end of an epoch.
	assert.Contains(t, run(testjob.TCP{Ranks: 2}, resized, 189, tryAgain), "resuming after step 77 on 2 ranks")
	assert.Contains(t, run(testjob.Any(5), resized, 0, 0), "resuming after step 189 on 5 ranks")

	want, got := final(t, serial), final(t, resized)
	assert.Less(t, meanLoss(want.weights), meanLoss(initialWeights())/100)
	assert.InDeltaSlice(t, want.weights, got.weights, 1e-12)
	assert.InDeltaSlice(t, want.mean, got.mean, 1e-12)
	assert.InEpsilonSlice(t, want.square, got.square, 1e-11)
}
