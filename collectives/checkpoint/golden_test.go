package checkpoint

import (
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
)

// testdata/format-1 was written by writeGolden in the first release. Neither it
// nor the values here may change: every later release must open it.
const goldenDir = "testdata/format-1"

type goldenGlobal struct {
	Epoch   int
	Flags   [2]bool
	Loss    []float64
	Weights *mat.Dense
	Tied    *mat.Dense
	Bias    mat.VecDense
	Config  map[string]any
	Started time.Time
	Count   *big.Int
	padded  []struct {
		Tag   uint8
		Value complex64
	}
}

func newGoldenGlobal() goldenGlobal {
	weights := mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6})
	g := goldenGlobal{
		Epoch: 7, Flags: [2]bool{true}, Loss: []float64{0.5, math.Inf(1)}, Weights: weights, Tied: weights,
		Bias:    *mat.NewVecDense(2, []float64{-1, 1}),
		Config:  map[string]any{"rate": 0.01, "layers": []int{784, 10}, "name": "größe", "wait": time.Minute},
		Started: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), Count: big.NewInt(-1 << 40),
	}
	g.padded = append(g.padded, struct {
		Tag   uint8
		Value complex64
	}{1, 2i})
	return g
}

func newGoldenLocal(r rank) *rand.Rand { return rand.New(rand.NewPCG(uint64(r.g.Rank()), 2)) }

var goldenOps = []collectives.Op{
	collectives.Sum, collectives.Prod, collectives.Min, collectives.Max,
	collectives.BitOr, collectives.BitAnd, collectives.BitXor,
}

func writeGolden(r rank) {
	r.lastID = 0
	require.NoError(r, r.Save(r.ctx, newGoldenGlobal(), newGoldenLocal(r)))
	for _, op := range goldenOps {
		require.NoError(r, AllReduce(r.ctx, r.Store, []int32{onRank[int32](r, 0, 6, 3)}, op, nil))
	}
}

func TestFormat1StillOpens(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(goldenDir)))
	inStore(t, dir, 2, func(r rank) {
		var global goldenGlobal
		var local *rand.Rand
		version, err := r.Load(r.ctx, &global, &local)
		require.NoError(r, err)
		assert.EqualValues(r, 1, version)
		assert.Equal(r, newGoldenGlobal(), global)
		assert.Same(r, global.Weights, global.Tied)
		assert.Equal(r, newGoldenLocal(r).Uint64(), local.Uint64())

		results := make([]int32, len(goldenOps))
		for i, op := range goldenOps {
			require.NoError(r, AllReduce(r.ctx, r.Store, results[i:i+1], op, nil))
		}
		assert.Equal(r, []int32{9, 18, 3, 6, 7, 2, 5}, results)
	})
}

func TestFormat1IsWhatSaveWrites(t *testing.T) {
	dir := t.TempDir()
	inStore(t, dir, 2, writeGolden)
	got, want := versionDir(t, dir, 1), versionDir(t, goldenDir, 1)
	require.Equal(t, listing(t, want), listing(t, got))
	for _, name := range listing(t, want) {
		assert.Equal(t, contents(t, filepath.Join(want, name)), contents(t, filepath.Join(got, name)), name)
	}
}
