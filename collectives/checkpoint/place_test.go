package checkpoint

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

func tree(t *testing.T, root string) (paths []string) {
	require.NoError(t, filepath.WalkDir(root, func(path string, _ os.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths
}

func TestWrongPathsNeverStartAfresh(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	t.Chdir(root)
	t.Setenv("HOME", root)
	dir := root + "/runs/a/saved"
	require.NoError(t, os.CopyFS(dir, os.DirFS(saved(t, 2, 2))))
	own := versionDir(t, dir, 2)
	for _, copied := range []string{"kept/best", "left/damaged-" + filepath.Base(own), dir + "/partial-0123456789abcdef"} {
		require.NoError(t, os.CopyFS(copied, os.DirFS(own)))
	}
	overwrite(t, "left/"+lockName, nil)
	for link, target := range map[string]string{"latest": own, "dangling": "/not/mounted", "loop": "loop", "made": dir} {
		require.NoError(t, os.Symlink(target, link))
	}
	require.NoError(t, os.Mkdir("made\r", 0o777)) // by the script that has the stray character
	before := tree(t, root)

	ownDirectory := "is one version's own directory: open " + dir + " to resume"
	for path, message := range map[string]string{
		own:                                   ownDirectory,
		own + "/":                             ownDirectory,
		own + "/new/deeper":                   ownDirectory,
		"latest":                              ownDirectory,
		dir + "/partial-0123456789abcdef":     ownDirectory,
		"kept/best":                           "is one version's own directory: use OpenReadOnly",
		"kept":                                `its only version is under another name, "best"`,
		"left":                                `its only version is under another name, "damaged-v`,
		"runs/a":                              "it holds no versions, but " + dir + " does",
		"runs":                                "it holds no versions, but " + dir + " does",
		dir + "/v00000002":                    "there is no version of that name in " + dir,
		dir + "/v00000009-0123456789abcdef":   "there is no version of that name in " + dir,
		own + "/global":                       own + "/global is a file: not a directory; the checkpoints are in " + dir,
		dir + "/tutti.lock/x":                 dir + "/tutti.lock is a file: not a directory; the checkpoints are in " + dir,
		dir + "\r":                            `holds no versions, but "` + dir + `" holds checkpoints`,
		own + "\r":                            "holds checkpoints",
		"'" + own + "'":                       "holds checkpoints",
		"made\r":                              "holds checkpoints",
		dir + "/v*":                           "there is no version of that name in " + dir,
		dir + "/v00000002-*":                  "there is no version of that name in " + dir,
		dir + "/v00000009-0123456789abcdef\n": "there is no version of that name in " + dir,
		dir + "/v00000009-0123456789abcdef/global":  "there is no version of that name in " + dir,
		dir + "/damaged-v00000009-0123456789abcdef": "there is no version of that name in " + dir,
		dir + "/ ":       "holds checkpoints",
		" " + dir:        "holds checkpoints",
		`"` + dir + `"`:  "holds checkpoints",
		"'runs/a/saved'": "holds checkpoints",
		"~/runs/a/saved": "holds checkpoints",
		"file://" + dir:  "holds checkpoints",
		"dangling":       root + "/dangling is a symbolic link to /not/mounted: no such file",
		"dangling/saved": root + "/dangling is a symbolic link to /not/mounted: no such file",
		"loop/saved":     root + "/loop is a symbolic link to loop: too many levels",
	} {
		openFails(t, func(collectives.Rank) string { return path }, func(t *testing.T, err error) { assert.ErrorContains(t, err, message, path) })
	}
	assert.Equal(t, before, tree(t, root))

	for path, message := range map[string]string{"runs": dir + " does", dir + "/partial-0123456789abcdef": "being written or deleted"} {
		inGroup(t, 1, func(ctx context.Context, t *testing.T, g *collectives.Group) {
			_, err := OpenReadOnly(ctx, g, path)
			assert.ErrorContains(t, err, message)
		})
	}

	inStore(t, "latest/..", 2, func(r rank) { r.loads(2) })
	overwrite(t, "runs/"+lockName, nil)
	for _, fresh := range []string{"runs", "runs/a/beside", dir + "/within"} {
		inStore(t, fresh, 1, func(r rank) { r.save(1) })
	}
}

func TestAStoreMayBeNamedLikeAVersion(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "v20240131-0123456789abcdef") // a date and a hash
	inStore(t, dir, 1, func(r rank) { assert.Zero(r, r.Version()) })
	inStore(t, dir, 1, func(r rank) { r.save(1) })
	require.NoError(t, os.Remove(filepath.Join(dir, lockName)))
	inReadOnly(t, dir, 1, func(r rank) { r.loads(1) })
	inStore(t, dir, 1, func(r rank) { r.loads(1) })
}

// withOwnMounts starts one process that may mount file systems for itself alone.
type withOwnMounts struct{ testjob.Direct }

func (l withOwnMounts) Launch(ctx context.Context, p testjob.Program) (testjob.Result, error) {
	if exec.CommandContext(ctx, "unshare", "-rm", "mount", "-t", "tmpfs", "tmpfs", os.TempDir()).Run() != nil {
		return testjob.Result{}, testjob.ErrUnavailable
	}
	p.Path, p.Args = "unshare", append([]string{"-rm", p.Path}, p.Args...)
	return l.Direct.Launch(ctx, p)
}

func TestFullAndReadOnlyDisks(t *testing.T) {
	testjob.InRanks(t, withOwnMounts{}, func(t *testing.T) {
		dir := t.TempDir()
		run := func(command ...string) {
			output, err := exec.CommandContext(t.Context(), command[0], append(command[1:], dir)...).CombinedOutput()
			require.NoError(t, err, "%s", output)
		}
		run("mount", "-t", "tmpfs", "-o", "size=1m,nr_inodes=50", "tmpfs")
		defer run("umount")
		ctx := t.Context()
		g, err := collectives.Open(ctx)
		require.NoError(t, err)
		defer func() { assert.NoError(t, g.Close()) }()
		withStore(ctx, t, g, dir, func(r rank) { r.save(1) })

		partial := filepath.Join(dir, "partial-0123456789abcdef")
		for _, size := range []int{2 << 20, 0} { // out of blocks, and out of inodes
			require.NoError(t, os.Remove(filepath.Join(dir, lockName)))
			err := os.Mkdir(partial, 0o777)
			for rank := collectives.Rank(0); err == nil; rank++ {
				err = os.WriteFile(filepath.Join(partial, localName(rank)), make([]byte, size), 0o666)
			}
			require.ErrorIs(t, err, syscall.ENOSPC)
			withStore(ctx, t, g, dir, func(r rank) { r.loads(1) })
		}

		run("mount", "-o", "remount,bind,ro")
		_, err = Open(ctx, g, dir)
		assert.ErrorContains(t, err, "read-only file system; OpenReadOnly loads without writing")
		s, err := OpenReadOnly(ctx, g, dir)
		require.NoError(t, err)
		rank{t, s, ctx}.loads(1)
	})
}
