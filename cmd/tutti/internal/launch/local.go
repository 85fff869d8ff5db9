package launch

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/tutti-hpc/tutti/internal/loopback"
)

// startLocal starts the ranks on this host, to meet over TCP.
func (j Job) startLocal(a *attempt) error {
	port, err := loopback.ReservePort()
	if err != nil {
		return fmt.Errorf("finding a free port: %w", err)
	}
	// What an enclosing torchrun said is not about this job.
	env := slices.DeleteFunc(a.env, func(v string) bool { return strings.HasPrefix(v, "TORCHELASTIC_") })
	env = append(env,
		"TUTTI_TRANSPORT=tcp", "TUTTI_LAUNCHER=plain", "TUTTI_TOKEN="+rand.Text(),
		"MASTER_ADDR=127.0.0.1", fmt.Sprint("MASTER_PORT=", port),
		fmt.Sprint("WORLD_SIZE=", j.Ranks), fmt.Sprint("LOCAL_WORLD_SIZE=", j.Ranks))
	if os.Getenv("GOMAXPROCS") == "" {
		env = append(env, fmt.Sprint("GOMAXPROCS=", max(runtime.GOMAXPROCS(0)/j.Ranks, 1)))
	}
	for rank := range j.Ranks {
		cmd := exec.Command(j.Command[0], j.Command[1:]...)
		cmd.Env = append(slices.Clip(env), fmt.Sprint("RANK=", rank), fmt.Sprint("LOCAL_RANK=", rank))
		if rank == 0 {
			cmd.Stdin = os.Stdin
		}
		if err := a.spawn(fmt.Sprint("rank ", rank), cmd, syscall.SIGKILL); err != nil {
			return err
		}
	}
	return nil
}
