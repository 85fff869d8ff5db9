// Package launch reads from the environment what started this process, so that
// Init can refuse a launcher that the linked MPI library does not understand.
package launch

import (
	"fmt"
	"slices"
	"strconv"
)

// Launcher is the innermost launcher of this process. The zero value is none.
type Launcher struct {
	Size  int  // ranks that it started; 0 if it does not say
	Slurm bool // it is srun itself, not an mpirun within a Slurm job
	PMIx  bool // it offers PMIx

	sizeFrom string // the variable that gave Size
	found    bool
}

// firstSpecialStep and the numbers above it are Slurm's batch, external and
// interactive steps: one process each, whatever the size of the allocation.
const firstSpecialStep = 0xfffffff0

// Detect reads the environment through getenv.
func Detect(getenv func(string) string) Launcher {
	anySet := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return getenv(name) != "" })
	}
	l := Launcher{PMIx: anySet("PMIX_RANK")}

	// An mpirun within a Slurm job passes Slurm's variables on, so it comes first.
	sizeNames := []string{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}
	if inStep(getenv) && !anySet("OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS") {
		l.Slurm = true
		sizeNames = []string{"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}
	}
	for _, name := range sizeNames {
		if size, err := strconv.Atoi(getenv(name)); err == nil {
			l.Size, l.sizeFrom = size, name
			break
		}
	}
	l.found = l.Size > 0 || l.Slurm || l.PMIx ||
		anySet("PMI_RANK", "PMI_FD", "PMI_PORT", "ALPS_APP_PE", "PALS_RANKID", "FLUX_JOB_ID")
	return l
}

func inStep(getenv func(string) string) bool {
	for _, name := range []string{"SLURM_STEP_ID", "SLURM_STEPID"} {
		if id := getenv(name); id != "" {
			step, err := strconv.ParseUint(id, 10, 32)
			return err == nil && step < firstSpecialStep
		}
	}
	return getenv("SLURM_STEP_NUM_TASKS") != ""
}

// None reports whether the process was started by hand.
func (l Launcher) None() bool { return !l.found }

// CheckSize refuses the sign of a launcher made for another library: each of
// its processes finds itself alone in a job of size 1.
func (l Launcher) CheckSize(size int, library string) error {
	if size > 1 || l.Size <= 1 {
		return nil
	}
	remedy := "use the mpirun that came with that library, or rebuild against the launcher's"
	if l.Slurm {
		remedy = "use srun --mpi=pmix for Open MPI, or srun --mpi=pmi2 for MPICH"
	}
	return fmt.Errorf("the launcher does not match the linked MPI: it started %d ranks (%s), but %s sees a job of one: %s",
		l.Size, l.sizeFrom, library, remedy)
}
