//go:build cgo && !nompi

package mpi_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
	"github.com/tutti-hpc/tutti/mpi"
)

// mixedJob runs the program on rank 0, and one shell command on each other rank.
type mixedJob struct {
	testjob.MPI
	others func() []string
}

func (m mixedJob) Launch(ctx context.Context, p testjob.Program) (testjob.Result, error) {
	script := `case ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} in 0) exec "$@";;`
	for i, command := range m.others() {
		script += fmt.Sprintf(" %d) exec %s;;", i+1, command)
	}
	p.Path, p.Args = "sh", append([]string{"-c", script + " esac", "sh", p.Path}, p.Args...)
	return m.MPI.Launch(ctx, p)
}

func goRank(c *mpi.Comm) error {
	left, right := neighbours(c)
	seed, sum, in, scan := []int{1 << 40}, []float64{0.5}, []int32{0}, []int32{0}
	err := cmp.Or(mpi.Bcast(c, seed, 0), mpi.Allreduce(c, sum, sum, mpi.Sum),
		errOf(mpi.Sendrecv(c, in, left, 7, []int32{10}, right, 7)),
		mpi.Scan(must(c.Split(0, 0)), scan, scan, mpi.Sum))
	fmt.Printf("Go: %d %g %d %d\n", seed[0], sum[0], in[0], scan[0])
	return err
}

func TestJobOfSeveralLanguages(t *testing.T) {
	t.Run("Go and C", func(t *testing.T) {
		job := runMain(t, mixedJob{testjob.MPI{Ranks: 2}, func() []string { return []string{cRank(t)} }}, goRank)
		require.Zero(t, job.Status, job.Stderr)
		require.ElementsMatch(t, []string{"Go: 1099511627776 2 11 1", "C: 1099511627776 2 10 1"}, lines(job.Stdout))
	})
	t.Run("Go, C and Python", func(t *testing.T) {
		others := func() []string { return []string{cRank(t), pythonRank(t)} }
		job := runMain(t, mixedJob{testjob.MPI{Ranks: 3}, others}, goRank)
		require.Zero(t, job.Status, job.Stderr)
		require.ElementsMatch(t, []string{
			"Go: 1099511627776 4.5 12 3", "C: 1099511627776 4.5 10 3", "Python: 1099511627776 4.5 11 2",
		}, lines(job.Stdout))
	})
}

// lines returns what the ranks printed, without the test binary's own line.
func lines(stdout string) (printed []string) {
	for line := range strings.Lines(stdout) {
		if !strings.HasPrefix(line, "=== RUN") {
			printed = append(printed, strings.TrimSpace(line))
		}
	}
	return printed
}

// cRank compiles against the library that this test was built with.
func cRank(t *testing.T) string {
	compiler, module := cmp.Or(os.Getenv("CC"), "cc"), "ompi-c"
	if linkedMPICH() {
		module = "mpich"
	}
	flags := "$(pkg-config --cflags --libs " + module + ")"
	if strings.Contains(compiler, "mpicc") {
		flags = ""
	}
	path := filepath.Join(t.TempDir(), "rank")
	build := testjob.Run(t, testjob.Direct{}, testjob.Program{Path: "sh",
		Args: []string{"-c", compiler + ` -o "$0" testdata/mixed/rank.c ` + flags, path}})
	require.Zero(t, build.Status, build.Stderr)
	return "'" + path + "'"
}

func pythonRank(t *testing.T) string { return pythonWithMpi4py(t) + " testdata/mixed/rank.py" }

func pythonWithMpi4py(t *testing.T) string {
	const version = "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.Get_library_version())"
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if _, err := exec.LookPath(python); err != nil {
			continue
		}
		answer := testjob.Run(t, testjob.Direct{}, testjob.Program{Path: python, Args: []string{"-c", version}})
		if strings.HasPrefix(strings.Join(strings.Fields(answer.Stdout), " "), mpi.LibraryVersion()) {
			return python
		}
	}
	t.Skip("no python3 has an mpi4py built on", mpi.LibraryVersion())
	return ""
}
