package grouptest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
)

func TestSecondJobFindsTheFilesOfTheFirst(t *testing.T) {
	dir := grouptest.TempDir(t)
	grouptest.RunTCP(t, 3, func(t *testing.T, g *collectives.Group) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(g.Rank())), nil, 0o600))
	})
	grouptest.RunTCP(t, 2, func(t *testing.T, _ *collectives.Group) {
		files, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Len(t, files, 3)
	})
}

func TestEachCallOfTempDirIsSharedAndDistinct(t *testing.T) {
	outer := grouptest.TempDir(t)
	t.Run("a=b&c", func(t *testing.T) {
		first, second := grouptest.TempDir(t), grouptest.TempDir(t)
		grouptest.RunMPI(t, 2, func(t *testing.T, g *collectives.Group) {
			for _, dir := range []string{outer, first, second} {
				require.NoError(t, os.Mkdir(filepath.Join(dir, fmt.Sprint(g.Rank())), 0o700))
			}
		})
		for _, dir := range []string{outer, first, second} {
			require.DirExists(t, filepath.Join(dir, "1"))
		}
	})
}
