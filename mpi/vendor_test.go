//go:build cgo && !nompi

package mpi_test

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/internal/plainc"
)

func linkedMPICH() bool { return !strings.HasPrefix(mpi.LibraryVersion(), "Open MPI") }

func TestSignalHandlersSurviveInit(t *testing.T) {
	var env []string
	if strings.HasPrefix(mpi.LibraryVersion(), "Open MPI v4") {
		env = []string{"OMPI_MCA_osc=^pt2pt", "UCX_TLS=self,sm"} // lets it load UCX, which Debian's settings prevent
	}
	testjob.InRanks(t, testjob.MPI{Ranks: 1}, func(t *testing.T) {
		before := plainc.SignalHandlers()
		require.NoError(t, mpi.Init())
		require.Equal(t, before, plainc.SignalHandlers())

		var nowhere *int
		require.Panics(t, func() { *nowhere = 1 })
		for _, s := range []syscall.Signal{syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGTERM} {
			caught := make(chan os.Signal, 1)
			signal.Notify(caught, s)
			require.NoError(t, syscall.Kill(os.Getpid(), s))
			require.Equal(t, s, <-caught)
			signal.Stop(caught)
		}
		require.NoError(t, mpi.Finalize())
	}, env...)
}

func TestNoLauncherNeedsNoSSHAndLeavesNothing(t *testing.T) {
	testjob.InRanks(t, testjob.Direct{}, func(t *testing.T) {
		before := os.Environ()
		require.NoError(t, mpi.Init())
		require.ElementsMatch(t, before, os.Environ(), "children do not inherit our settings")
		if maps, err := os.ReadFile("/proc/self/maps"); err == nil {
			require.NotContains(t, string(maps), "sm_segment")
		}
		require.NoError(t, mpi.Finalize())
	}, "PATH="+filepath.Join(t.TempDir(), "empty"))
}

// slurmStep is what srun tells a task when it offers no PMI.
func slurmStep(tasks int) []string {
	return []string{"SLURM_JOBID=7", "SLURM_JOB_ID=7", "SLURM_STEP_ID=0", "SLURM_STEPID=0", "SLURM_PROCID=0",
		"SLURM_LOCALID=0", "SLURM_NODELIST=localhost", "SLURM_TASKS_PER_NODE=4",
		fmt.Sprint("SLURM_NTASKS=", tasks), fmt.Sprint("SLURM_STEP_NUM_TASKS=", tasks)}
}

func TestLaunchers(t *testing.T) {
	for _, tc := range []struct {
		name     string
		launcher testjob.Launcher
		env      []string
		stdout   string // if it works
		stderr   string // if not
	}{
		{"srun without PMIx", testjob.Direct{}, slurmStep(4), "", "--mpi=pmix"},
		{"srun with one task", testjob.Direct{}, slurmStep(1), "rank 0 of 1", ""},
		{"a batch script", testjob.Direct{},
			[]string{"SLURM_JOBID=7", "SLURM_NTASKS=4", "SLURM_NODELIST=localhost"}, "rank 0 of 1", ""},
		{"salloc's shell", testjob.Direct{}, []string{"SLURM_JOBID=7", "SLURM_NTASKS=4", "SLURM_NODELIST=localhost",
			"SLURM_STEP_ID=4294967290", "SLURM_STEPID=4294967290", "SLURM_PROCID=0"}, "rank 0 of 1", ""},
		{"mpirun within a step", withinStep{testjob.MPI{Ranks: 2}}, nil, "rank 1 of 2", ""},
		{"mpirun of one within a step", withinStep{testjob.MPI{Ranks: 1}}, nil, "rank 0 of 1", ""},
		{"another library's variables", testjob.Direct{},
			[]string{"PMI_SIZE=3"}, "", "the launcher does not match the linked MPI: it started 3 ranks"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			job := runMain(t, tc.launcher, printSize, tc.env...)
			require.Equal(t, tc.stderr != "", job.Status != 0, job.Stderr)
			require.Contains(t, job.Stdout, tc.stdout)
			require.Contains(t, job.Stderr, tc.stderr)
		})
	}
}

// withinStep gives the ranks, but not their launcher, the variables of the step
// in which mpirun would have started its daemons.
type withinStep struct{ testjob.MPI }

func (w withinStep) Launch(ctx context.Context, p testjob.Program) (testjob.Result, error) {
	p.Path, p.Args = "env", append(append(slurmStep(4), p.Path), p.Args...)
	return w.MPI.Launch(ctx, p)
}

func TestAnotherLibrarysLauncher(t *testing.T) {
	t.Parallel()
	name := "mpirun.mpich"
	if linkedMPICH() {
		name = "mpirun.openmpi"
	}
	mpirun, err := testjob.Identify(name)
	if err != nil {
		t.Skip(err)
	}
	job := runMain(t, testjob.MPI{Ranks: 2, Mpirun: mpirun}, printSize)
	require.NotZero(t, job.Status)
	require.Contains(t, job.Stderr, "the launcher does not match the linked MPI")
	require.NotContains(t, job.Stdout, "rank 0 of 1")
}
