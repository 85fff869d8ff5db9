package checkpoint

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
)

func inReadOnly(t *testing.T, dir string, ranks int, body func(r rank)) {
	t.Helper()
	inGroup(t, ranks, func(ctx context.Context, t *testing.T, g *collectives.Group) {
		s, err := OpenReadOnly(ctx, g, dir)
		require.NoError(t, err)
		body(rank{t, s, ctx})
		assert.NoError(t, s.Close())
	})
}

func TestReadOnlyChangesNothing(t *testing.T) {
	dir := saved(t, 2, 3)
	require.NoError(t, os.Remove(filepath.Join(dir, lockName)))
	require.NoError(t, os.Mkdir(filepath.Join(dir, "partial-0123456789abcdef"), 0o777))
	inReadOnly(t, dir, 2, func(r rank) {
		assert.EqualValues(r, 3, r.Version())
		r.loads(3)
		assert.ErrorContains(r, r.Save(r.ctx, 0, nil), "the store is read-only")
		r.reduces(1, computed)
	})
	assert.Equal(t, []string{"partial-*", "v00000002-*", "v00000003-*"}, listing(t, dir))
	assert.Equal(t, []string{"global", "local-0", "local-1"}, listing(t, versionDir(t, dir, 3)))
}

func TestPin(t *testing.T) {
	dir := saved(t, 2, 3)
	inReadOnly(t, dir, 2, func(r rank) {
		r.Pin = 2
		r.loads(2)
		r.Pin = 1
		r.loadFails("there is no version 1, only [2 3]")
		r.Pin = 2 + uint64(r.g.Rank())
		r.loadFails("ranks disagree")
		r.Pin = 3
		r.onceForAll(func() { overwrite(r, filepath.Join(versionDir(r, dir, 3), "local-1"), nil) })
		r.loadFails("version 3: rank 1: file local-1: damaged")
	})
	inStore(t, dir, 2, func(r rank) {
		r.Pin = 2
		r.loadFails("Store.Pin needs OpenReadOnly")
	})
}

func TestOneVersionLoadsUnderAnyName(t *testing.T) {
	older := versionDir(t, savedField(t, 2), 1)
	copied, link := filepath.Join(t.TempDir(), "best"), filepath.Join(t.TempDir(), "latest")
	require.NoError(t, os.CopyFS(copied, os.DirFS(older)))
	require.NoError(t, os.Symlink(older, link))
	for _, dir := range []string{older, older + "/", copied, link} {
		inReadOnly(t, dir, 3, func(r rank) { assert.Equal(r, 1, r.loadField()) })
	}
}

func TestReadOnlyNeedsTheDirectoryOnAllRanks(t *testing.T) {
	dir, absent := saved(t, 2, 1), filepath.Join(t.TempDir(), "absent")
	for message, dirs := range map[string][2]string{
		"rank 0: open " + absent + ": no such file":    {absent, absent},
		"rank 1: open " + absent + ": no such file":    {dir, absent},
		"rank 1: the ranks do not share the directory": {dir, t.TempDir()},
	} {
		inGroup(t, 2, func(ctx context.Context, t *testing.T, g *collectives.Group) {
			_, err := OpenReadOnly(ctx, g, dirs[g.Rank()])
			assert.ErrorContains(t, err, message)
		})
	}
	assert.NoDirExists(t, absent)
}

// The writer deletes its only version before the reader has opened the files, and after.
func TestReadingBesideTheJobThatWrites(t *testing.T) {
	log := warnings(t)
	for reached, want := range map[step]int{stepListed: 2, stepRead: 1} {
		dir := t.TempDir()
		inStore(t, dir, 1, func(writer rank) {
			writer.Keep = 1
			writer.saveField(1)
			at(writer.T, reached, func() { writer.saveField(2) })
			inReadOnly(writer.T, dir, 1, func(r rank) {
				assert.Equal(r, want, r.loadField())
				assert.Equal(r, 2, r.loadField())
			})
		})
	}
	assert.Empty(t, log.String())
}

func TestAWriterThatAlwaysOvertakesTheReader(t *testing.T) {
	dir := t.TempDir()
	watchSyncs(t, func(string) error { return nil })
	inStore(t, dir, 1, func(writer rank) {
		writer.Keep = 1
		writer.save(1)
		onStep = func(r collectives.Rank, s step) {
			if r == coordinator && s == stepListed {
				writer.save(int(writer.Version()) + 1)
			}
		}
		defer func() { onStep = nil }()
		inReadOnly(writer.T, dir, 2, func(r rank) { r.loadFails("raise its Keep") })
	})
}
