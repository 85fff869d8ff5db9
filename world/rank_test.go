package world_test

import (
	"fmt"
	"math"
	"math/big"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti-hpc/tutti/world"
)

func acceptsRank[I world.Integer](t *testing.T, v I, want world.Rank) {
	t.Helper()
	got, err := world.ToRank(v)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func refusesRank[I world.Integer](t *testing.T, v I) {
	t.Helper()
	got, err := world.ToRank(v)
	require.ErrorContains(t, err, fmt.Sprint(v))
	assert.Equal(t, world.NoRank, got)
}

func TestToRank(t *testing.T) {
	type port uint16
	acceptsRank(t, 0, 0)
	acceptsRank(t, int8(127), 127)
	acceptsRank(t, port(65535), 65535)
	acceptsRank(t, int64(math.MaxUint32-1), world.NoRank-1)
	refusesRank(t, -1)
	refusesRank(t, int64(math.MinInt64))
	refusesRank(t, world.NoRank)
	refusesRank(t, uint64(1<<32+5))
}

func TestShiftIsModularAddition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Uint32Min(1).Draw(t, "size")
		rank := rapid.Uint32Max(size-1).Draw(t, "rank")
		delta := rapid.Int().Draw(t, "delta")
		want := big.NewInt(int64(delta))
		want.Mod(want.Add(want, big.NewInt(int64(rank))), big.NewInt(int64(size)))
		require.Equal(t, world.Rank(want.Uint64()), world.Rank(rank).Shift(delta, world.Rank(size)))
	})
}

func TestShiftOffTheRing(t *testing.T) {
	assert.Equal(t, world.NoRank, world.Rank(3).Shift(1, 3))
	assert.Equal(t, world.NoRank, world.Rank(0).Shift(1, 0))
	assert.Equal(t, world.NoRank, world.NoRank.Shift(1, 8))
}
