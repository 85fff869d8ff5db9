//go:build cgo && !nompi && linux

package mpi_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/regcache"
	"github.com/tutti-hpc/tutti/internal/testjob"
	"github.com/tutti-hpc/tutti/mpi"
)

func TestTheCardSendsWhatTheBufferHolds(t *testing.T) {
	t.Parallel()
	// Later versions of UCX changed this private interface.
	const needs = "#include <linux/io_uring.h>\n#include <ucs/memory/rcache.h>\nucs_rcache_params_t p = {.max_alignment = IORING_REGISTER_BUFFERS_UPDATE};"
	compile := exec.CommandContext(t.Context(), "cc", "-fsyntax-only", "-x", "c", "-")
	compile.Stdin = strings.NewReader(needs)
	if compile.Run() != nil || strings.HasPrefix(mpi.LibraryVersion(), "Open MPI v5") {
		t.Skip("the model needs the headers of io_uring and UCX 1.13, and an MPI that brings no other UCX")
	}
	if p := regcache.Current(); strings.Contains(p.Hazard, "kernel") {
		t.Skip("the model's cache heeds no settings, and ", p)
	}
	model := testjob.Build(t, "./testdata/rdma")
	// Under another pml, libfabric may take the hooks that the model's cache needs.
	run := func(env ...string) (stale, registered, sent int) {
		job := testjob.Run(t, testjob.MPI{Ranks: 1}, testjob.Program{Path: model, Env: append(env, "OMPI_MCA_pml=ob1")})
		if strings.HasPrefix(job.Stdout, "unavailable") {
			t.Skip(job.Stdout)
		}
		t.Log(env, job.Stdout)
		_, err := fmt.Sscanf(job.Stdout, "%d stale, %d registered, %d sent", &stale, &registered, &sent)
		require.NoError(t, err, job.Stderr)
		return stale, registered, sent
	}
	stale, _, _ := run("GODEBUG=madvdontneed=1")
	require.Positive(t, stale, "the model shows the hazard")
	stale, registered, sent := run("GODEBUG=gcshrinkstackoff=0")
	assert.Zero(t, stale)
	assert.Less(t, registered, sent, "the cache is of use")
}

func TestCachesAreOffWhereTheyCouldGoStale(t *testing.T) {
	const eager, warning = "GODEBUG=madvdontneed=1 ", "may silently carry stale data"
	if p := regcache.Current(); strings.Contains(p.Hazard, "kernel") {
		t.Skip(p)
	}
	for name, c := range map[string]struct {
		env, want string
		warnings  int
	}{
		"by default":        {"", "[] [] [] []", 0},
		"a cache is wanted": {"UCX_RCACHE_ENABLE=y GODEBUG=gctrace=0", "[y] [] [] [gctrace=0]", 0},
		"eager release":     {eager, "[n] [0] [0] [madvdontneed=1]", 0},
		"a safe monitor":    {eager + "FI_MR_CACHE_MONITOR=userfaultfd", "[n] [] [0] [madvdontneed=1]", 0},
		"an unsafe choice":  {eager + "UCX_RCACHE_ENABLE=y", "[y] [0] [0] [madvdontneed=1]", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := runMain(t, testjob.MPI{Ranks: 2}, func(*mpi.Comm) error {
				fmt.Println(os.ExpandEnv("[$UCX_RCACHE_ENABLE] [$FI_MR_CACHE_MAX_COUNT] [$OMPI_MCA_mpi_leave_pinned] [$GODEBUG]"))
				return nil
			}, strings.Fields(c.env)...)
			assert.Contains(t, job.Stdout, c.want)
			assert.NotContains(t, job.Stdout+job.Stderr, "unused env")
			assert.Equal(t, c.warnings, strings.Count(job.Stderr, warning), job.Stderr)
		})
	}
}

func TestTheProgramGetsItsOwnEnvironment(t *testing.T) {
	testjob.InRanks(t, testjob.Direct{}, func(t *testing.T) {
		given := strings.Split(strings.TrimSuffix(string(must(os.ReadFile("/proc/self/environ"))), "\x00"), "\x00")
		assert.Subset(t, os.Environ(), given)
		assert.NotContains(t, os.Getenv("GODEBUG"), "madvdontneed")
	}, "_=spare")
}
