package grid_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grid"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// numPy runs a script in dir. Debian's Python is the one with Debian's NumPy.
func numPy(t *testing.T, dir, script string) {
	t.Helper()
	const python = "/usr/bin/python3"
	if exec.CommandContext(t.Context(), python, "-c", "import numpy").Run() != nil {
		t.Skip("NumPy is not installed")
	}
	cmd := exec.CommandContext(t.Context(), python, "-c", "import numpy as np\n"+script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func contents(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// The first shape takes two rounds on few ranks.
func TestFileIsTheSameOnAnyRanksAndReadsOnAnyOthers(t *testing.T) {
	dir, shapes := grouptest.TempDir(t), [][]int{{101, 103, 107}, {50_001}, {3, 1, 2, 5}, {4, 0}}
	for _, size := range []int{1, 2, 6} {
		body := func(t *testing.T, g *collectives.Group) {
			for i, shape := range shapes {
				ranks, halo := newGrid(t, g, make([]int, len(shape)), nil), max(2-i, 0)
				u, v := numbered[float64](t, ranks, shape, halo), blank[float64](t, ranks, shape, halo)
				first, path := filepath.Join(dir, fmt.Sprint(i, "-1.npy")), filepath.Join(dir, fmt.Sprint(i, "-", size, ".npy"))
				require.NoError(t, u.WriteNPY(t.Context(), path))
				require.True(t, bytes.Equal(contents(t, first), contents(t, path)), "%v", shape)
				require.NoError(t, v.ReadNPY(t.Context(), first))
				require.True(t, slices.Equal(u.Data, v.Data), "%v", shape)
			}
		}
		if size < 6 {
			grouptest.Run(t, size, body)
		} else {
			onEachTransport(t, size, body)
		}
	}
	numPy(t, dir, `
for i, shape in enumerate([(101, 103, 107), (50001,), (3, 1, 2, 5), (4, 0)]):
    a = np.load(f"{i}-6.npy", mmap_mode="r" if i < 3 else None)
    assert a.dtype == np.float64 and a.shape == shape and (a.ravel() == np.arange(a.size)).all()`)
}

// copyThrough reads NumPy's file of a dtype, and writes it again.
func copyThrough[T comparable](t *testing.T, ranks *grid.Grid, dir, dtype string, second T) {
	path := filepath.Join(dir, dtype+".npy")
	shape, err := grid.NPYShape(path)
	require.NoError(t, err)
	a, err := grid.NewArray[T](t.Context(), ranks, shape, 1)
	require.NoError(t, err)
	require.NoError(t, a.ReadNPY(t.Context(), path))
	if slices.Equal(a.Start(), []int{0, 0}) {
		require.Equal(t, second, a.Data[a.Index(0, 1)])
	}
	require.NoError(t, a.WriteNPY(t.Context(), path+".copy"))
}

func TestEveryDTypeGoesBothWaysWithNumPy(t *testing.T) {
	const each = `
for version, dtype in enumerate("bool int8 uint8 int16 uint32 int64 float32 float64 complex64 complex128".split()):
    a = np.arange(35).reshape(5, 7).astype(dtype)
    `
	dir := t.TempDir()
	numPy(t, dir, each+`np.lib.format.write_array(open(dtype + ".npy", "wb"), a, (1 + version % 3, 0))`)
	grouptest.Run(t, 4, func(t *testing.T, g *collectives.Group) {
		type celsius float32
		ranks := newGrid(t, g, []int{0, 0}, nil)
		copyThrough(t, ranks, dir, "bool", true)
		copyThrough(t, ranks, dir, "int8", int8(1))
		copyThrough(t, ranks, dir, "uint8", byte(1))
		copyThrough(t, ranks, dir, "int16", int16(1))
		copyThrough(t, ranks, dir, "uint32", uint32(1))
		copyThrough(t, ranks, dir, "int64", 1)
		copyThrough(t, ranks, dir, "float32", celsius(1))
		copyThrough(t, ranks, dir, "float64", 1.0)
		copyThrough(t, ranks, dir, "complex64", complex64(1))
		copyThrough(t, ranks, dir, "complex128", 1+0i)
	})
	numPy(t, dir, each+`b = np.load(dtype + ".npy.copy"); assert b.dtype == a.dtype and (a == b).all()`)
}

func TestFileThatDoesNotFitSaysWhy(t *testing.T) {
	dir := t.TempDir()
	numPy(t, dir, `
a = np.zeros((4, 6))
for name, b in dict(single=a.astype("f4"), swapped=a.astype(">f8"), fortran=np.asfortranarray(a), turned=a.T.copy(), good=a,
                    records=np.zeros((4, 6), [("x", "f8")]), objects=a.astype(object)).items():
    np.save(name, b)
np.savez(open("zip.npy", "wb"), a)
np.savetxt("text.npy", a)
good = open("good.npy", "rb").read()
for name, data in dict(short=good[:-1], header=good[:40], empty=b"", damaged=good.replace(b"shape", b"shope"), future=good[:6] + b"\4" + good[7:]).items():
    open(name + ".npy", "wb").write(data)`)
	grouptest.Run(t, 3, func(t *testing.T, g *collectives.Group) {
		a := numbered[float64](t, newGrid(t, g, []int{0, 0}, nil), []int{4, 6}, 1)
		before := slices.Clone(a.Data)
		for _, c := range [][2]string{
			{"single", "its dtype is <f4, but an array of float64 needs <f8"}, {"swapped", "its dtype is >f8"},
			{"records", "its dtype is [('x', '<f8')]"}, {"objects", "its dtype is |O"}, {"fortran", "Fortran order"},
			{"turned", "its shape is [6 4], but the array's is [4 6]"}, {"zip", ".npz"}, {"text", "not a .npy file"},
			{"short", "too short: it has 319 bytes, and its header promises 320"}, {"header", "too short"}, {"empty", "too short"},
			{"damaged", "header is damaged"}, {"future", "version 4"}, {"missing", "no such file"},
		} {
			err := a.ReadNPY(t.Context(), filepath.Join(dir, c[0]+".npy"))
			require.ErrorContains(t, err, c[1])
			require.ErrorContains(t, err, c[0]+".npy")
			require.Equal(t, before, a.Data)
		}
		require.ErrorIs(t, a.ReadNPY(t.Context(), filepath.Join(dir, []string{"good.npy", "short.npy"}[g.Rank()/2])), collectives.ErrMismatch)
	})
}

func TestFailedWriteLeavesTheOldFile(t *testing.T) {
	dir := grouptest.TempDir(t)
	path, link := filepath.Join(dir, "field.npy"), filepath.Join(dir, "link.npy")
	if !testjob.IsRank() {
		require.NoError(t, os.WriteFile(path, []byte("old"), 0o640))
		require.NoError(t, os.Symlink(path, link))
	}
	grouptest.RunTCP(t, 3, func(t *testing.T, g *collectives.Group) {
		ctx, ranks := t.Context(), newGrid(t, g, []int{0}, nil)
		a := numbered[float64](t, ranks, []int{100_000}, 0)
		require.ErrorContains(t, a.WriteNPY(ctx, filepath.Join(dir, "missing", "a.npy")), "no such file")
		require.ErrorContains(t, a.WriteNPY(ctx, dir), "not a regular file")
		require.ErrorIs(t, a.WriteNPY(ctx, fmt.Sprint(path, g.Rank())), collectives.ErrMismatch)
		pairs, err := grid.NewArray[[2]float64](ctx, ranks, []int{3}, 0)
		require.NoError(t, err)
		require.ErrorContains(t, pairs.WriteNPY(ctx, path), "holds numbers or bools, not [2]float64")

		var limit syscall.Rlimit
		require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
		if g.Rank() == 2 {
			require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 700_000, Max: limit.Max}))
		}
		require.Regexp(t, "rank 2 called .* file too large", a.WriteNPY(ctx, path))
		require.NoError(t, g.Barrier(ctx))
		require.Equal(t, "old", string(contents(t, path)))
		files, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Len(t, files, 2, "nothing is left over")
		require.NoError(t, g.Barrier(ctx))

		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
		require.NoError(t, a.WriteNPY(ctx, link))
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Equal(t, []any{int64(800_128), os.FileMode(0o640)}, []any{info.Size(), info.Mode()})
	})
}

func TestNoTwoRanksWriteWithinAPageAndNoneHoldsMuch(t *testing.T) {
	const header, page, cells = 128, 64 << 10, 4_000_003
	grouptest.Run(t, 3, func(t *testing.T, g *collectives.Group) {
		a := blank[float64](t, newGrid(t, g, []int{0}, nil), []int{cells}, 0)
		all, err := collectives.AllGatherV(t.Context(), g, grid.Chunks(a, header))
		require.NoError(t, err)
		end := header
		for _, chunk := range slices.Concat(all...) {
			require.Equal(t, end, chunk[0])
			require.True(t, end == header || end%page == 0, "a chunk starts at %d", end)
			require.LessOrEqual(t, chunk[1]-end, 4<<20)
			end = chunk[1]
		}
		require.Equal(t, header+8*cells, end)
	})
}
