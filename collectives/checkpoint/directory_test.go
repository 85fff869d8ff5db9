package checkpoint

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
)

// openFails checks that Open of dir(rank) fails on all ranks.
func openFails(t *testing.T, dir func(collectives.Rank) string, check func(*testing.T, error)) {
	inGroup(t, 3, func(ctx context.Context, t *testing.T, g *collectives.Group) {
		_, err := Open(ctx, g, dir(g.Rank()))
		check(t, err)
		assert.NoError(t, g.Barrier(ctx))
	})
}

func TestBadDirectories(t *testing.T) {
	base := t.TempDir()
	file := filepath.Join(base, "file")
	overwrite(t, file, nil)
	for message, dirs := range map[string][3]string{
		"rank 2: the ranks do not share the directory": {base, base, t.TempDir()},
		"rank 1: the ranks do not share the directory": {base, filepath.Join(base, "absent"), base},
		"name is empty":   {base, "", base},
		"not a directory": {file, file, file},
	} {
		openFails(t, func(r collectives.Rank) string { return dirs[r] },
			func(t *testing.T, err error) { assert.ErrorContains(t, err, message) })
	}
	inStore(t, base, 3, func(r rank) { r.save(1) })
}

func TestRanksMaySpellTheDirectoryDifferently(t *testing.T) {
	dirs := []string{t.TempDir(), filepath.Join(t.TempDir(), "link")}
	require.NoError(t, os.Symlink(dirs[0], dirs[1]))
	inGroup(t, 2, func(ctx context.Context, t *testing.T, g *collectives.Group) {
		withStore(ctx, t, g, dirs[g.Rank()], func(r rank) {
			r.save(1)
			r.loads(1)
		})
	})
}

func TestSecondJobIsTurnedAway(t *testing.T) {
	dir := t.TempDir()
	inStore(t, dir, 1, func(r rank) {
		openFails(r.T, func(collectives.Rank) string { return dir }, func(t *testing.T, err error) {
			assert.ErrorIs(t, err, ErrInUse)
			assert.ErrorContains(t, err, fmt.Sprintf("in use by another job (process %d on ", os.Getpid()))
		})
		r.save(1)
	})
}

func TestSameGroupMayOpenAgain(t *testing.T) {
	dir := t.TempDir()
	inStore(t, dir, 2, func(first rank) {
		first.save(1)
		withStore(first.ctx, first.T, first.g, dir, func(second rank) {
			second.loads(1)
			assert.ErrorIs(second, first.Save(first.ctx, 0, nil), ErrInUse)
			second.save(2)
		})
	})
}

func TestStoreOfAClosedGroupGivesWay(t *testing.T) {
	dir := t.TempDir()
	for version := range 2 {
		inGroup(t, 2, func(ctx context.Context, t *testing.T, g *collectives.Group) {
			s, err := Open(ctx, g, dir)
			require.NoError(t, err)
			rank{t, s, ctx}.save(version + 1)
		})
	}
}

func TestWithoutLocksTheLaterJobStopsTheEarlier(t *testing.T) {
	log := warnings(t)
	t.Cleanup(func() { flock = syscall.Flock })
	for _, answer := range []error{syscall.ENOSYS, syscall.ENOLCK, nil} { // nil: a lock that holds on one host only
		flock = func(int, int) error { return answer }
		dir := t.TempDir()
		inStore(t, dir, 1, func(earlier rank) {
			earlier.save(1)
			inStore(earlier.T, dir, 1, func(later rank) {
				assert.ErrorIs(later, earlier.Save(earlier.ctx, 0, nil), ErrInUse)
				assert.ErrorIs(later, AllReduce(earlier.ctx, earlier.Store, []int{1}, collectives.Sum, nil), ErrInUse)
				later.loads(1)
				later.save(2)
			})
		})
	}
	assert.Contains(t, log.String(), "the file system has no locks")
}

func TestFailedCommitRaisesNoVersion(t *testing.T) {
	dir := saved(t, 3, 1)
	at(t, stepAgreed, func() { assert.NoError(t, os.RemoveAll(onlyMatch(t, dir, "partial-*"))) })
	inStore(t, dir, 3, func(r rank) {
		assert.ErrorContains(r, r.Save(r.ctx, modelAt(2), ""), "save version 2")
		assert.EqualValues(r, 1, r.Version())
		r.loads(1)
		r.save(2)
	})
}

// limitFiles makes this process's writes fail past size, as a full disk does.
func limitFiles(t testing.TB, size uint64) (lift func()) {
	var old syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: old.Max}))
	return func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
}

// loseRights stops this process from writing to dir.
func loseRights(t testing.TB, dir string) (regain func()) {
	if os.Geteuid() == 0 {
		require.NoError(t, syscall.Seteuid(65534))
		return func() { require.NoError(t, syscall.Seteuid(0)) }
	}
	require.NoError(t, os.Chmod(dir, 0o600))
	return func() { require.NoError(t, os.Chmod(dir, 0o700)) }
}

// A rank that is still writing can keep the files there too, but not on cue.
func TestFilesThatAFailedSaveCannotDeleteAreLeftToTheNextOpen(t *testing.T) {
	dir, log := saved(t, 1, 1), warnings(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var regain func()
	at(t, stepWriting, func() {
		regain = loseRights(t, onlyMatch(t, dir, "partial-*"))
		cancel()
	})
	inStore(t, dir, 1, func(r rank) {
		assert.ErrorIs(r, r.Save(ctx, modelAt(2), ""), context.Canceled)
		assert.Empty(r, log.String())
		r.dir.sweep()
		assert.Contains(r, log.String(), "cannot delete files")
		regain()
	})
	assert.Equal(t, []string{"partial-*", "tutti.lock", "v00000001-*"}, listing(t, dir))

	inStore(t, dir, 1, func(r rank) { r.loads(1) })
	assert.Equal(t, []string{"tutti.lock", "v00000001-*"}, listing(t, dir))
}

func TestOneProcessCannotWrite(t *testing.T) {
	grouptest.RunTCP(t, 3, func(t *testing.T, g *collectives.Group) {
		ctx, dir := t.Context(), t.TempDir()
		require.NoError(t, collectives.BroadcastValue(ctx, g, &dir, coordinator))
		withStore(ctx, t, g, dir, func(r rank) {
			hindered := func(victim collectives.Rank, hinder func() func(), call func() error) error {
				undo := func() {}
				if g.Rank() == victim {
					undo = hinder()
				}
				require.NoError(r, g.Barrier(ctx))
				err := call()
				undo()
				require.NoError(r, g.Barrier(ctx))
				return err
			}
			full := func() func() { return limitFiles(r, 1000) }
			save := func() error { return r.Save(ctx, modelAt(2), noise(2000)) }
			reduce := func() error { return AllReduce(ctx, r.Store, noise(2000), collectives.BitOr, nil) }

			r.save(1)
			assert.Regexp(r, `rank 2: write .*local-2: file too large`, hindered(2, full, save))
			assert.Regexp(r, `rank 0: write .*local-0: file too large`, hindered(0, full, save))
			assert.Regexp(r, `rank \d: .*permission denied`, hindered(1, func() func() { return loseRights(r, dir) }, save))
			assert.Regexp(r, `rank 0: write .*results-3: file too large`, hindered(0, full, reduce))
			assert.Equal(r, []string{"job-*", "tutti.lock", "v00000001-*"}, listing(r, dir))

			r.reduces(1, computed)
			r.loads(1)
			r.reduces(1, replayed)
			r.save(2)
		})
		require.NoError(t, g.Barrier(ctx))
	})
}
