package collectives_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

const rounds, delay = 5, 100 * time.Millisecond

// withRank2Slow passes its delay on around a ring, and then into a collective.
func withRank2Slow(ctx context.Context, g *collectives.Group) (err error) {
	previous, next := neighbours(g)
	for i := 0; i < rounds && err == nil; i++ {
		if g.Rank() == 2 {
			end := g.Region(`the "work"`)
			time.Sleep(delay)
			end()
			err = steps(sendTo(next), receiveFrom(previous))(ctx, g)
		} else {
			err = steps(receiveFrom(previous), sendTo(next))(ctx, g)
		}
		err = cmp.Or(err, collectives.AllReduce(ctx, g, make([]float64, 128), collectives.Sum))
	}
	return err
}

func TestProfileNamesTheSlowRank(t *testing.T) {
	onEachLauncher(t, 4, func(t *testing.T, l testjob.Launcher) {
		result := runMain(t, l, withRank2Slow, "TUTTI_PROFILE=1")
		require.Zero(t, result.Status, result.Stderr)
		assert.Equal(t, 1, strings.Count(result.Stderr, "tutti: profile of 4 of 4 ranks"), result.Stderr)
		assert.Regexp(t, `AllReduce +collectives/profile_test.go:\d+ +20 +20 KiB `, result.Stderr)
		assert.Regexp(t, `"the \\"work\\"" +collectives/profile_test.go:\d+ +5 `, result.Stderr)
		_, slowest, _ := strings.Cut(result.Stderr, "waited for ")
		assert.True(t, strings.HasPrefix(slowest, "rank 2 on "), result.Stderr)
	})
}

// Rank 0 is stopped for longer than rank 1 offers it the rest of its trace, and its profile.
func TestCloseEndsAfterRank0WasStopped(t *testing.T) {
	t.Parallel()
	onEachLauncher(t, 2, func(t *testing.T, l testjob.Launcher) {
		t.Parallel()
		result := runMain(t, l, func(ctx context.Context, g *collectives.Group) error {
			pid := []int{os.Getpid()}
			if err := collectives.Broadcast(ctx, g, pid, 0); err != nil {
				return err
			}
			if g.Rank() == 0 {
				return cmp.Or(receiveFrom(1)(ctx, g), exec.CommandContext(ctx, "sh", "-c", "kill -STOP $PPID; sleep 13; kill -CONT $PPID").Run())
			}
			defer g.Region("late")()
			return cmp.Or(sendTo(0)(ctx, g), probeUntil(func() (bool, error) {
				stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid[0]) + "/stat")
				return strings.Contains(string(stat), ") T "), err
			}))
		}, "TUTTI_PROFILE=1", "TUTTI_TRACE="+filepath.Join(t.TempDir(), "trace.json"))
		require.Zero(t, result.Status, result.Stderr)
		assert.Contains(t, result.Stderr, "tutti: profile of ")
		assert.Contains(t, result.Stderr, "this rank's trace ends here")
	})
}

func TestProfileLooksPastTheLeadersOfHosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table transcript
		harness.InBubble(t, []int{0, 0, 0, 1, 1, 1, 2, 2}, func(t *testing.T, g *collectives.Group) {
			if g.Rank() == 4 {
				time.Sleep(rounds * delay)
			}
			require.NoError(t, g.Barrier(t.Context()))
		}, func(s *setup.Settings) { s.ProfileOutput = &table })
		_, slowest, _ := strings.Cut(table.String(), "waited for ")
		assert.True(t, strings.HasPrefix(slowest, "rank 4 on host1"), table.String())
	})
}

func TestProgramReadsItsCounters(t *testing.T) {
	harness.Goroutines(t, []int{0, 0}, func(t *testing.T, g *collectives.Group) {
		require.Nil(t, g.Profile())
		g.Region("nothing")()
	})
	harness.Goroutines(t, []int{0, 1}, func(t *testing.T, g *collectives.Group) {
		ctx, other, buf := t.Context(), 1-g.Rank(), make([]int32, 5)
		_, _, line, _ := runtime.Caller(0)
		for range 3 {
			require.NoError(t, collectives.IAllReduce(ctx, g, buf, collectives.Sum).Wait())
			require.NoError(t, collectives.SendRecv(ctx, g.Tag(1), buf, other, buf, other))
			require.NoError(t, errorOf(collectives.AllGatherV(ctx, g, buf[:2])))
		}
		var got []string
		for _, s := range g.Profile() {
			at, _ := strconv.Atoi(strings.TrimPrefix(s.Line, "collectives/profile_test.go:"))
			got = append(got, s.Call, strconv.Itoa(at-line), strconv.Itoa(int(s.Count)), strconv.Itoa(int(s.Bytes)))
			require.True(t, 0 <= s.Waiting && s.Waiting <= s.Total)
		}
		require.Equal(t, "IAllReduce 2 3 60 Wait 2 3 0 SendRecv 3 3 60 AllGatherV 4 3 24", strings.Join(got, " "))
	}, func(s *setup.Settings) { s.Profile = s.Net.Rank() == 1 })
}

type traceEvent struct {
	Name, Ph string
	Pid      int
	Ts, Dur  float64
}

func readTrace(t *testing.T, path, name string, rank int) []traceEvent {
	var trace struct{ TraceEvents []traceEvent }
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &trace))
	return slices.DeleteFunc(trace.TraceEvents, func(e traceEvent) bool { return e.Ph != "X" || e.Name != name || e.Pid != rank })
}

func TestTraceHasEveryCallOfEveryRank(t *testing.T) {
	const many = 20_000 // more than a rank keeps
	onEachLauncher(t, 3, func(t *testing.T, l testjob.Launcher) {
		path := filepath.Join(t.TempDir(), "trace.json")
		result := runMain(t, l, steps(withRank2Slow, func(ctx context.Context, g *collectives.Group) (err error) {
			for i := 0; i < many && err == nil && g.Rank() == 1; i++ {
				err = collectives.SendRecv(ctx, g, []int{0}, 1, []int{0}, 1)
			}
			return err
		}), "TUTTI_TRACE="+path)
		require.Zero(t, result.Status, result.Stderr)
		assert.Empty(t, result.Stderr)
		assert.Len(t, readTrace(t, path, "SendRecv", 1), many)
		assert.Len(t, readTrace(t, path, "AllReduce", 0), rounds)
		assert.Len(t, readTrace(t, path, `the "work"`, 2), rounds)
	})
}

// The second host's clock is an hour ahead. No message may arrive before it was sent, by more
// than half a round trip on a busy machine.
func TestTraceAlignsTheClocksOfHosts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.json")
	harness.Goroutines(t, []int{0, 1, 1}, func(t *testing.T, g *collectives.Group) {
		require.NoError(t, byRank(steps(sendTo(2), receiveFrom(2)), nothing, steps(receiveFrom(0), sendTo(0)))(t.Context(), g))
	}, func(s *setup.Settings) {
		ahead := time.Duration(min(s.Net.Rank(), 1)) * time.Hour
		s.Trace, s.Now = path, func() time.Time { return time.Now().Add(ahead) }
	})
	for _, pair := range [][2]int{{0, 2}, {2, 0}} {
		sent, received := readTrace(t, path, "Send", pair[0])[0], readTrace(t, path, "Recv", pair[1])[0]
		assert.Less(t, sent.Ts, received.Ts+received.Dur+50_000)
	}
}

func TestJobThatFailsLeavesItsTraceAndAProfile(t *testing.T) {
	onEachLauncher(t, 3, func(t *testing.T, l testjob.Launcher) {
		path := filepath.Join(t.TempDir(), "trace.json")
		result := runMain(t, l, steps(inBarrier, byRank(receiveFrom(2), receiveFrom(2), func(context.Context, *collectives.Group) error {
			return errors.New("out of cheese")
		})), "TUTTI_TRACE="+path, "TUTTI_PROFILE=1")
		require.NotZero(t, result.Status)
		assert.Regexp(t, "profile of 1 of 3 ranks.*\n.*\nBarrier", result.Stderr)
		assert.Len(t, readTrace(t, path, "Barrier", 2), 1)
	})
	t.Run("no directory", func(t *testing.T) {
		result := runMain(t, testjob.TCP{Ranks: 2}, nothing, "TUTTI_TRACE=/missing/trace.json")
		assert.Equal(t, 1, result.Status)
		assert.Contains(t, result.Stderr, "TUTTI_TRACE: ")
	})
}
