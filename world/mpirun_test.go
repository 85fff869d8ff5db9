package world_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/world"
)

func TestUnderRealOpenMPI(t *testing.T) {
	const childVariable = "WORLD_TEST_CHILD"
	if os.Getenv(childVariable) != "" {
		l := must(world.Detect())
		w := must(l.World())
		fmt.Printf("%s rank %d of %d on %d node\n", l.Launcher, w.Rank(), w.Size(), w.NumNodes())
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if version, _ := exec.CommandContext(ctx, "mpirun", "--version").Output(); !strings.Contains(string(version), "Open MPI") {
		t.Skip("needs Open MPI's mpirun")
	}
	job := exec.CommandContext(ctx, "mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "3",
		must(os.Executable()), "-test.run=^"+t.Name()+"$")
	job.Cancel = func() error { return job.Process.Signal(syscall.SIGTERM) } // lets mpirun end its ranks
	job.WaitDelay = 10 * time.Second
	// A session directory of its own, and what outer launchers would leave behind.
	job.Env = append(os.Environ(), childVariable+"=1", "TMPDIR="+t.TempDir(),
		"RANK=0", "WORLD_SIZE=1", "SLURM_PROCID=0", "SLURM_STEP_NUM_TASKS=8")
	out, err := job.CombinedOutput()
	require.NoError(t, err, "%s", out)
	for rank := range 3 {
		assert.Contains(t, string(out), fmt.Sprintf("openmpi rank %d of 3 on 1 node\n", rank))
	}
}
