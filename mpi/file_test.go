//go:build cgo && !nompi

package mpi_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/internal/testjob"
	"github.com/tutti-hpc/tutti/mpi"
)

const create = os.O_RDWR | os.O_CREATE | os.O_TRUNC

var fileChecks = namedChecks{
	"records": checkRecords, "interleaved": checkInterleaved, "names": checkFileNames, "mistakes": refuseOnFile,
	"own writes":       checkOwnWrites,
	"views of numbers": func(t *testing.T, c *mpi.Comm) { checkFileViews(t, c, stamps) },
	"views of structs": func(t *testing.T, c *mpi.Comm) { checkFileViews(t, c, particles) },
}

func TestFiles(t *testing.T) { onSeveralLayouts(t, fileChecks) }

func TestFilesWithOpenMPIsROMIO(t *testing.T) {
	if !linkedOpenMPI4() {
		t.Skip("only Open MPI 4 is sure to have both")
	}
	inJob(t, testjob.MPI{Ranks: 3}, fileChecks.run, "OMPI_MCA_io=^ompio")
}

// settle makes every rank's writes visible to all.
func settle(f *mpi.File, c *mpi.Comm) error { return cmp.Or(f.Sync(), c.Barrier(), f.Sync()) }

// A header and then records, with no view.
func checkRecords(t *testing.T, c *mpi.Comm) {
	const n, header = 1000, 4
	me, width := c.Rank(), int64(len(elem.Bytes(make([]particle, 1))))
	f := must(mpi.OpenFile(c, scratch("records"), create, mpi.Info{"cb_buffer_size": "65536", "unknown": "hint"}))
	if me == 0 {
		require.NoError(t, mpi.WriteAt(f, []int32{n}, 0))
	}
	require.NoError(t, mpi.WriteAtAll(f, particles(n, me, 0), header+int64(me)*n*width))
	require.NoError(t, settle(f, c))
	require.Equal(t, header+int64(c.Size())*n*width, must(f.Size()))

	count, all := []int32{0}, make([]particle, n*c.Size())
	require.Equal(t, 1, must(mpi.ReadAt(f, count, 0)))
	require.Equal(t, []int32{n}, count)
	require.Equal(t, len(all), must(mpi.ReadAtAll(f, all, header)))
	same(t, joined(c, func(r mpi.Rank) []particle { return particles(n, r, 0) }), all)

	require.NoError(t, cmp.Or(c.Barrier(), f.Truncate(header+2*width+5), settle(f, c)))
	requireShortReads(t, f, header, particles(2, 0, 0), particle{id: -1})
	require.NoError(t, cmp.Or(c.Barrier(), f.Close()))

	f = must(mpi.OpenFile(c, scratch("records"), os.O_WRONLY|os.O_TRUNC, nil))
	require.Zero(t, must(f.Size()))
	require.NoError(t, f.Close())
}

// A library that fills the gaps of one rank's write must not undo another's.
func checkInterleaved(t *testing.T, c *mpi.Comm) {
	const n = 6000
	me, size := int(c.Rank()), int(c.Size())
	for _, write := range []func(*mpi.File, []int32, int64) error{mpi.WriteAt[int32], mpi.WriteAtAll[int32]} {
		f := must(mpi.OpenFile(c, scratch("interleaved"), create, nil))
		require.NoError(t, cmp.Or(mpi.SetView[int32](f, 0, mpi.Strided(me, 100, 1, size)),
			write(f, tabulate(n, func(i int) int32 { return int32(i*size + me) }), 0), f.Close(), c.Barrier()))
		same(t, tabulate(n*size, func(i int) int32 { return int32(i) }), elem.As[int32](must(os.ReadFile(scratch("interleaved")))))
		require.NoError(t, c.Barrier())
	}
}

// A rank needs no Sync to see its own write, though another may have made it.
func checkOwnWrites(t *testing.T, c *mpi.Comm) {
	const n = 20000
	f := must(mpi.OpenFile(c, scratch("own"), create, nil))
	require.NoError(t, mpi.SetView[int64](f, 0, mpi.Strided(10*int(c.Rank()), 2, 10, 10*int(c.Size()))))
	for round := range mpi.Rank(10) {
		want, got := stamps(n, c.Rank(), round), make([]int64, n)
		require.NoError(t, mpi.WriteAtAll(f, want, n*int64(round)))
		require.Equal(t, n, must(mpi.ReadAtAll(f, got, n*int64(round))))
		same(t, want, got, round)
	}
	require.NoError(t, cmp.Or(mpi.WriteAtAll(f, make([]int64, n), 10*n), c.Barrier(), f.Truncate(0)))
	require.Zero(t, must(f.Size()))
	require.NoError(t, f.Close())
}

// requireShortReads asks for more than there is.
func requireShortReads[T comparable](t *testing.T, f *mpi.File, offset int64, want []T, filler T) {
	t.Helper()
	for collective, read := range []func(*mpi.File, []T, int64) (int, error){mpi.ReadAt[T], mpi.ReadAtAll[T]} {
		got := slices.Repeat([]T{filler}, len(want)+3)
		n, err := read(f, got, offset)
		require.Equal(t, io.EOF, err)
		require.Equal(t, len(want), n)
		same(t, slices.Concat(want, []T{filler, filler, filler}), got, offset, collective == 1)
	}
}

// Each rank has another section at a time, in a file that ends in mid-element.
func checkFileViews[T comparable](t *testing.T, c *mpi.Comm, data source[T]) {
	const n, header = 67, 3
	path, whole := scratch("views"), data(n, 1, 2)
	if c.Rank() == 0 {
		require.NoError(t, os.WriteFile(path, slices.Concat(make([]byte, header), elem.Bytes(whole), []byte{1}), 0o600))
	}
	require.NoError(t, c.Barrier())
	f := must(mpi.OpenFile(c, path, os.O_RDONLY, nil))
	for i := range sections {
		tc := sections[(i+int(c.Rank()))%len(sections)]
		require.NoError(t, mpi.SetView[T](f, header, tc.section))
		want := pick(whole, repeated(tc.picks, tc.period, n))
		for _, offset := range []int{0, 3, 200} {
			requireShortReads(t, f, int64(offset), want[min(offset, len(want)):], data(1, 9, 9)[0])
		}
	}
	require.NoError(t, cmp.Or(f.Sync(), f.Close(), c.Barrier()))

	// Each rank writes a stretch of the file of its own.
	stretch := len(elem.Bytes(whole))
	for i, write := range slices.Repeat([]func(*mpi.File, []T, int64) error{mpi.WriteAt[T], mpi.WriteAtAll[T]}, len(sections)) {
		tc, at := sections[(i/2+int(c.Rank()))%len(sections)], stretch*int(c.Rank())
		indices := repeated(tc.picks, tc.period, n)
		skip, want := min(len(indices), 1), make([]T, n)
		for _, index := range indices[skip:] {
			want[index] = whole[index]
		}
		f = must(mpi.OpenFile(c, path, create, nil))
		require.NoError(t, cmp.Or(f.Truncate(int64(stretch)*int64(c.Size())), mpi.SetView[T](f, int64(at), tc.section),
			write(f, pick(whole, indices[skip:]), 1), f.Close(), c.Barrier()))
		same(t, want, elem.As[T](must(os.ReadFile(path))[at:][:stretch]), "write", i)
		require.NoError(t, c.Barrier())
	}
}

// repeated returns the indices below end that a section picks from a file.
func repeated(picks []int, period, end int) (indices []int) {
	for base := 0; base < end; base += period {
		for _, i := range picks {
			if base+i < end {
				indices = append(indices, base+i)
			}
		}
	}
	return indices
}

// ompio cannot open the first as it stands, nor ROMIO the next two.
func checkFileNames(t *testing.T, c *mpi.Comm) {
	t.Chdir(os.TempDir())
	for _, name := range []string{"a", "x:y", scratch("12:30.out"), "zażółć gęślą"} {
		f := must(mpi.OpenFile(c, name, os.O_WRONLY|os.O_CREATE, nil))
		require.NoError(t, cmp.Or(mpi.WriteAtAll(f, []byte{7}, int64(c.Rank())), f.Close(), c.Barrier()))
		require.Equal(t, slices.Repeat([]byte{7}, int(c.Size())), must(os.ReadFile(name)))
	}
}

func refuseOnFile(t *testing.T, c *mpi.Comm) {
	path, one := scratch("mistakes"), []int64{1}
	open := func(name string, flag int, info mpi.Info) error { return errOf(mpi.OpenFile(c, name, flag, info)) }
	require.ErrorIs(t, open(path, os.O_RDONLY, nil), fs.ErrNotExist)
	require.ErrorIs(t, open(path+"/x:y", create, nil), fs.ErrNotExist)
	require.ErrorContains(t, open(path, os.O_RDWR, nil), path)
	refused(t, open(path, os.O_RDONLY|os.O_CREATE, nil), mpi.ErrArg, "need O_WRONLY")
	refused(t, open(path, os.O_RDWR|os.O_APPEND, nil), mpi.ErrArg, "flag")
	refused(t, open(path+"\x00x", create, nil), mpi.ErrArg, "NUL")
	refused(t, open(path, create, mpi.Info{"a\x00b": "c"}), mpi.ErrInfo, "NUL")
	refused(t, open(path, create, mpi.Info{strings.Repeat("k", 300): "c"}), mpi.ErrInfo, "too long")
	require.NoError(t, c.Barrier())

	f := must(mpi.OpenFile(c, path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mpi.Info{strings.Repeat("k", 35): strings.Repeat("v", 255)}))
	require.ErrorIs(t, open(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, nil), fs.ErrExist)
	require.ErrorIs(t, errOf(mpi.ReadAt(f, one, 0)), fs.ErrPermission)
	refused(t, f.Truncate(-1), mpi.ErrArg, "-1 bytes")

	// Rank 0 alone is wrong, and the others are not left waiting.
	if c.Rank() == 0 {
		refused(t, mpi.WriteAtAll(f, one, -1), mpi.ErrArg, "offset -1")
		refused(t, mpi.SetView[int64](f, 0, mpi.Strided(0, 1, 2, 1)), mpi.ErrArg, "overlap")
		refused(t, mpi.WriteAtAll(f, one, 0), mpi.ErrCount, "view is empty")
	} else {
		require.NoError(t, cmp.Or(mpi.WriteAtAll(f, one, 8*int64(c.Rank())), mpi.SetView[int64](f, 0, mpi.Section{}),
			mpi.WriteAtAll(f, one, int64(c.Rank()))))
	}
	require.NoError(t, mpi.SetView[int64](f, 0, mpi.Section{}))
	refused(t, mpi.WriteAt(f, []float64{1}, 0), mpi.ErrType, "not of the view's type")
	refused(t, mpi.WriteAt(f, [][3]byte{{}}, 0), mpi.ErrType, "not of the view's type")
	refused(t, mpi.WriteAt(f, []string{""}, 0), mpi.ErrType, "pointer")
	refused(t, mpi.WriteAt(f, one, 1<<61), mpi.ErrArg, "outside any file")
	require.NoError(t, f.Close())
	for _, err := range []error{f.Close(), f.Sync(), errOf(f.Size()), mpi.WriteAt(f, one, 0), mpi.SetView[int](f, 0, mpi.Section{})} {
		require.ErrorIs(t, err, fs.ErrClosed)
	}
	refused(t, errOf(mpi.ReadAt(nil, one, 0)), mpi.ErrFile, "nil")

	f = must(mpi.OpenFile(c, path, os.O_RDONLY, nil))
	require.ErrorIs(t, mpi.WriteAtAll(f, one, 0), fs.ErrPermission)
	require.ErrorIs(t, f.Truncate(0), fs.ErrPermission)
	require.NoError(t, f.Close())
}

func TestMpi4pyReadsAnArrayWrittenThroughSubarrays(t *testing.T) {
	path := cmp.Or(os.Getenv("ARRAY"), filepath.Join(t.TempDir(), "array"))
	job := runMain(t, testjob.MPI{Ranks: 4}, func(c *mpi.Comm) error {
		shape, starts, sizes := []int{5, 6, 7}, []int{0, 0, 0}, []int{5, 6, 7}
		for dim, half := range []int{int(c.Rank()) / 2, 2: int(c.Rank()) % 2} {
			if dim != 1 {
				starts[dim], sizes[dim] = half*3, []int{3, shape[dim] - 3}[half]
			}
		}
		box := tabulate(sizes[0]*sizes[1]*sizes[2], func(i int) float64 {
			return float64(100*(starts[0]+i/sizes[2]/6) + 10*(i/sizes[2]%6) + starts[2] + i%sizes[2])
		})
		f := must(mpi.OpenFile(c, path, create, nil))
		return cmp.Or(mpi.SetView[float64](f, 0, mpi.Subarray(shape, starts, sizes)), mpi.WriteAtAll(f, box, 0), f.Close())
	}, "ARRAY="+path)
	require.Zero(t, job.Status, job.Stderr)
	same(t, tabulate(5*6*7, func(i int) float64 { return float64(100*(i/42) + 10*(i/7%6) + i%7) }),
		elem.As[float64](must(os.ReadFile(path))))

	job = testjob.Run(t, testjob.MPI{Ranks: 2}, testjob.Program{Path: pythonWithMpi4py(t), Args: []string{"testdata/read_array.py", path}})
	require.Zero(t, job.Status, job.Stderr)
	require.ElementsMatch(t, []string{"105 of 105 are right", "105 of 105 are right"}, lines(job.Stdout))
}

// smallDisk runs a job with a file system of 1 MiB at $SMALL_DISK, which only it sees.
type smallDisk struct {
	testjob.MPI
	dir string
}

func (d smallDisk) Launch(ctx context.Context, p testjob.Program) (testjob.Result, error) {
	mpirun, err := testjob.FindMpirun()
	if err != nil {
		return testjob.Result{}, err
	}
	unshare := "unshare --mount"
	if os.Geteuid() != 0 {
		unshare += " --map-root-user"
	}
	d.Mpirun = testjob.Mpirun{Path: filepath.Join(d.dir, "mpirun"), Flavor: mpirun.Flavor}
	script := fmt.Sprintf("#!/bin/sh\nexec %s sh -c 'mount -t tmpfs -o size=1m tmpfs \"$SMALL_DISK\" && exec \"$@\"' sh ", unshare)
	p.Env = append(p.Env, "SMALL_DISK="+d.dir)
	probe, err := testjob.Direct{}.Launch(ctx, testjob.Program{Path: "sh", Args: []string{"-c", script + "true"}, Env: p.Env})
	if err != nil || probe.Status != 0 {
		return probe, fmt.Errorf("%w: no private mount: %s", testjob.ErrUnavailable, probe.Stderr)
	}
	if err := os.WriteFile(d.Mpirun.Path, fmt.Appendf(nil, "%s'%s' \"$@\"\n", script, mpirun.Path), 0o700); err != nil {
		return testjob.Result{}, err
	}
	return d.MPI.Launch(ctx, p)
}

// It takes three ranks for Open MPI to merge their writes, and so to lose their errors.
func TestAFullDiskIsAnError(t *testing.T) {
	inJob(t, smallDisk{testjob.MPI{Ranks: 3}, t.TempDir()}, func(t *testing.T, c *mpi.Comm) {
		const n = 2 << 20
		path, me := filepath.Join(os.Getenv("SMALL_DISK"), "file"), int(c.Rank())
		for _, size := range []int64{0, 3 * n} {
			for _, s := range []mpi.Section{mpi.Strided(me*n, 1, n, n), mpi.Strided(me*1024, 2, 1024, 3*1024)} {
				for _, write := range []func(*mpi.File, []byte, int64) error{mpi.WriteAt[byte], mpi.WriteAtAll[byte]} {
					f := must(mpi.OpenFile(c, path, create, nil))
					require.NoError(t, cmp.Or(f.Truncate(size), mpi.SetView[byte](f, 0, s), write(f, []byte{1}, 0), c.Barrier()))
					err := write(f, make([]byte, n), 0)
					require.ErrorIs(t, err, mpi.ErrIO)
					require.Regexp(t, "(?i)no space|may be full", err.Error())
					require.NoError(t, cmp.Or(f.Close(), c.Barrier()))
				}
			}
		}

		// A sparse write claims only the space that it needs.
		f := must(mpi.OpenFile(c, path, create, nil))
		require.NoError(t, cmp.Or(mpi.SetView[byte](f, 0, mpi.Strided(me*(32<<20), 2, 1, 8<<20)), mpi.WriteAtAll(f, make([]byte, 2), 0), f.Close()))
	})
}
