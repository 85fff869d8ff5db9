package testjob

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func shell(script string, args ...string) Program {
	return Program{Path: "sh", Args: append([]string{"-c", script, "sh"}, args...)}
}

func needMpirun(t *testing.T) {
	t.Helper()
	if _, err := FindMpirun(); err != nil {
		t.Skip(err)
	}
}

func TestRunReturnsOutputAndStatus(t *testing.T) {
	p := shell(`echo "$WORD"; echo oops >&2; exit 3`)
	p.Env = []string{"WORD=two words"}
	job := Run(t, Direct{}, p)
	require.Equal(t, Result{"two words\n", "oops\n", 3, job.Elapsed}, job)
	require.Equal(t, 128+9, Run(t, Direct{}, shell("kill -9 $$")).Status)
}

func TestAStoppedJobLeavesNoProcess(t *testing.T) {
	t.Parallel()
	needMpirun(t)
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		t.Skip(err)
	}
	pidFile := t.TempDir() + "/pids"
	pids := func() []string {
		text, _ := os.ReadFile(pidFile)
		return strings.Fields(string(text))
	}
	ctx, cancel := context.WithTimeout(t.Context(), DefaultTimeout)
	defer cancel()
	go func() {
		for len(pids()) < 2 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	stubborn := shell(`trap "" TERM; setsid sh -c 'echo $$ >>"$0"; exec sleep 600' "$1" >/dev/null 2>&1; true`, pidFile)
	_, err := MPI{Ranks: 2}.Launch(ctx, stubborn)
	require.ErrorIs(t, err, context.Canceled)
	for _, pid := range pids() {
		require.Eventually(t, func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		}, time.Minute, time.Millisecond)
	}
}

func TestHostsHaveTheirOwnNamesAndMemory(t *testing.T) {
	needMpirun(t)
	for shm, want := range map[Shm]string{Shm64MB: "65536", ShmFull: "0"} {
		t.Run(string(shm), func(t *testing.T) {
			job := Run(t, Hosts{Ranks: []int{2, 1}, Shm: shm}, shell(`echo $(hostname):$(df -k --output=avail /dev/shm | tail -1)`))
			require.Zero(t, job.Status, job.Stderr)
			require.ElementsMatch(t, []string{"host1:" + want, "host1:" + want, "host2:" + want},
				strings.Fields(strings.ReplaceAll(job.Stdout, ": ", ":")))
		})
	}
}

func TestInRanksReportsWhatRanksDo(t *testing.T) {
	needMpirun(t)
	forever := func() { time.Sleep(time.Hour) }
	for _, tc := range []struct {
		name    string
		rank1   func(t *testing.T)
		rank0   func()
		timeout time.Duration
		status  int
		want    string
	}{
		{"pass", func(t *testing.T) { t.Log("fine") }, func() {}, 0, 0, `rank 1 passed:\s+\S+ fine`},
		{"skip", func(t *testing.T) { t.Skip("not here") }, func() {}, 0, 0, `(?s)not here.*--- SKIP`},
		{"Fatal", func(t *testing.T) { t.Fatal("wrong sum") }, forever, 0, 1, `(?s)rank 1 failed:.*wrong sum`},
		{"Error, then a hang", func(t *testing.T) { t.Error("wrong sum"); forever() }, forever, 0, 1,
			`(?s)rank 1 failed:.*wrong sum`},
		{"panic", func(*testing.T) { panic("no cheese") }, forever, 0, 1, `(?s)rank 1 .*panic: no cheese`},
		{"exit 0", func(*testing.T) { os.Exit(0) }, func() {}, 0, 1, `rank 1 did not finish`},
		{"hang", func(*testing.T) { forever() }, forever, time.Second, 1, `stopped at its deadline of 1s`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			if os.Getenv("UNDER_TEST") != "" {
				if tc.name == "Fatal" { // each of two calls must find its own body
					InRanks(t, Direct{}, func(*testing.T) {})
				}
				InRanks(t, MPI{Ranks: 2}, func(t *testing.T) {
					if strings.HasSuffix(t.Name(), "rank1") {
						tc.rank1(t)
					} else {
						tc.rank0()
					}
				})
				return
			}
			p := Self(t)
			p.Env = append(p.Env, "UNDER_TEST=1", "TUTTI_TEST_TIMEOUT="+tc.timeout.String())
			test := Run(t, Direct{}, p)
			require.Equal(t, tc.status, test.Status, test.Stdout)
			require.Regexp(t, tc.want, test.Stdout)
			if tc.timeout == 0 {
				require.NotContains(t, test.Stdout, "deadline")
			}
		})
	}
}
