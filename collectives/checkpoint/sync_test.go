package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
)

// watchSyncs puts watch, which is called one at a time, in the place of fsync.
func watchSyncs(t *testing.T, watch func(name string) error) {
	var mu sync.Mutex
	fsync = func(f *os.File) error {
		mu.Lock()
		defer mu.Unlock()
		return watch(anyID.ReplaceAllString(filepath.Base(f.Name()), "*"))
	}
	t.Cleanup(func() { fsync = (*os.File).Sync })
}

// A kill cannot show a missing fsync, since the page cache outlives the process.
func TestEverythingIsSyncedInOrder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	var before, after []string // the rename
	inStore(t, dir, 3, func(r rank) {
		r.onceForAll(func() {
			watchSyncs(t, func(name string) error {
				if slices.Contains(listing(t, dir), "v00000001-*") {
					after = append(after, name)
				} else {
					before = append(before, name)
				}
				return nil
			})
		})
		r.save(1)
		r.reduces(1, computed)
		r.reduces(2, computed)
	})
	require.Len(t, before, 5)
	assert.ElementsMatch(t, []string{"global", "local-0", "local-1", "local-2"}, before[:4])
	assert.Equal(t, "partial-*", before[4])
	assert.Equal(t, []string{"store", "v00000001-*", "results-3", "results-3"}, after)
}

// NFS reports a full disk no sooner than this.
func TestFailedSyncRaisesNoVersion(t *testing.T) {
	dir := saved(t, 3, 1)
	var failing string
	watchSyncs(t, func(name string) error {
		if name == failing {
			return syscall.ENOSPC
		}
		return nil
	})
	inStore(t, dir, 3, func(r rank) {
		for _, name := range []string{"local-2", "global", "partial-*", filepath.Base(dir)} {
			r.onceForAll(func() { failing = name })
			err := r.Save(r.ctx, modelAt(2), "")
			assert.ErrorContains(r, err, "no space left on device")
			if name == "local-2" {
				assert.Equal(r, r.g.Rank() == 2, errors.Is(err, syscall.ENOSPC))
			}
			r.loads(1)
			assert.Equal(r, []string{"job-*", "tutti.lock", "v00000001-*"}, listing(r, dir))
		}
		r.onceForAll(func() { failing = "results-3" })
		assert.ErrorContains(r, AllReduce(r.ctx, r.Store, []int{1}, collectives.Sum, nil), "no space left on device")
		r.onceForAll(func() { failing = "" })
		r.reduces(1, computed)
		r.loads(1)
		r.reduces(1, replayed)
	})
}
