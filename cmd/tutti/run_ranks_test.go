//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/loopback"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// onEveryHost is onEveryRunner, and each launcher again with its ranks elsewhere.
func onEveryHost(t *testing.T, test func(t *testing.T, r runner)) {
	onEveryRunner(t, test)
	for _, name := range []string{newRunCommand().Flag("mpirun").DefValue, "mpirun.mpich"} {
		t.Run(filepath.Base(name)+" elsewhere", func(t *testing.T) {
			t.Parallel()
			test(t, elsewhere(t, name))
		})
	}
}

// elsewhere has a launcher start its ranks as on another host, from which the
// descriptors of tutti run cannot be seen.
func elsewhere(t *testing.T, name string) runner {
	r := withMpirun(t, name)
	if err := exec.Command("unshare", "--mount", "true").Run(); err != nil {
		t.Skip("a namespace of mounts needs root: ", err)
	}
	r[1] = writeScript(t, `#!/bin/sh
		exec unshare --mount sh -c 'mount -t tmpfs none /proc/$PPID/fd && exec "$@"' sh `+name+` "$@"`)
	return r
}

// withLinkedMPI runs test on those of the runners that suit a program of this build.
func withLinkedMPI(t *testing.T, test func(t *testing.T, r runner, program string)) {
	t.Parallel()
	program := testjob.Build(t, "./testdata/rank")
	t.Run("tcp", func(t *testing.T) { test(t, overTCP, program) })
	for name, where := range map[string]func(*testing.T, string) runner{"mpi": withMpirun, "mpi elsewhere": elsewhere} {
		t.Run(name, func(t *testing.T) {
			testjob.NeedMPI(t)
			t.Parallel()
			m, err := testjob.FindMpirun()
			require.NoError(t, err)
			test(t, where(t, m.Path), program)
		})
	}
}

func lastLine(text string) string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	return lines[len(lines)-1]
}

// begin starts cmd under a deadline, and returns its output.
func begin(t *testing.T, cmd *exec.Cmd) (stdout *bufio.Reader, stderr *bytes.Buffer) {
	pipe, err := cmd.StdoutPipe()
	require.NoError(t, err)
	stderr = new(bytes.Buffer)
	cmd.Stderr = stderr
	require.NoError(t, cmd.Start())
	deadline := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() {
		deadline.Stop()
		_ = cmd.Process.Kill()
	})
	return bufio.NewReader(pipe), stderr
}

// signalWhenReady sends s once two ranks have printed "ready".
func signalWhenReady(t *testing.T, cmd *exec.Cmd, s syscall.Signal) testjob.Result {
	if signal.Ignored(s) { // as under nohup: a child inherits that, but not a handler
		signal.Notify(make(chan os.Signal, 1), s)
	}
	stdout, stderr := begin(t, cmd)
	for range 2 {
		line, err := stdout.ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, "ready\n", line)
	}
	require.NoError(t, cmd.Process.Signal(s))
	rest, err := io.ReadAll(stdout)
	require.NoError(t, err)
	_ = cmd.Wait()
	return testjob.Result{Stdout: string(rest), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}

const idle = `echo ready; while :; do sleep 0.05; done 2>/dev/null`

// The 3 s are more than any launcher gives.
func TestRunGivesRanksTheirGrace(t *testing.T) {
	onEveryHost(t, func(t *testing.T, r runner) {
		cmd := r.script(t, 2, `trap '[ $rank = 1 ] || sleep 3; echo saved $rank; exit 0' TERM HUP; `+idle, "--grace", "1h")
		result := signalWhenReady(t, cmd, syscall.SIGHUP)
		assert.Equal(t, []string{"saved 0", "saved 1"}, sortedLines(result.Stdout))
		assert.Zero(t, result.Status)
		assert.Empty(t, result.Stderr)
	})
}

func TestRunGivesGraceAfterAnotherRankHasFailed(t *testing.T) {
	withLinkedMPI(t, func(t *testing.T, r runner, program string) {
		result := signalWhenReady(t, r.command(t, "-n", "2", "--grace", "1h", "--", program, "save"), syscall.SIGTERM)
		assert.Contains(t, result.Stdout, "saved\n")
		assert.Equal(t, 1, result.Status)
		assert.Equal(t, "tutti run: rank 1 exited with status 1", lastLine(result.Stderr))
	})
}

func TestRunKillsRanksAfterTheirGrace(t *testing.T) {
	onEveryHost(t, func(t *testing.T, r runner) {
		result := signalWhenReady(t, r.script(t, 2, `trap '' TERM; echo ready; sleep 20; echo survived`, "--grace=100ms"), syscall.SIGTERM)
		assert.NotContains(t, result.Stdout, "survived")
		assert.Equal(t, 137, result.Status, result.Stderr)
	})
}

func TestRunForwardsUSR2(t *testing.T) {
	onEveryRunner(t, func(t *testing.T, r runner) {
		result := signalWhenReady(t, r.script(t, 2, `trap 'echo got; exit 0' USR2; `+idle), syscall.SIGUSR2)
		assert.Equal(t, "got\ngot\n", result.Stdout)
		assert.Zero(t, result.Status, result.Stderr)
	})
}

func TestRunNamesTheFirstFailure(t *testing.T) {
	onEveryHost(t, func(t *testing.T, r runner) {
		const follow = `[ $rank = 0 ] || { echo $$ >new; mv new pid; %s; }; until [ -e pid ]; do sleep 0.05; done
			while kill -0 $(cat pid) 2>/dev/null; do sleep 0.05; done; sleep 1; exit 6`
		result := runToEnd(t, r.script(t, 2, fmt.Sprintf(follow, "printf unended >&2; exit 1")))
		assert.Equal(t, 1, result.Status)
		assert.Equal(t, "tutti run: rank 1 exited with status 1", lastLine(result.Stderr))
		assert.NotContains(t, result.Stderr, "tutti-run-report")

		result = runToEnd(t, r.script(t, 2, fmt.Sprintf(follow, "kill -9 $$")))
		assert.Equal(t, 137, result.Status)
		assert.Equal(t, "tutti run: rank 1 was ended by signal 9 (killed)", lastLine(result.Stderr))
	})
}

func TestRunNamesTheRankThatAborted(t *testing.T) {
	withLinkedMPI(t, func(t *testing.T, r runner, program string) {
		command := []string{program, "fail"}
		if r[0] == overTCP[0] { // where rank 1 can be made the last to exit
			command = append([]string{"sh", "-c", `"$@"; status=$?; [ $RANK != 1 ] || sleep 0.5; exit $status`, "sh"}, command...)
		}
		result := runToEnd(t, r.command(t, append([]string{"-n", "3", "--"}, command...)...))
		assert.Equal(t, 1, result.Status)
		assert.Contains(t, result.Stderr, "rank 1: bad input")
		assert.Equal(t, "tutti run: rank 1 exited with status 1", lastLine(result.Stderr))
	})
}

func TestRunNamesARankThatClosedAndThenFailed(t *testing.T) {
	t.Parallel()
	result := runToEnd(t, overTCP.command(t, "-n", "3", "--", testjob.Build(t, "./testdata/rank"), "close"))
	assert.Equal(t, 42, result.Status)
	assert.Equal(t, "tutti run: rank 1 exited with status 42", lastLine(result.Stderr))
}

// Hydra does this to about 4 in 10 jobs in which a rank of a C program exits with 0 too soon.
func TestRunDisbelievesALauncherThatKilledARank(t *testing.T) {
	t.Parallel()
	launcher := writeScript(t, "#!/bin/sh\n[ $1 = --version ] || { shift 2; PMI_RANK=0 \"$@\"; }; exit 0\n")
	result := runToEnd(t, runner{"--mpirun", launcher}.script(t, 1, `kill -9 $PPID`))
	assert.Equal(t, 137, result.Status)
	assert.Contains(t, lastLine(result.Stderr), "rank 0 was ended by signal 9")
}

func TestRunFailsAJobThatARankLeft(t *testing.T) {
	withLinkedMPI(t, func(t *testing.T, r runner, program string) {
		result := runToEnd(t, r.command(t, "-n", "2", "--", program, "vanish"))
		assert.Equal(t, 1, result.Status, result.Stderr)
		if r[0] != overTCP[0] { // where rank 0 names it, and fails
			assert.Equal(t, "tutti run: rank 1 exited with status 0 in mid-job, without finalizing MPI", lastLine(result.Stderr))
		}
	})
}

func TestRunFailsAJobThatARankNeverJoined(t *testing.T) {
	withLinkedMPI(t, func(t *testing.T, r runner, program string) {
		for _, absent := range []string{"0", "1"} {
			result := runToEnd(t, r.script(t, 2, `[ $rank = `+absent+` ] || exec `+program+` size 2>log`))
			assert.Equal(t, 1, result.Status)
			assert.Equal(t, "tutti run: rank "+absent+" exited with status 0 without joining the job, while other ranks waited for it", lastLine(result.Stderr))
			assert.NotContains(t, result.Stderr, "tutti-run-report")
		}
	})
}

// The 3 s are more than tutti run takes to find an absent rank.
func TestRunLetsRanksComeAndGoAtTheirOwnPace(t *testing.T) {
	withLinkedMPI(t, func(t *testing.T, r runner, program string) {
		result := runToEnd(t, r.script(t, 2, `sleep $((3 * rank)); `+program+` size && sleep $((3 * rank))`))
		assert.Equal(t, "a job of 2\na job of 2\n", result.Stdout)
		assert.NotContains(t, result.Stderr, "tutti") // Open MPI 5 may remark on the network
		assert.Zero(t, result.Status)
	})
}

func TestOpenWarnsOfAnAbsentRankAndHonoursItsDeadline(t *testing.T) {
	withLinkedMPI(t, func(t *testing.T, r runner, program string) {
		result := runToEnd(t, r.script(t, 2, `[ $rank = 0 ] || exec sleep 600; exec `+program+` give-up`))
		assert.Equal(t, 4, result.Status, result.Stderr)
		assert.Equal(t, 2, strings.Count(result.Stdout, "deadline: true\n"), result.Stdout)
		assert.Regexp(t, `Open is still waiting for other ranks.* rank=0 .* waited=100ms`, result.Stdout)
	})
}

func TestRunProfile(t *testing.T) {
	onEveryHost(t, func(t *testing.T, r runner) {
		cmd := r.script(t, 2, `echo $TUTTI_PROFILE $TUTTI_STRICT $TUTTI_TRACE`, "--profile")
		cmd.Env = append(cmd.Env, "TUTTI_PROFILE=0", "TUTTI_STRICT=1", "TUTTI_TRACE=a.json")
		assert.Equal(t, "1 1 a.json\n1 1 a.json\n", runToEnd(t, cmd).Stdout)
	})
}

func TestARanksChildDoesNotInheritItsTrace(t *testing.T) {
	withLinkedMPI(t, func(t *testing.T, r runner, program string) {
		for want, args := range map[string][]string{
			"[a.json]\n": {"trace"},
			"[]\n":       {"start", program, "trace"},
			"[b.json]\n": {"start", "env", "TUTTI_TRACE=b.json", program, "trace"},
		} {
			cmd := r.command(t, append([]string{"-n", "2", "--", program}, args...)...)
			cmd.Env = append(cmd.Env, "TUTTI_TRACE=a.json")
			result := runToEnd(t, cmd)
			assert.Equal(t, want+want, result.Stdout, result.Stderr)
		}
	})
}

func TestARanksChildStaysAloneAfterAnExec(t *testing.T) {
	t.Parallel()
	program := testjob.Build(t, "./testdata/rank")
	cmd := overTCP.command(t, "-n", "2", "--", program, "start", program, "exec", program, "size")
	cmd.Env = append(cmd.Env, "TUTTI_START_TIMEOUT=10s")
	result := runToEnd(t, cmd)
	assert.Equal(t, "a job of 1\na job of 1\n", result.Stdout, result.Stderr)
}

// sbatch hands a rank's environment to the next job, whose steps are numbered alike.
func TestAJobThatARankSubmitsIsNotItsChild(t *testing.T) {
	t.Parallel()
	program := testjob.Build(t, "./testdata/rank")
	address, err := loopback.Reserve()
	require.NoError(t, err)
	port := fmt.Sprint("MASTER_PORT=", address.Port())
	const srun = `export SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=$RANK TUTTI_LAUNCHER=slurm; unset RANK WORLD_SIZE; exec "$@"`
	result := runToEnd(t, overTCP.command(t, "-n", "2", "--", "sh", "-c", srun, "sh", program, "start", "env", "SLURM_JOB_ID=8", port, program, "size"))
	assert.Equal(t, "a job of 2\na job of 2\n", result.Stdout, result.Stderr)
}

func TestRunGivesEachAttemptTheWholeInput(t *testing.T) {
	onEveryRunner(t, func(t *testing.T, r runner) {
		const script = `[ $rank = 0 ] || exit 0; [ $TUTTI_ATTEMPT = 3 ] || { head -c ${TUTTI_ATTEMPT}00000 >/dev/null; exit 1; }; cmp - rest && echo whole`
		for _, feed := range []string{`{ read header; "$@"; } <input`, `cat rest | "$@"`} {
			result := runToEnd(t, inShell(r.script(t, 2, script, "--restarts", "2"), `seq 500000 >input; seq 2 500000 >rest; `+feed))
			assert.Equal(t, "whole\n", result.Stdout, feed)
			assert.Zero(t, result.Status, result.Stderr)
		}
	})
}

func TestRunDoesNotRestartOnPartOfTheInput(t *testing.T) {
	t.Parallel()
	result := runToEnd(t, inShell(overTCP.script(t, 1, `cat; exit 5`, "--restarts", "1"), `echo once | TMPDIR=/absent "$@"`))
	assert.Equal(t, "once\n", result.Stdout)
	assert.Equal(t, 5, result.Status)
	assert.Contains(t, result.Stderr, "the standard input cannot be given again")
}

func TestRunShowsAPrompt(t *testing.T) {
	onEveryHost(t, func(t *testing.T, r runner) {
		if m, _ := testjob.Identify(r[1]); m.Flavor == testjob.OpenMPI5 && strings.HasSuffix(t.Name(), "elsewhere") {
			r = append(r, "--output", ":raw") // or the launcher itself holds the prompt back
		}
		cmd := r.script(t, 2, `[ $rank = 1 ] || { printf 'name?'; read name; echo " hello $name"; }`)
		keyboard, err := cmd.StdinPipe()
		require.NoError(t, err)
		stdout, _ := begin(t, cmd)
		prompt, _ := stdout.ReadString('?')
		require.Equal(t, "name?", prompt)
		fmt.Fprintln(keyboard, "Ada")
		rest, _ := io.ReadAll(stdout)
		assert.Equal(t, " hello Ada\n", string(rest))
		assert.NoError(t, cmd.Wait())
	})
}

// writeScript leaves the writing to a child, since a file that any fork of this
// process holds open cannot be run.
func writeScript(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "script")
	require.NoError(t, exec.Command("sh", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, path, text).Run())
	return path
}

func TestRunExplainsABadInterpreter(t *testing.T) {
	onEveryRunner(t, func(t *testing.T, r runner) {
		for line, status := range map[string]int{"#!/absent": 127, "#!/bin/sh\r": 127, "#!/etc/passwd": 126} {
			result := runToEnd(t, r.command(t, "-n", "2", "--", writeScript(t, line+"\n")))
			assert.Equal(t, status, result.Status, line)
			if r[0] == overTCP[0] {
				assert.Contains(t, result.Stderr, fmt.Sprintf("bad interpreter in %q", line))
			}
		}
	})
}

func TestRunDoesNotWaitForARanksDaemon(t *testing.T) {
	onEveryRunner(t, func(t *testing.T, r runner) {
		result := runToEnd(t, r.script(t, 2, `setsid sleep 600 &`))
		assert.Zero(t, result.Status, result.Stderr)
	})
}

func openMPI(t *testing.T) testjob.Mpirun {
	m, err := testjob.Identify(newRunCommand().Flag("mpirun").DefValue)
	if err != nil || m.Flavor == testjob.MPICH {
		t.Skip("this needs Open MPI")
	}
	return m
}

func TestRunYieldsToOpenMPIsOwnSettings(t *testing.T) {
	t.Parallel()
	m := openMPI(t)
	r := runner{"--mpirun", m.Path}
	rankfile := filepath.Join(t.TempDir(), "rankfile")
	require.NoError(t, os.WriteFile(rankfile, []byte("rank 0=localhost slot=0\n"), 0o600))
	const script = `echo $(grep Cpus_allowed_list /proc/self/status) $TUTTI_ATTEMPT $COLOR`
	bound := runToEnd(t, r.script(t, 1, script, "--bind-to", "core")).Stdout
	require.Regexp(t, `^Cpus_allowed_list: \S+ 1\n$`, bound)

	bindings := []string{"--mca hwloc_base_binding_policy core", "--rankfile " + rankfile}
	if m.Flavor == testjob.OpenMPI5 {
		bindings = []string{bindings[0], "--map-by rankfile:file=" + rankfile, "--map-by pe-list=0", "--bindto core"}
	}
	for _, flags := range bindings {
		result := runToEnd(t, r.script(t, 1, script, strings.Fields(flags)...))
		assert.Equal(t, bound, result.Stdout, "%s: %s", flags, result.Stderr)
	}
	result := runToEnd(t, r.script(t, 1, script, "--mca", "mca_base_env_list", "COLOR=teal"))
	assert.Regexp(t, ` 1 teal\n$`, result.Stdout, result.Stderr)
}

func TestARanksChildIsAJobOfItsOwn(t *testing.T) {
	withLinkedMPI(t, func(t *testing.T, r runner, program string) {
		children := map[string][]string{
			"a job of 1\n":             {program, "size"},
			"a job of 2\na job of 2\n": slices.Concat([]string{testjob.Build(t, "."), "run", "-n", "2"}, r, []string{"--", program, "size"}),
		}
		if testjob.HasMPI() {
			children["a job of 1\n"] = []string{"env", "TUTTI_TRANSPORT=mpi", program, "size"}
			children["a job of 1\na job of 1\n"] = []string{"sh", "-c", `"$0" size; "$0" size`, program}
		}
		for want, child := range children {
			result := runToEnd(t, r.command(t, append([]string{"-n", "2", "--", program, "start"}, child...)...))
			assert.Equal(t, want+want, result.Stdout, result.Stderr)
			assert.Zero(t, result.Status)
		}
	})
}

func TestRunOverTCPNeedsNoIPv4(t *testing.T) {
	t.Parallel()
	const isolate = `PATH=$PATH:/usr/sbin:/sbin; exec unshare --net sh -ec 'ip link set lo up; ip -4 addr flush dev lo; ip -6 addr | grep -q ::1; "$@"' sh "$@"`
	if err := inShell(exec.Command("true"), isolate).Run(); err != nil {
		t.Skip("a network namespace with IPv6 needs root and ip: ", err)
	}
	result := runToEnd(t, inShell(overTCP.command(t, "-n", "2", "--", testjob.Build(t, "./testdata/rank"), "size"), isolate))
	assert.Equal(t, "a job of 2\na job of 2\n", result.Stdout, result.Stderr)
}

func TestRunDoesNotHoldARankThatSignalsItsOwnGroup(t *testing.T) {
	onEveryHost(t, func(t *testing.T, r runner) {
		if strings.HasSuffix(t.Name(), "mpich_elsewhere") {
			t.Skip("there it looks like the signal of tutti run, and is held for the grace")
		}
		result := runToEnd(t, r.script(t, 1, `trap '' TERM; kill 0`, "--grace", "1h"))
		assert.Zero(t, result.Status, result.Stderr)
	})
}

func TestRunUnderNohup(t *testing.T) {
	onEveryRunner(t, func(t *testing.T, r runner) {
		result := runToEnd(t, inShell(r.script(t, 1, `cat`, "--restarts", "1"), `"$@" 0>/dev/null`))
		assert.Zero(t, result.Status, result.Stderr)
	})
}

// The stand-in for ssh passes on no variable of ours, and hides our descriptors.
func TestRunReachesOpenMPIsDaemons(t *testing.T) {
	t.Parallel()
	m := openMPI(t)
	if m.Flavor != testjob.OpenMPI4 {
		t.Skip("its daemons do not talk over loopback")
	}
	r := elsewhere(t, m.Path)
	ssh := writeScript(t, "#!/bin/sh\n: >called; shift; exec env -i PATH=\"$PATH\" TMPDIR=\"$TMPDIR\" sh -c \"$*\"\n")
	cmd := r.script(t, 2, `trap 'sleep 3; echo $TUTTI_COLOR $TUTTI_ATTEMPT $TUTTI_PROFILE; exit $rank' TERM; `+idle, "--profile", "--host", "127.0.0.77:2")
	cmd.Env = append(cmd.Env, "TUTTI_COLOR=dark teal", "OMPI_MCA_plm=rsh", "OMPI_MCA_plm_rsh_agent="+ssh)
	result := signalWhenReady(t, cmd, syscall.SIGINT)
	assert.FileExists(t, filepath.Join(cmd.Dir, "called"))
	assert.Equal(t, "dark teal 1 1\ndark teal 1 1\n", result.Stdout)
	assert.Equal(t, "tutti run: rank 1 exited with status 1", lastLine(result.Stderr))
}
