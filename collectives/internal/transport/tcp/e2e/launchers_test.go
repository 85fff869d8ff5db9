//go:build linux

package e2e

import (
	"debug/elf"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
)

const primesAnswer = "78498 primes below 1000000, the largest 999983\n"

func TestStaticBinary(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "tasks")
	build := testjob.Run(t, testjob.Direct{}, testjob.Program{
		Path: "go", Args: []string{"build", "-buildvcs=false", "-o", program, "github.com/tutti-hpc/tutti/examples/tasks"},
		Env: []string{"CGO_ENABLED=0"}, Timeout: 10 * time.Minute,
	})
	require.Zero(t, build.Status, build.Stderr)
	binary, err := elf.Open(program)
	require.NoError(t, err)
	require.Nil(t, binary.Section(".interp"), "it needs a dynamic loader")
	require.NoError(t, binary.Close())

	t.Run("by hand", func(t *testing.T) {
		result := testjob.Run(t, testjob.TCP{Ranks: 3}, testjob.Program{Path: program})
		require.Equal(t, primesAnswer, result.Stdout, result.Stderr)
	})
	t.Run("torchrun whose agent holds the port", func(t *testing.T) {
		t.Parallel()
		requireTorchrun(t, fmt.Sprint("--master_port=", freePort(t)), program)
	})
	t.Run("torchrun with a rendezvous", func(t *testing.T) {
		t.Parallel()
		requireTorchrun(t, "--rdzv_backend=c10d --rdzv_endpoint=127.0.0.1:0 --rdzv_id=primes", program)
	})
}

// freePort looks below the ports that the kernel hands out, for one whose
// partner, which rank 0 takes, is free too.
func freePort(t *testing.T) int {
	isFree := func(port int) bool {
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && l.Close() == nil
	}
	for port := 20000 + int(time.Now().UnixMicro()%8000); port < 30000; port++ {
		if isFree(port) && isFree(port+1000) {
			return port
		}
	}
	t.Fatal("no free port")
	return 0
}

func requireTorchrun(t *testing.T, flags, program string) {
	if _, err := exec.LookPath("torchrun"); err != nil {
		t.Skip(err)
	}
	// Debian's torchrun 1.13 cannot read its own default for these two on Python 3.11.
	args := append(strings.Fields(flags), "--redirects=1", "--tee=1", "--log_dir="+t.TempDir(),
		"--nproc_per_node=3", "--max_restarts=0", "--monitor_interval=0.1", "--no_python", program)
	result := testjob.Run(t, testjob.Direct{}, testjob.Program{Path: "torchrun", Args: args})
	require.Zero(t, result.Status, result.Stderr)
	require.Contains(t, result.Stdout, primesAnswer)
}
