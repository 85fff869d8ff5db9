package checkpoint

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
)

const computed, replayed = true, false

// reduces makes a call whose result depends on n, and checks whether it prepared.
func (r rank) reduces(n float64, wantPrepared bool) {
	r.Helper()
	buf, prepared := []float64{0, 1}, false
	require.NoError(r, AllReduce(r.ctx, r.Store, buf, collectives.Sum, func(buf []float64) error {
		buf[0] += n
		prepared = true
		return nil
	}))
	size := float64(r.g.Size())
	assert.Equal(r, []float64{n * size, size}, buf)
	assert.Equal(r, wantPrepared, prepared, "whether prepare was called")
}

// recorded returns a directory with one version and two results after it.
func recorded(t *testing.T) string {
	dir := t.TempDir()
	inStore(t, dir, 2, func(r rank) {
		r.reduces(9, computed)
		r.save(1)
		r.reduces(1, computed)
		r.reduces(2, computed)
	})
	return dir
}

func TestResultsSinceTheLastSaveAreReplayed(t *testing.T) {
	dir := recorded(t)
	for _, third := range []bool{computed, replayed} {
		inStore(t, dir, 2, func(r rank) {
			r.loads(1)
			r.reduces(1, replayed)
			r.reduces(2, replayed)
			r.reduces(3, third)
		})
	}
	inStore(t, dir, 2, func(r rank) {
		r.loads(1)
		r.reduces(1, replayed)
		r.save(2)
		r.reduces(4, computed)
	})
}

func TestResultsBeforeTheFirstSaveAreReplayed(t *testing.T) {
	dir := t.TempDir()
	for _, outcome := range []bool{computed, replayed} {
		inStore(t, dir, 3, func(r rank) {
			r.reduces(1, outcome)
			_, err := r.Load(r.ctx, new(model), nil)
			require.NoError(r, err)
			require.NoError(r, AllReduce(r.ctx, r.Store, []int8{}, collectives.Min, nil))
			r.reduces(2, outcome)
		})
	}
	inStore(t, dir, 3, func(r rank) { r.save(1) })
	assert.Equal(t, []string{"tutti.lock", "v00000001-*"}, listing(t, dir))
}

func TestCallsBeforeLoadTakeNoRecord(t *testing.T) {
	inStore(t, recorded(t), 2, func(r rank) {
		r.reduces(9, computed)
		r.loads(1)
		r.reduces(1, replayed)
	})
}

func TestAnotherNumberOfRanksComputesAnew(t *testing.T) {
	inStore(t, recorded(t), 3, func(r rank) {
		_, err := r.Load(r.ctx, new(model), nil)
		require.NoError(r, err)
		r.reduces(1, computed)
	})
}

func TestOlderVersionBringsItsOwnResults(t *testing.T) {
	warnings(t)
	dir := t.TempDir()
	inStore(t, dir, 2, func(r rank) {
		r.save(1)
		r.reduces(1, computed)
		r.save(2)
		r.reduces(2, computed)
		r.onceForAll(func() { overwrite(r, filepath.Join(versionDir(r, dir, 2), "global"), nil) })
		r.loads(1)
		r.reduces(1, replayed)
		r.save(2)
		r.reduces(3, computed)
	})
}

func TestReplayedCallMustMatchItsRecord(t *testing.T) {
	inStore(t, recorded(t), 2, func(r rank) {
		r.loads(1)
		buf := []float64{7, 7, 7}
		for call, err := range map[string]error{
			"Sum of 3 float64": AllReduce(r.ctx, r.Store, buf, collectives.Sum, nil),
			"Max of 2 float64": AllReduce(r.ctx, r.Store, buf[:2], collectives.Max, nil),
			"Sum of 2 int64":   AllReduce(r.ctx, r.Store, make([]int64, 2), collectives.Sum, nil),
		} {
			assert.ErrorIs(r, err, collectives.ErrMismatch)
			assert.ErrorContains(r, err, "this call is "+call+", but the one recorded in its place after version 1 was Sum of 2 float64")
		}
		assert.ErrorIs(r, AllReduce(r.ctx, r.Store, buf[:onRank(r, 0, 2, 3)], collectives.Sum, nil), collectives.ErrMismatch)
		assert.Equal(r, []float64{7, 7, 7}, buf)
		r.reduces(1, replayed)
	})
}

func TestFailedCallsAreNotRecorded(t *testing.T) {
	cause := errors.New("no data")
	inStore(t, saved(t, 3, 1), 3, func(r rank) {
		r.loads(1)
		err := AllReduce(r.ctx, r.Store, []int{1}, collectives.Sum, func([]int) error { return onRank(r, 2, cause, nil) })
		assert.ErrorContains(r, err, "rank 2: prepare: no data")
		assert.Equal(r, r.g.Rank() == 2, errors.Is(err, cause))
		assert.Error(r, AllReduce(r.ctx, r.Store, []float32{1}, collectives.BitOr, nil))
		r.reduces(1, computed)
		r.loads(1)
		r.reduces(1, replayed)
	})
}

func TestDamagedResultsAreComputedAgain(t *testing.T) {
	log := warnings(t)
	dir := recorded(t)
	path := filepath.Join(versionDir(t, dir, 1), "results-2")
	whole := contents(t, path)
	second := (len(whole) + preambleSize) / 2
	inStore(t, dir, 2, func(r rank) {
		for i := range whole {
			for _, data := range [][]byte{flipped(whole, i), whole[:i]} {
				r.onceForAll(func() { overwrite(r, path, data) })
				r.loads(1)
				r.reduces(1, i < second)
				r.reduces(2, computed)
				assert.Equal(r, whole, contents(r, path))
			}
		}
	})
	assert.Contains(t, log.String(), "fails its checksum")
}

func TestResultsOfANewerFormatAreRefused(t *testing.T) {
	dir := recorded(t)
	overwrite(t, filepath.Join(versionDir(t, dir, 1), "results-2"), append(preamble(3), noise(50)...))
	inStore(t, dir, 2, func(r rank) {
		r.loads(1)
		assert.ErrorContains(r, AllReduce(r.ctx, r.Store, []int{1}, collectives.Sum, nil), "it has format 3")
	})
}
