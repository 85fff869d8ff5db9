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

func TestFormat1IsWhatSaveWrites(t *testing.T) { writesGolden(t, writeGolden, goldenDir) }

// testdata/format-2 was written by writeGolden2, and may not change either.
const golden2Dir = "testdata/format-2"

var golden2Shape = []int{3, 50, 70} // several tiles for each rank, some of them short

type goldenCell struct {
	Speed [2]float32
	Kind  int32
}

func goldenCells() Box[goldenCell] {
	return Box[goldenCell]{Array: "zellen/größe", Shape: []int{2}, Offset: []int{0}, Extent: []int{2}, Data: []goldenCell{{[2]float32{1, 2}, 3}, {Kind: -1}}}
}

func writeGolden2(r rank) {
	r.lastID = 0
	shards := []Shard{numbered(blockOf[int32]("field", golden2Shape, []int{1, 1, 2}, r.g.Rank()), 1)}
	if r.g.Rank() == 1 {
		shards = append(shards, goldenCells())
	}
	require.NoError(r, r.SaveSharded(r.ctx, modelAt(1), r.localAt(1), shards...))
}

func TestFormat2StillOpens(t *testing.T) {
	inReadOnly(t, golden2Dir, 3, func(r rank) {
		global, local, cells := model{}, "", goldenCells()
		clear(cells.Data)
		field := blockOf[int32]("field", golden2Shape, []int{1, 3, 1}, r.g.Rank())
		_, err := r.LoadSharded(r.ctx, &global, nil, field, cells)
		require.NoError(r, err)
		require.NoError(r, r.LoadLocalOf(r.ctx, 1, &local))
		assert.Equal(r, modelAt(1), global)
		assert.Equal(r, "rank 1 at 1", local)
		assert.Equal(r, goldenCells(), cells)
		holdsNumbers(r, field, 1)
	})
}

func TestFormat2IsWhatSaveShardedWrites(t *testing.T) { writesGolden(t, writeGolden2, golden2Dir) }

func writesGolden(t *testing.T, write func(rank), golden string) {
	dir := t.TempDir()
	inStore(t, dir, 2, write)
	got, want := versionDir(t, dir, 1), versionDir(t, golden, 1)
	require.Equal(t, listing(t, want), listing(t, got))
	for _, name := range listing(t, want) {
		assert.Equal(t, contents(t, filepath.Join(want, name)), contents(t, filepath.Join(got, name)), name)
	}
}
