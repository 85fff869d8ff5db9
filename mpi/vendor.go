//go:build cgo && !nompi

package mpi

// Workarounds for faults of particular MPI libraries and launchers. Those that
// need C are in csrc/vendor.c; docs/mpi.md lists each with its test.

// #include <sys/ioctl.h>
// #include "shim.h"
// static int unread(int fd) { int n; return ioctl(fd, FIONREAD, &n) == 0 ? n : 0; }
import "C"

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tutti-hpc/tutti/internal/inherit"
	"github.com/tutti-hpc/tutti/mpi/internal/launch"
)

// prepareLibrary readies the environment for MPI_Init, or refuses a launch that
// would die inside it. The caller restores the environment afterwards.
func prepareLibrary(launcher launch.Launcher) (restore func(), err error) {
	var env envEdits
	openMPI := bool(C.tutti_is_open_mpi())
	// Open MPI 4 can be built for Slurm's older PMI; naming its plug-in says so.
	if openMPI && launcher.Slurm && !launcher.PMIx && os.Getenv("OMPI_MCA_pmix") == "" {
		if launcher.Size > 1 {
			return nil, errors.New("srun started this job without PMIx, which " + LibraryVersion() +
				" needs: use srun --mpi=pmix, or that library's mpirun")
		}
		launcher = launch.Launcher{} // one task needs no launcher
	}
	env.unset(inherit.StaleNames()...)
	if !openMPI {
		// Without these, MVAPICH2 and some Crays grant less than MPI_THREAD_MULTIPLE.
		env.setDefault("MV2_ENABLE_AFFINITY", "0")
		env.setDefault("MPICH_MAX_THREAD_SAFETY", "multiple")
	} else if launcher.None() {
		// Version 4 takes any step of Slurm's, even salloc's shell, for a launch, and dies.
		env.unset("SLURM_NODELIST", "SLURM_JOBID", "SLURM_STEP_ID", "SLURM_STEPID")
		env.setDefault("OMPI_MCA_ess_singleton_isolated", "1") // else version 4 needs ssh for a daemon
		env.setDefault("OMPI_MCA_btl", "self")                 // else version 5 leaves a file in /dev/shm
		env.setDefault("OMPI_MCA_pml", "ob1")                  // a lone rank need not probe for networks
	}
	return env.undo, nil
}

// threadRemedy says how to get MPI_THREAD_MULTIPLE.
func threadRemedy(askedForIt bool) string {
	if !askedForIt {
		return "the code that starts MPI must ask for it in MPI_Init_thread"
	}
	return "use a build of " + LibraryVersion() + " that has it; " +
		"MVAPICH2 also needs MV2_ENABLE_AFFINITY=0, and Cray MPICH needs MPICH_MAX_THREAD_SAFETY=multiple"
}

// envEdits changes environment variables for a while.
type envEdits struct{ undos []func() }

func (e *envEdits) setDefault(name, value string) {
	if _, set := os.LookupEnv(name); !set {
		_ = os.Setenv(name, value)
		e.undos = append(e.undos, func() { _ = os.Unsetenv(name) })
	}
}

func (e *envEdits) unset(names ...string) {
	for _, name := range names {
		if value, set := os.LookupEnv(name); set {
			_ = os.Unsetenv(name)
			e.undos = append(e.undos, func() { _ = os.Setenv(name, value) })
		}
	}
}

func (e *envEdits) undo() {
	for _, undo := range e.undos {
		undo()
	}
}

// nullReceive completes an Irecv from ProcNull, which MPICH 4.0 would report as
// a message from rank 0.
func nullReceive(r *Request) *Request {
	r.done, r.status = true, Status{Source: ProcNull, Tag: AnyTag}
	return r
}

// collectiveFailure is unguardedFailure for a blocking collective. Open MPI's
// MPI_Alltoall reports a truncation as MPI_ERR_OTHER.
func collectiveFailure(call string, cause error) error {
	if cause != nil && errors.Is(cause, Class("MPI_ERR_OTHER")) && bool(C.tutti_is_open_mpi()) {
		cause = fmt.Errorf("%w, which most likely stands for %w", cause, ErrTruncate)
	}
	return unguardedFailure(call, cause)
}

// awaitOutput gives the launcher up to a second to read what this rank has
// printed. MPICH's drops whatever is still in the pipes when a rank aborts.
func awaitOutput() {
	deadline := time.Now().Add(time.Second)
	for fd, file := range map[C.int]*os.File{1: os.Stdout, 2: os.Stderr} {
		if info, err := file.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
			continue
		}
		for C.unread(fd) > 0 && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
}
