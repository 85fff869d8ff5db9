//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patientWait ends a test that hangs. No passing test waits for it.
const patientWait = time.Minute

// A puppet is a process that runs obey.
type puppet struct {
	t      *testing.T
	rank   int
	cmd    *exec.Cmd
	input  io.WriteCloser
	output chan string // stdout and stderr
}

// startPuppet starts a rank, through the command that prefix holds, if any.
func startPuppet(t *testing.T, rank int, prefix []string, env ...string) *puppet {
	self, err := os.Executable()
	require.NoError(t, err)
	words := append(prefix, self) //nolint:gocritic // prefix is not used again
	p := &puppet{t: t, rank: rank, cmd: exec.Command(words[0], words[1:]...), output: make(chan string, 100)}
	p.cmd.Env = append([]string{roleVariable + "=puppet", fmt.Sprint("RANK=", rank), "GORACE=atexit_sleep_ms=0",
		"LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}, env...)
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	p.input, err = p.cmd.StdinPipe()
	require.NoError(t, err)
	output, err := p.cmd.StdoutPipe()
	require.NoError(t, err)
	p.cmd.Stderr = p.cmd.Stdout
	require.NoError(t, p.cmd.Start())
	t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
	})
	go func() {
		defer close(p.output)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			p.output <- lines.Text()
		}
	}()
	return p
}

func (p *puppet) tell(order string) {
	_, err := fmt.Fprintln(p.input, order)
	require.NoError(p.t, err)
}

// hear returns the next line, or "" if the process has ended.
func (p *puppet) hear() string {
	p.t.Helper()
	select {
	case line := <-p.output:
		return line
	case <-time.After(patientWait):
		require.FailNow(p.t, fmt.Sprintf("rank %d hangs", p.rank))
		return ""
	}
}

func (p *puppet) signal(s syscall.Signal) {
	require.NoError(p.t, p.cmd.Process.Signal(s))
	for s == syscall.SIGSTOP {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
		require.NoError(p.t, err)
		if strings.Contains(string(stat), ") T ") {
			break
		}
	}
}

func (p *puppet) requireExit(status int) {
	p.t.Helper()
	require.Empty(p.t, p.hear(), "rank %d", p.rank)
	_ = p.cmd.Wait()
	require.Equal(p.t, status, p.cmd.ProcessState.ExitCode(), "rank %d", p.rank)
}

type job []*puppet

// ownLoopbackAddress is one on which no other test is likely to hold any port.
func ownLoopbackAddress() string {
	return fmt.Sprintf("127.%d.%d.2", 1+rand.N(250), rand.N(250))
}

func startJob(t *testing.T, size int, shared bool, env ...string) job {
	env = append(env, fmt.Sprint("WORLD_SIZE=", size), "MASTER_ADDR="+ownLoopbackAddress(), "MASTER_PORT=65535", "TUTTI_TOKEN=secret")
	if !shared {
		env = append(env, "TUTTI_SHM=off")
	}
	var j job
	for rank := range size {
		j = append(j, startPuppet(t, rank, nil, env...))
	}
	j.expect(fmt.Sprint("^open over tcp shared ", shared))
	return j
}

func withAndWithoutSharedMemory(t *testing.T, test func(t *testing.T, shared bool)) {
	for _, shared := range []bool{true, false} {
		t.Run(fmt.Sprint("shared=", shared), func(t *testing.T) { test(t, shared) })
	}
}

func (j job) without(rank int) (rest job) {
	for _, p := range j {
		if p.rank != rank {
			rest = append(rest, p)
		}
	}
	return rest
}

func (j job) tell(order string) job {
	for _, p := range j {
		p.tell(order)
	}
	return j
}

func (j job) expect(pattern string) {
	j[0].t.Helper()
	for _, p := range j {
		require.Regexp(p.t, pattern, p.hear(), "rank %d", p.rank)
	}
}

func (j job) expectWithin(limit time.Duration, pattern string) {
	t := j[0].t
	t.Helper()
	began := time.Now()
	j.expect(pattern)
	t.Log("all answered after", time.Since(began))
	require.Less(t, time.Since(began), limit)
}

// finish has every rank return from Main, and requires that they all succeed.
func (j job) finish() {
	for _, p := range j {
		require.NoError(p.t, p.input.Close())
	}
	for _, p := range j {
		p.requireExit(0)
	}
}
