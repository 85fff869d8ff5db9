package launch

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func detect(env string) Launcher {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(env) {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return Detect(func(name string) string { return values[name] })
}

func TestDetectFindsTheInnermostLauncher(t *testing.T) {
	const step = "SLURM_NTASKS=8 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 "
	type view struct {
		size              int
		slurm, pmix, none bool
	}
	for env, want := range map[string]view{
		"":               {none: true},
		"SLURM_NTASKS=8": {none: true},
		"SLURM_NTASKS=8 SLURM_STEP_ID=4294967290":   {none: true},
		"SLURM_NTASKS=8 SLURM_STEPID=3":             {size: 8, slurm: true},
		"PALS_RANKID=0":                             {},
		step:                                        {size: 4, slurm: true},
		step + "PMI_SIZE=4":                         {size: 4, slurm: true},
		step + "PMIX_RANK=0":                        {size: 4, slurm: true, pmix: true},
		step + "PMI_SIZE=1 MPI_LOCALNRANKS=1":       {size: 1},
		step + "OMPI_COMM_WORLD_SIZE=2 PMIX_RANK=0": {size: 2, pmix: true},
	} {
		l := detect(env)
		assert.Equal(t, want, view{l.Size, l.Slurm, l.PMIx, l.None()}, env)
	}
}

func TestCheckSize(t *testing.T) {
	assert.NoError(t, detect("").CheckSize(1, "MPICH"))
	assert.NoError(t, detect("PMI_SIZE=4").CheckSize(4, "MPICH"))
	assert.ErrorContains(t, detect("OMPI_COMM_WORLD_SIZE=4").CheckSize(1, "MPICH"),
		"it started 4 ranks (OMPI_COMM_WORLD_SIZE), but MPICH sees a job of one")
	assert.ErrorContains(t, detect("SLURM_STEP_NUM_TASKS=4").CheckSize(1, "MPICH"), "--mpi=pmi2")
}
