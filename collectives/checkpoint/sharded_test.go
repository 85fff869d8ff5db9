package checkpoint

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/checkpoint/internal/region"
)

// padded gives b memory with gaps, and its dimensions in any order, full of -1.
func padded(random *rand.Rand, name string, shape []int, b region.Box) Box[int32] {
	box := Box[int32]{Array: name, Shape: shape, Offset: b.Offset, Extent: b.Extent}
	size := b.Volume()
	if layout := random.IntN(4); layout > 0 {
		dims := random.Perm(len(shape))
		if size = 1 + layout/3; layout == 1 {
			slices.SortFunc(dims, func(d, e int) int { return e - d })
		}
		box.Strides = make([]int, len(shape))
		for _, d := range dims {
			box.Strides[d] = size
			size *= b.Extent[d] + random.IntN(3)
		}
	}
	box.Data = slices.Repeat([]int32{-1}, size)
	return box
}

// shatter cuts b into n boxes, some of which may be empty.
func shatter(random *rand.Rand, b region.Box, n int) []region.Box {
	if n == 1 {
		return []region.Box{b}
	}
	d, low, high := random.IntN(len(b.Extent)), b.Clone(), b.Clone()
	low.Extent[d] = random.IntN(b.Extent[d] + 1)
	high.Offset[d], high.Extent[d] = b.Offset[d]+low.Extent[d], b.Extent[d]-low.Extent[d]
	return append(shatter(random, low, n/2), shatter(random, high, n-n/2)...)
}

func asShards[T any](boxes []Box[T]) (shards []Shard) {
	for _, b := range boxes {
		shards = append(shards, b)
	}
	return shards
}

// holdsNumbers checks each element of b, and that nothing else in its memory has changed.
func holdsNumbers(t testing.TB, b Box[int32], factor int32) {
	t.Helper()
	for number, element := range b.elements() {
		if *element != int32(number)*factor {
			require.Failf(t, "wrong element", "%s: element %d of %v+%v is %d", b.Array, number, b.Offset, b.Extent, *element)
		}
		*element = -1
	}
	require.False(t, slices.ContainsFunc(b.Data, func(x int32) bool { return x != -1 }), "memory outside the box has changed")
}

func TestAnyCutLoadsFromAnyOther(t *testing.T) {
	shapes := [][]int{{100_003}, {301, 257}, {33, 45, 70}, {3, 9000}, {9000, 3}, {5, 6, 7, 8, 9}, {1}, {4, 0}}
	name := func(i int) string { return fmt.Sprintf("../größe\n%d", i) }
	for seed := range uint64(12) {
		dir, savers, loaders := t.TempDir(), 1+int(seed)%4, 1+int(seed*3)%5
		inStore(t, dir, savers, func(r rank) {
			shared, own := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1+uint64(r.g.Rank())))
			var boxes []Box[int32]
			for i, shape := range shapes {
				for _, b := range shatter(shared, region.Whole(shape), 1+shared.IntN(30)) {
					if shared.IntN(savers) == int(r.g.Rank()) {
						boxes = append(boxes, numbered(padded(own, name(i), shape, b), int32(i+1)))
					}
				}
			}
			require.NoError(r, r.SaveSharded(r.ctx, modelAt(1), nil, asShards(boxes)...))
		})
		inStore(t, dir, loaders, func(r rank) {
			own := rand.New(rand.NewPCG(seed, 100+uint64(r.g.Rank())))
			var boxes []Box[int32]
			var factors []int32
			for range own.IntN(40) {
				i := own.IntN(len(shapes))
				parts := shatter(own, region.Whole(shapes[i]), 1+own.IntN(8))
				boxes, factors = append(boxes, padded(own, name(i), shapes[i], parts[own.IntN(len(parts))])), append(factors, int32(i+1))
			}
			var global model
			version, err := r.LoadSharded(r.ctx, &global, nil, asShards(boxes)...)
			require.NoError(r, err)
			assert.EqualValues(r, 1, version)
			assert.Equal(r, modelAt(1), global)
			for i, b := range boxes {
				holdsNumbers(r, b, factors[i])
			}
		})
	}
}

var fieldShape = []int{100, 200}

// rows is this rank's part of the array "field".
func (r rank) rows() Box[int32] {
	return blockOf[int32]("field", fieldShape, []int{int(r.g.Size()), 1}, r.g.Rank())
}

func (r rank) saveField(version int) {
	r.Helper()
	require.NoError(r, r.SaveSharded(r.ctx, modelAt(version), nil, numbered(r.rows(), int32(version))))
}

// loadField returns the version, having checked that all of the state is from it.
func (r rank) loadField() int {
	r.Helper()
	global, box := model{}, blockOf[int32]("field", fieldShape, []int{1, int(r.g.Size())}, r.g.Rank())
	version, err := r.LoadSharded(r.ctx, &global, nil, box)
	require.NoError(r, err)
	assert.Equal(r, modelAt(int(version)), global)
	holdsNumbers(r, box, int32(version))
	return int(version)
}

// savedField returns a directory in which 2 ranks have saved so many versions of it.
func savedField(t *testing.T, versions int) string {
	dir := t.TempDir()
	inStore(t, dir, 2, func(r rank) {
		for v := range versions {
			r.saveField(v + 1)
		}
	})
	return dir
}

func TestBoxesThatMakeNoArrayAreNotSaved(t *testing.T) {
	dir := savedField(t, 1)
	inStore(t, dir, 2, func(r rank) {
		part := func(offset, extent []int) Box[int32] {
			return Box[int32]{Array: "field", Shape: fieldShape, Offset: offset, Extent: extent, Data: make([]int32, extent[0]*extent[1])}
		}
		changed := func(change func(*Box[int32])) []Shard {
			b := r.rows()
			change(&b)
			return []Shard{&b}
		}
		for message, shards := range sorted(map[string][]Shard{
			`"field": the boxes leave a gap: no rank holds 10000 of its 20000 elements, of which the first is [50 0]`: nil,
			`"field": the boxes leave a gap: no rank holds 1 of its 20000 elements, of which the first is [99 199]`: {
				part([]int{50, 0}, []int{49, 200}), part([]int{99, 0}, []int{1, 199})},
			// As many elements as the array has.
			`"field": the box [0:50, 0:200] of rank 0 overlaps the box [49:99, 0:200] of rank 1`:     {part([]int{49, 0}, []int{50, 200})},
			`"field": the box [50:100, 0:200] of rank 1 overlaps the box [50:100, 0:200] of rank 1`:  {r.rows(), r.rows()},
			`"field": rank 0 takes it for [100 200] of int32, and rank 1 for [101 200] of int32`:     changed(func(b *Box[int32]) { b.Shape = []int{101, 200} }),
			`"field": rank 0 takes it for [100 200] of int32, and rank 1 for [100 200] of float32`:   {blockOf[float32]("field", fieldShape, []int{2, 1}, 1)},
			`"field": one box takes it for [100 200] of int32, and another for [100 200] of float32`: {r.rows(), blockOf[float32]("field", fieldShape, []int{2, 1}, 1)},
			`"field": the box [51:101, 0:200] is not within the shape [100 200]`:                     {part([]int{51, 0}, []int{50, 200})},
			`"field": the box [-1:49, 0:200] is not within`:                                          {part([]int{-1, 0}, []int{50, 200})},
			`"field": the box [50:100, 0:200] has 10000 elements, and its Data 9999`:                 changed(func(b *Box[int32]) { b.Data = b.Data[1:] }),
			`needs Data of 10049 elements, not 10000`:                                                changed(func(b *Box[int32]) { b.Strides = []int{201, 1} }),
			`"field": the Strides [199 1] of the box`:                                                changed(func(b *Box[int32]) { b.Strides = []int{199, 1} }),
			`"field": the Strides [200 -1] of the box`:                                               changed(func(b *Box[int32]) { b.Strides = []int{200, -1} }),
			`"field": a box has Offset [], Extent [50 200]`:                                          changed(func(b *Box[int32]) { b.Offset = nil }),
			`makes over 72057594037927936 bytes`:                                                     changed(func(b *Box[int32]) { b.Shape = []int{1 << 40, 1 << 40} }),
			`"": the name has 0 bytes`:                                                               changed(func(b *Box[int32]) { b.Array = "" }),
			`"names": element type string holds a pointer`:                                           {blockOf[string]("names", []int{1}, []int{1}, 0)},
			`a shard is nil`: {(*Box[int32])(nil)},
		}) {
			assert.ErrorContains(r, r.SaveSharded(r.ctx, modelAt(2), nil, onRank(r, 1, shards, []Shard{r.rows()})...), message)
		}
		assert.Equal(r, 1, r.loadField())
	})
	assert.Equal(t, []string{"tutti.lock", "v00000001-*"}, listing(t, dir))
}

func TestTooManyBoxes(t *testing.T) {
	defer func(limit int) { maxBoxes = limit }(maxBoxes)
	maxBoxes = 2
	inStore(t, savedField(t, 1), 3, func(r rank) {
		assert.ErrorContains(r, r.SaveSharded(r.ctx, 0, nil, r.rows()), "the ranks have 3 boxes in all, and the limit is 2")
	})
}

func TestAnArrayThatHasChangedLoadsNothing(t *testing.T) {
	inStore(t, savedField(t, 2), 3, func(r rank) {
		whole := []int{1, 1}
		for message, wanted := range sorted(map[string]Shard{
			`"field": it was saved as [100 200] of int32, and is wanted as [200 100] of int32`:   blockOf[int32]("field", []int{200, 100}, whole, 0),
			`"field": it was saved as [100 200] of int32, and is wanted as [100 200] of float32`: blockOf[float32]("field", fieldShape, whole, 0),
			`"feld": it was not saved: the version has ["field"]`:                                blockOf[int32]("feld", fieldShape, whole, 0),
		}) {
			global, box := modelAt(-1), r.rows()
			_, err := r.LoadSharded(r.ctx, &global, nil, onRank[Shard](r, 2, wanted, box))
			assert.ErrorContains(r, err, "version 2: rank 2: array "+message)
			assert.NotErrorIs(r, err, ErrDamaged)
			assert.Equal(r, modelAt(-1), global)
			assert.Equal(r, r.rows(), box)
		}
		r.save(3)
		_, err := r.LoadSharded(r.ctx, new(model), nil, r.rows())
		assert.ErrorContains(r, err, `"field": it was not saved: the version has no arrays`)
	})
}

func TestElementTypesGoByStructure(t *testing.T) {
	type celsius float32
	type before struct {
		T     float32
		Speed [2]int8
	}
	type renamed struct {
		T     celsius
		Speed [2]int8
	}
	one := []int{1}
	inStore(t, t.TempDir(), 1, func(r rank) {
		got := blockOf[renamed]("cells", one, one, 0)
		version, err := r.LoadSharded(r.ctx, new(int), nil, got)
		require.NoError(r, err)
		assert.Zero(r, version)

		cells := blockOf[before]("cells", one, one, 0)
		cells.Data[0] = before{1.5, [2]int8{2, 3}}
		require.NoError(r, r.SaveSharded(r.ctx, 0, nil, cells))
		_, err = r.LoadSharded(r.ctx, new(int), nil, got)
		require.NoError(r, err)
		assert.Equal(r, renamed{1.5, [2]int8{2, 3}}, got.Data[0])

		_, err = r.LoadSharded(r.ctx, new(int), nil, blockOf[struct{ Speed, T float32 }]("cells", one, one, 0))
		assert.ErrorContains(r, err, "saved as [1] of struct{T float32; Speed [2]int8}")
	})
}

func TestDamagedShardsTakeTheWholeVersionBack(t *testing.T) {
	dir, log := savedField(t, 2), warnings(t)
	for _, name := range []string{"shards-1", indexName} {
		path := filepath.Join(versionDir(t, dir, 2), name)
		whole := contents(t, path)
		spoilt := [][]byte{nil, whole[:len(whole)-1], contents(t, filepath.Join(versionDir(t, dir, 1), name))}
		if name != indexName {
			spoilt = append(spoilt, contents(t, filepath.Join(versionDir(t, dir, 2), "shards-0")))
		}
		for i := len(whole) - 1; i >= headSize; i -= 1 + len(whole)/50 {
			spoilt = append(spoilt, flipped(whole, i))
		}
		inStore(t, dir, 3, func(r rank) {
			goesBack := func(spoil func()) {
				r.onceForAll(func() { log.Reset(); spoil() })
				assert.Equal(r, 1, r.loadField())
				r.onceForAll(func() {
					assert.Regexp(r, `WARN .* loaded=1 .*version 2: .*file `+name, log.String())
					assert.ErrorIs(r, inspected(r, dir)[1].Verify(r.ctx), ErrDamaged)
				})
			}
			for _, data := range spoilt {
				goesBack(func() { overwrite(r, path, data) })
			}
			goesBack(func() { assert.NoError(r, os.Remove(path)) })
			r.onceForAll(func() { overwrite(r, path, whole) })
			assert.Equal(r, 2, r.loadField())
		})
	}
}

func TestAnOlderVersionThatDoesNotFitNamesTheDamage(t *testing.T) {
	inStore(t, saved(t, 2, 1), 2, func(r rank) {
		r.saveField(2)
		r.onceForAll(func() { overwrite(r, filepath.Join(versionDir(r, string(r.dir), 2), shardsName(1)), nil) })
		_, err := r.LoadSharded(r.ctx, new(model), nil, r.rows())
		assert.ErrorContains(r, err, `"field": it was not saved`)
		assert.ErrorContains(r, err, `version 2: rank 1: array "field": file shards-1: damaged`)
		assert.NotErrorIs(r, err, ErrDamaged)
	})
}

func TestMoreFilesThanMayBeOpen(t *testing.T) {
	const ranks = maxOpenFiles + 3
	dir := t.TempDir()
	watchSyncs(t, func(string) error { return nil })
	inStore(t, dir, ranks, func(r rank) {
		require.NoError(r, r.SaveSharded(r.ctx, 0, nil, numbered(blockOf[int32]("a", []int{ranks}, []int{ranks}, r.g.Rank()), 1)))
	})
	inStore(t, dir, 1, func(r rank) {
		whole := blockOf[int32]("a", []int{ranks}, []int{1}, 0)
		_, err := r.LoadSharded(r.ctx, new(int), nil, whole)
		require.NoError(r, err)
		holdsNumbers(r, whole, 1)
	})
}

func TestLocalStateOnAnotherNumberOfRanks(t *testing.T) {
	dir := saved(t, 3, 2)
	inStore(t, dir, 2, func(r rank) {
		local := "untouched"
		assert.Zero(r, r.SavedRanks())
		assert.ErrorContains(r, r.LoadLocalOf(r.ctx, 0, &local), "no version has been loaded")
		r.loadFails("SavedRanks and LoadLocalOf")
		_, err := r.Load(r.ctx, new(model), nil)
		require.NoError(r, err)
		require.NoError(r, r.Save(r.ctx, modelAt(3), nil))

		require.EqualValues(r, 3, r.SavedRanks())
		for old := r.g.Rank(); old < r.SavedRanks(); old += r.g.Size() {
			var got string
			require.NoError(r, r.LoadLocalOf(r.ctx, old, &got))
			assert.Equal(r, fmt.Sprintf("rank %d at 2", old), got)
		}
		cancelled, cancel := context.WithCancel(r.ctx)
		cancel()
		assert.ErrorIs(r, r.LoadLocalOf(cancelled, 0, &local), context.Canceled)
		assert.ErrorContains(r, r.LoadLocalOf(r.ctx, 3, &local), "version 2 has the local state of 3 ranks")
		assert.ErrorContains(r, r.LoadLocalOf(r.ctx, 0, new(int)), "the data holds string, the destination int")
		assert.ErrorContains(r, r.LoadLocalOf(r.ctx, 0, nil), "need a pointer")
		r.onceForAll(func() { overwrite(r, filepath.Join(versionDir(r, dir, 2), localName(1)), nil) })
		assert.ErrorIs(r, r.LoadLocalOf(r.ctx, 1, &local), ErrDamaged)

		require.NoError(r, r.Save(r.ctx, modelAt(4), nil))
		err = r.LoadLocalOf(r.ctx, 0, &local)
		assert.ErrorContains(r, err, "version 2: it has been deleted")
		assert.NotErrorIs(r, err, ErrDamaged)
		assert.Equal(r, "untouched", local)
	})
}

func TestSaveOnOneRankAndSaveShardedOnAnother(t *testing.T) {
	inStore(t, t.TempDir(), 2, func(r rank) {
		save := func() error { return r.Save(r.ctx, 0, nil) }
		assert.ErrorIs(r, onRank(r, 0, save, func() error { return r.SaveSharded(r.ctx, 0, nil) })(), collectives.ErrMismatch)
	})
}
