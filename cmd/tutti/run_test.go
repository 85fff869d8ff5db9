//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
)

// A runner holds the flags of tutti run that choose how ranks start.
type runner []string

var overTCP = runner{"--transport", "tcp"}

// rankInShell sets $rank under any launcher.
const rankInShell = `rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$RANK}}; `

// onEveryRunner runs test over TCP, with mpirun (or MPIRUN), and with MPICH's launcher.
func onEveryRunner(t *testing.T, test func(t *testing.T, r runner)) {
	t.Parallel()
	t.Run("tcp", func(t *testing.T) {
		t.Parallel()
		test(t, overTCP)
	})
	for _, name := range []string{newRunCommand().Flag("mpirun").DefValue, "mpirun.mpich"} {
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			test(t, withMpirun(t, name))
		})
	}
}

func withMpirun(t *testing.T, name string) runner {
	m, err := testjob.Identify(name)
	if err != nil {
		t.Skip(err)
	}
	if m.Flavor == testjob.MPICH {
		return runner{"--mpirun", name, "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"}
	}
	return runner{"--mpirun", name}
}

func (r runner) command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command(testjob.Build(t, "."), slices.Concat([]string{"run"}, r, args)...)
	cmd.Dir = t.TempDir()
	// Launchers that start together race to create a shared session directory.
	session, err := os.MkdirTemp("", "run") //nolint:usetesting // a test's own is too long for a socket's path
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(session)) })
	cmd.Env = append(os.Environ(), "TMPDIR="+session, "GOMAXPROCS=", "OMPI_MCA_odls_base_sigkill_timeout=0",
		"OMPI_MCA_oob_tcp_if_include=127.0.0.0/8")
	return cmd
}

func runToEnd(t *testing.T, cmd *exec.Cmd) testjob.Result {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	result, err := testjob.Exec(ctx, cmd)
	require.NoError(t, err, result.Stderr)
	return result
}

func (r runner) script(t *testing.T, ranks int, script string, flags ...string) *exec.Cmd {
	return r.command(t, append(flags, "-n", strconv.Itoa(ranks), "--", "sh", "-c", rankInShell+script)...)
}

// inShell has a script run cmd as "$@".
func inShell(cmd *exec.Cmd, script string) *exec.Cmd {
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", script, "sh"}, cmd.Args...)
	return cmd
}

func sortedLines(text string) []string {
	return slices.Sorted(slices.Values(strings.Split(strings.TrimSuffix(text, "\n"), "\n")))
}

func TestRunGivesRanksTheirArgumentsAndRankZeroTheInput(t *testing.T) {
	onEveryRunner(t, func(t *testing.T, r runner) {
		cmd := r.command(t, "-n", "3", "--", "sh", "-c", rankInShell+`[ $rank != 0 ] || { : >ready; read word; };  printf '[%s]' $rank $word "$@"; echo`,
			"sh", ":", "--mca", "-n", "", `it's "$x"`)
		result := runToEnd(t, inShell(cmd, `{ until [ -e ready ]; do sleep 0.05; done; sleep 0.1; echo typed; } | "$@"`))
		const args = `[:][--mca][-n][][it's "$x"]`
		assert.Equal(t, []string{"[0][typed]" + args, "[1]" + args, "[2]" + args}, sortedLines(result.Stdout))
		assert.Zero(t, result.Status, result.Stderr)
	})
}

func TestRunSharesTheCores(t *testing.T) {
	onEveryRunner(t, func(t *testing.T, r runner) {
		alone := strings.Fields(runToEnd(t, r.script(t, 1, `echo $GOMAXPROCS $(OMP_NUM_THREADS= nproc)`)).Stdout)
		require.Len(t, alone, 2)
		assert.Equal(t, strconv.Itoa(runtime.NumCPU()), alone[1], "a rank alone may run on every core")
		cores, err := strconv.Atoi(alone[0])
		require.NoError(t, err)
		if os.Getenv("GOMAXPROCS") == "" {
			assert.Equal(t, runtime.GOMAXPROCS(0), cores)
		}
		assert.Equal(t, strings.Repeat(fmt.Sprintln(max(cores/3, 1)), 3), runToEnd(t, r.script(t, 3, `echo $GOMAXPROCS`)).Stdout)

		cmd := r.script(t, 1, `echo $GOMAXPROCS`)
		cmd.Env = append(cmd.Env, "GOMAXPROCS=77")
		assert.Equal(t, "77\n", runToEnd(t, cmd).Stdout)
	})
}

func TestRunKeepsLinesWhole(t *testing.T) {
	onEveryRunner(t, func(t *testing.T, r runner) {
		result := runToEnd(t, r.script(t, 3, `for i in $(seq 200); do printf %09000d $rank; echo $rank; done; printf "last $rank" >&2`))
		lines := sortedLines(result.Stdout)
		require.Len(t, lines, 600)
		for i, line := range lines {
			require.True(t, line == fmt.Sprintf("%09000d%[1]d", i/200), "a line of %d bytes", len(line))
		}
		assert.Subset(t, sortedLines(result.Stderr), []string{"last 0", "last 1", "last 2"})
	})
}

func TestRunRestartsAFailedJob(t *testing.T) {
	onEveryRunner(t, func(t *testing.T, r runner) {
		const script = `[ $rank = 1 ] || exit 0; echo attempt $TUTTI_ATTEMPT; [ $TUTTI_ATTEMPT = 3 ] || exit 42`
		result := runToEnd(t, r.script(t, 2, script, "--restarts", "5"))
		assert.Zero(t, result.Status, result.Stderr)
		assert.Equal(t, "attempt 1\nattempt 2\nattempt 3\n", result.Stdout)
		assert.Regexp(t, `attempt 2 of 6 failed: .* exited with status 42; starting attempt 3`, result.Stderr)

		result = runToEnd(t, r.script(t, 2, script, "--restarts=1"))
		assert.Equal(t, 42, result.Status)
		assert.Regexp(t, `attempt 2 of 2 failed: .* 42; giving up`, result.Stderr)
	})
}

func TestRunPassesOtherFlagsToMpirun(t *testing.T) {
	t.Parallel()
	r := withMpirun(t, "mpirun.openmpi")
	result := runToEnd(t, r.script(t, 1, `echo $COLOR`, "-x", "COLOR=teal", "--tag-output", "--bind-to", "none"))
	assert.Regexp(t, `<stdout>: ?teal`, result.Stdout)
}

func TestRunGivesEachTCPJobAFreshToken(t *testing.T) {
	t.Parallel()
	const script = `echo $TUTTI_TOKEN $MASTER_ADDR $WORLD_SIZE; exit 1`
	lines := slices.Compact(sortedLines(runToEnd(t, overTCP.script(t, 3, script, "--restarts", "1")).Stdout))
	require.Len(t, lines, 2, "one for each attempt")
	assert.Regexp(t, `^\w{26,} 127.0.0.1 3$`, lines[0])
}

func TestRunNamesTheRankThatFailedAndEndsTheRest(t *testing.T) {
	t.Parallel()
	result := runToEnd(t, overTCP.script(t, 3, `case $rank in 0) exit 1;; 1) kill -9 $$;; *) trap '' TERM; sleep 600;; esac`))
	assert.Equal(t, 137, result.Status)
	assert.Contains(t, result.Stderr, "rank 1 was ended by signal 9 (killed)")
}

func TestRunReportsLostOutput(t *testing.T) {
	t.Parallel()
	result := runToEnd(t, inShell(overTCP.script(t, 1, `echo result`), `"$@" >/dev/full`))
	assert.Equal(t, 1, result.Status)
	assert.Contains(t, result.Stderr, "the job's output was lost")
}

func TestRunRefusesBadCommandLines(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"-n 2":                                     "no program to run",
		"-- true":                                  "-n must give the number of ranks",
		"-n two -- true":                           `invalid argument "two"`,
		"-n2 --restarts -1 -- true":                "--restarts must be 0 or more",
		"-n2 --grace -1s -- true":                  "--grace must be 0 or more",
		"-np 2 --transport udp true":               `--transport must be mpi or tcp, not "udp"`,
		"-n 2 --hostfile hosts true":               "unknown flag --hostfile: if it is for mpirun, put --",
		"-n 2 --transport tcp --restart 1 -- true": "unknown flag --restart",
		"-n 99999 --transport tcp -- true":         "at most 4096 ranks",
		"-n 2 --mpirun ./absent -- true":           "or use --transport tcp",
	} {
		result := runToEnd(t, runner{}.command(t, strings.Fields(line)...))
		assert.Equal(t, 1, result.Status, line)
		assert.Contains(t, result.Stderr, want, line)
	}
	result := runToEnd(t, runner{}.command(t, "-n", "2", "--restarts", "3", "--", "./absent"))
	assert.Equal(t, 127, result.Status)
	assert.NotContains(t, result.Stderr, "attempt")
	assert.Contains(t, runToEnd(t, runner{}.command(t, "--help")).Stdout, "--restarts")
}

// A liveRun is a job of two ranks that runs while the test looks on. Each rank
// has a child in a session of its own, which no signal to the job reaches. It
// closes its descriptors, or MPICH's launcher would wait for it.
type liveRun struct {
	cmd    *exec.Cmd
	stdout *bufio.Scanner
	stderr *bytes.Buffer
	pids   []int // of each rank's parent, the rank, and its child
}

func (r runner) startLive(t *testing.T, traps string) *liveRun {
	script := traps + `
		setsid bash -c 'for fd in $(ls /proc/$$/fd); do eval "exec $fd>&-"; done; exec sleep 120' &
		echo $PPID $$ $!
		until [ -e finish ]; do sleep 0.05; done`
	live := &liveRun{cmd: r.script(t, 2, script, "--restarts", "3")}
	live.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, stderr := begin(t, live.cmd)
	live.stdout, live.stderr = bufio.NewScanner(stdout), stderr
	for range 2 {
		require.True(t, live.stdout.Scan())
		var parent, rank, child int
		_, err := fmt.Sscan(live.stdout.Text(), &parent, &rank, &child)
		require.NoError(t, err)
		live.pids = append(live.pids, parent, rank, child)
	}
	return live
}

func (l *liveRun) wait() (status int) {
	_ = l.cmd.Wait()
	return l.cmd.ProcessState.ExitCode()
}

func processState(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "Z"
	}
	return strings.Fields(string(stat))[2]
}

func (l *liveRun) leftBehind() []int {
	return slices.DeleteFunc(slices.Clone(l.pids), func(pid int) bool { return processState(pid) == "Z" })
}

func TestRunLeavesNoProcessBehind(t *testing.T) {
	onEveryRunner(t, func(t *testing.T, r runner) {
		t.Run("after success", func(t *testing.T) {
			live := r.startLive(t, "")
			require.Len(t, live.leftBehind(), 6)
			require.NoError(t, os.WriteFile(filepath.Join(live.cmd.Dir, "finish"), nil, 0o600))
			assert.Zero(t, live.wait())
			assert.Empty(t, live.leftBehind())
		})
		t.Run("when its process group is killed", func(t *testing.T) {
			live := r.startLive(t, "")
			require.NoError(t, syscall.Kill(-live.cmd.Process.Pid, syscall.SIGKILL))
			live.wait() // for the supervisor too, which holds stderr
			assert.Eventually(t, func() bool { return len(live.leftBehind()) == 0 }, time.Minute, 10*time.Millisecond)
			assert.NotContains(t, live.stderr.String(), "attempt")
		})
	})
}

func TestRunLeavesNoProcessBehindWhenTheSupervisorIsKilled(t *testing.T) {
	t.Parallel()
	live := overTCP.startLive(t, "")
	require.NoError(t, syscall.Kill(live.pids[0], syscall.SIGKILL))
	assert.Equal(t, 137, live.wait())
	assert.Empty(t, live.leftBehind())
}

func TestRunDoesNotRetryAnInterrupt(t *testing.T) {
	onEveryRunner(t, func(t *testing.T, r runner) {
		for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			live := r.startLive(t, "")
			require.NoError(t, live.cmd.Process.Signal(s))
			assert.Positive(t, live.wait())
			assert.NotContains(t, live.stderr.String(), "attempt")
			assert.Empty(t, live.leftBehind())
		}
	})
}

func TestRunForwardsSignals(t *testing.T) {
	t.Parallel()
	live := overTCP.startLive(t, `trap 'echo USR1' USR1; trap 'echo TERM; exit 7' TERM`)
	for _, step := range []struct {
		signal syscall.Signal
		echo   string
	}{{syscall.SIGUSR1, "USR1"}, {syscall.SIGTERM, "TERM"}} {
		require.NoError(t, live.cmd.Process.Signal(step.signal))
		for range 2 {
			require.True(t, live.stdout.Scan())
			assert.Equal(t, step.echo, live.stdout.Text())
		}
	}
	assert.Equal(t, 7, live.wait())
}

func TestRunKillsOnASecondInterrupt(t *testing.T) {
	t.Parallel()
	live := overTCP.startLive(t, `trap '' TERM`)
	go func() {
		for live.cmd.Process.Signal(syscall.SIGTERM) == nil {
			time.Sleep(100 * time.Millisecond)
		}
	}()
	began := time.Now()
	assert.Equal(t, 137, live.wait())
	assert.Less(t, time.Since(began), 30*time.Second, "that is the grace of a single interrupt")
}

func TestRunStopsAndContinuesWithItsRanks(t *testing.T) {
	t.Parallel()
	live := overTCP.startLive(t, `echo $PPID $$ $$; exec sleep 120`)
	for _, s := range []syscall.Signal{syscall.SIGTSTP, syscall.SIGCONT} {
		require.NoError(t, live.cmd.Process.Signal(s))
		for _, pid := range []int{live.cmd.Process.Pid, live.pids[1], live.pids[4]} {
			require.Eventually(t, func() bool { return (processState(pid) == "T") == (s == syscall.SIGTSTP) }, time.Minute, time.Millisecond)
		}
	}
	require.NoError(t, live.cmd.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, 143, live.wait())
}
