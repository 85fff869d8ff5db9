package checkpoint

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
)

func TestFreshDirectoryLoadsNothing(t *testing.T) {
	inStore(t, filepath.Join(t.TempDir(), "new", "with space"), 3, func(r rank) {
		global, local := model{Step: -1}, "untouched"
		version, err := r.Load(r.ctx, &global, &local)
		require.NoError(r, err)
		assert.Zero(r, version)
		assert.Zero(r, r.Version())
		assert.Equal(r, model{Step: -1}, global)
		assert.Equal(r, "untouched", local)
	})
}

func TestLoadReplacesTheStateWhole(t *testing.T) {
	dir := saved(t, 3, 3)
	inStore(t, dir, 3, func(r rank) {
		global, local := model{Step: 9, Notes: map[string]int{"stale": 1}}, "stale"
		version, err := r.Load(r.ctx, &global, &local)
		require.NoError(r, err)
		assert.EqualValues(r, 3, version)
		assert.Equal(r, modelAt(3), global)
		assert.Equal(r, r.localAt(3), local)
		r.save(4)
		r.loads(4)
	})
}

func TestSaveWithoutLoadCarriesOnTheCount(t *testing.T) {
	inStore(t, saved(t, 2, 2), 2, func(r rank) {
		assert.EqualValues(r, 2, r.Version())
		r.save(3)
	})
}

func TestKeep(t *testing.T) {
	dir := saved(t, 2, 4)
	assert.Equal(t, []string{"tutti.lock", "v00000003-*", "v00000004-*"}, listing(t, dir))
	assert.Equal(t, []string{"global", "local-0", "local-1"}, listing(t, versionDir(t, dir, 4)))

	require.NoError(t, os.WriteFile(filepath.Join(dir, "partial-notes"), nil, 0o666))
	inStore(t, dir, 2, func(r rank) {
		r.Keep = 3
		r.save(5)
	})
	assert.Equal(t, []string{"partial-notes", "tutti.lock", "v00000003-*", "v00000004-*", "v00000005-*"}, listing(t, dir))
	inStore(t, dir, 2, func(r rank) {
		r.Keep = 0
		assert.ErrorContains(r, r.Save(r.ctx, 1, nil), "Store.Keep is 0")
		r.Keep = 1
		r.save(6)
	})
	assert.Equal(t, []string{"partial-notes", "tutti.lock", "v00000006-*"}, listing(t, dir))
}

func TestAnotherNumberOfRanks(t *testing.T) {
	dir := saved(t, 3, 2)
	for _, ranks := range []int{1, 5} {
		inStore(t, dir, ranks, func(r rank) {
			r.loadFails(fmt.Sprintf("local state was saved by 3 ranks, and this job has %d", ranks))
			var global model
			version, err := r.Load(r.ctx, &global, nil)
			require.NoError(r, err)
			assert.EqualValues(r, 2, version)
			assert.Equal(r, modelAt(2), global)
		})
	}
}

func TestLocalStateThatWasNeverSaved(t *testing.T) {
	inStore(t, t.TempDir(), 2, func(r rank) {
		require.NoError(r, r.Save(r.ctx, modelAt(1), nil))
		r.loadFails("saved without local state")
	})
}

func TestChangedTypeIsNotDamage(t *testing.T) {
	inStore(t, saved(t, 2, 2), 2, func(r rank) {
		var changed struct {
			Step    int
			Weights []float32
			Notes   map[string]int
		}
		_, err := r.Load(r.ctx, &changed, nil)
		assert.ErrorContains(r, err, "version 2")
		assert.ErrorContains(r, err, "at .Weights[]: the type differs: the data holds float64, the destination float32")
		assert.NotErrorIs(r, err, ErrDamaged)
		r.loads(2)
	})
}

func TestBadArgumentsOnOneRankFailOnAll(t *testing.T) {
	type unsaveable struct{ Done chan int }
	type unknown struct{}
	dir := saved(t, 3, 1)
	inStore(t, dir, 3, func(r rank) {
		global, local := any(new(modelAt(2))), any(new(""))
		for _, c := range []struct {
			global, local any
			message       string
		}{
			{nil, local, "the global state is nil"},
			{(*model)(nil), local, "global state: the pointer to the checkpoint.model is nil"},
			{global, &unsaveable{}, "at .Done: a chan int means nothing in another process"},
			{global, nil, "without local state"},
		} {
			global, local := onRank(r, 1, c.global, global), onRank(r, 1, c.local, local)
			_, loadErr := r.Load(r.ctx, global, local)
			for _, err := range []error{loadErr, r.Save(r.ctx, global, local)} {
				assert.ErrorContains(r, err, "rank 1")
				assert.ErrorContains(r, err, c.message)
			}
		}
		_, err := r.Load(r.ctx, model{}, nil)
		assert.ErrorContains(r, err, "need a pointer")
		assert.ErrorContains(r, r.Save(r.ctx, global, []any{onRank[any](r, 2, unknown{}, 0)}), "rank 2: cannot encode")
		r.loads(1)
	})
	assert.Equal(t, []string{"tutti.lock", "v00000001-*"}, listing(t, dir))
}

func TestGlobalStateMustBeEqual(t *testing.T) {
	inStore(t, saved(t, 3, 1), 3, func(r rank) {
		err := r.Save(r.ctx, onRank(r, 2, math.Copysign(0, -1), 0), nil)
		assert.ErrorIs(r, err, collectives.ErrMismatch)
		assert.ErrorContains(r, err, "rank 2")
		assert.ErrorContains(r, err, "belongs in the local state")
		r.loads(1)
	})
}

func TestRanksInDifferentCalls(t *testing.T) {
	inStore(t, saved(t, 2, 1), 2, func(r rank) {
		var err error
		if r.isCoordinator() {
			err = r.Save(r.ctx, modelAt(2), nil)
		} else {
			_, err = r.Load(r.ctx, new(model), nil)
		}
		assert.ErrorIs(r, err, collectives.ErrMismatch)
		r.loads(1)
	})
}

func TestClosedStore(t *testing.T) {
	inStore(t, t.TempDir(), 2, func(r rank) {
		require.NoError(r, r.Close())
		assert.ErrorContains(r, r.Save(r.ctx, 1, nil), "the store is closed")
		assert.ErrorContains(r, AllReduce(r.ctx, r.Store, []int{1}, collectives.Sum, nil), "the store is closed")
		r.loadFails("the store is closed")
	})
}

func TestCancelledSaveLeavesTheLastVersion(t *testing.T) {
	dir := saved(t, 2, 1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	at(t, stepWriting, cancel)
	inStore(t, dir, 2, func(r rank) {
		assert.Error(r, r.Save(ctx, make([]byte, 3*blockSize), nil))
		assert.EqualValues(r, 1, r.Version())
	})
	inStore(t, dir, 2, func(r rank) { r.loads(1) })
}

func TestSizesAroundABlock(t *testing.T) {
	dir := t.TempDir()
	inStore(t, dir, 2, func(r rank) {
		require.NoError(r, r.Save(r.ctx, make([]byte, blockSize/2), nil))
		overhead := len(contents(r, filepath.Join(versionDir(r, dir, 1), globalName))) - blockSize/2
		for n := blockSize - overhead - 1; n <= blockSize-overhead+1; n++ {
			want, got := noise(n), []byte(nil)
			require.NoError(r, r.Save(r.ctx, want, nil))
			_, err := r.Load(r.ctx, &got, nil)
			require.NoError(r, err)
			assert.Equal(r, want, got)
		}
	})
}

func TestLargeStateHasNoSecondCopy(t *testing.T) {
	const n, slack = 1 << 10, 6 * blockSize
	type network struct {
		Layers []*mat.Dense
		Bias   []float64
	}
	inStore(t, t.TempDir(), 1, func(r rank) {
		wide := mat.NewDense(n, 2*n, nil)
		wide.Set(n-1, n, 7)
		global := network{[]*mat.Dense{wide.Slice(0, n, 1, n+1).(*mat.Dense)}, make([]float64, n*n)}
		local := make([]float32, 2*n*n)
		assert.Less(r, allocated(func() { require.NoError(r, r.Save(r.ctx, &global, &local)) }), uint64(slack))

		var loaded network
		assert.Less(r, allocated(func() {
			_, err := r.Load(r.ctx, &loaded, new([]float32))
			require.NoError(r, err)
		}), uint64(3*8*n*n+slack))
		assert.True(r, mat.Equal(global.Layers[0], loaded.Layers[0]))
	})
}
