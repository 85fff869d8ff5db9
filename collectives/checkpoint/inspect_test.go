package checkpoint

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/internal/npy"
)

func TestInspect(t *testing.T) {
	dir := t.TempDir()
	inStore(t, dir, 3, func(r rank) {
		r.Keep = 3
		require.NoError(r, r.Save(r.ctx, 1.5, nil))
		r.save(2)
		r.saveField(3)
	})
	versions := inspected(t, dir)
	require.Len(t, versions, 3)
	for i, want := range []Version{
		{Number: 1, Format: 1, Global: "float64"},
		{Number: 2, Format: 1, Ranks: 3, Global: versions[2].Global, Local: "string"},
		{Number: 3, Format: 2, Ranks: 3, Global: "struct{Step int; Weights []float64; Notes map[string]int}", Arrays: []Array{{"field", fieldShape, "int32", 4}}},
	} {
		got := versions[i]
		want.Path, want.Saved, want.from = versionDir(t, dir, i+1), got.Saved, got.from
		for _, name := range listing(t, want.Path) {
			want.Size += int64(len(contents(t, filepath.Join(want.Path, name))))
		}
		assert.Equal(t, want, got)
		assert.NoError(t, got.Verify(t.Context()))
	}

	overwrite(t, filepath.Join(versions[0].Path, globalName), nil)
	assert.ErrorIs(t, inspected(t, dir)[0].Err, ErrDamaged)
	local := filepath.Join(versions[1].Path, "local-2")
	overwrite(t, local, flipped(contents(t, local), headSize+1))
	assert.ErrorContains(t, versions[1].Verify(t.Context()), "file local-2: damaged")
	shards := filepath.Join(versions[2].Path, "shards-1")
	whole := contents(t, shards)
	for _, data := range [][]byte{flipped(whole, 0), flipped(whole, headSize-1), append(whole, 0)} {
		overwrite(t, shards, data)
		assert.ErrorContains(t, versions[2].Verify(t.Context()), "file shards-1: damaged")
	}
	require.NoError(t, os.RemoveAll(versions[2].Path))
	assert.ErrorIs(t, versions[2].Verify(t.Context()), os.ErrNotExist)
	assert.NotErrorIs(t, versions[2].Verify(t.Context()), ErrDamaged)
}

func TestWriteNPYInSlabsOfAnySize(t *testing.T) {
	defer func(size int) { slabSize = size }(slabSize)
	dir, shape := t.TempDir(), []int{7, 40, 90}
	inStore(t, dir, 4, func(r rank) {
		vectors := blockOf[[3]int16]("vectors", []int{4}, []int{4}, r.g.Rank())
		vectors.Data[0][1] = int16(r.g.Rank())
		require.NoError(r, r.SaveSharded(r.ctx, 0, nil, vectors, blockOf[bool]("empty", []int{0}, []int{4}, 0),
			numbered(blockOf[float64]("cube", shape, []int{1, 2, 2}, r.g.Rank()), 1)))
	})
	exported := func(name string) []byte {
		var file bytes.Buffer
		require.NoError(t, inspected(t, dir)[0].WriteNPY(t.Context(), &file, name))
		return file.Bytes()
	}
	cube := numbered(blockOf[float64]("", shape, []int{1, 1, 1}, 0), 1)
	for _, slabSize = range []int{8 * 50, 8 * 1000, 8 * 10_000, 1 << 20} {
		assert.True(t, bytes.Equal(slices.Concat(npy.Encode("<f8", shape), elem.Bytes(cube.Data)), exported("cube")), "slabs of %d", slabSize)
	}
	assert.Equal(t, slices.Concat(npy.Encode("<i2", []int{4, 3}), elem.Bytes([]int16{4: 1, 7: 2, 10: 3, 11: 0})), exported("vectors"))
	assert.Equal(t, npy.Encode("|b1", []int{0}), exported("empty"))
}
