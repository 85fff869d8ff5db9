//go:build linux

package collectives_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

const programVariable = "COLLECTIVES_TEST_PROGRAM"

// runMain runs a whole program: each rank is this test again, inside Main.
func runMain(t *testing.T, l testjob.Launcher, run func(ctx context.Context, g *collectives.Group) error, env ...string) testjob.Result {
	t.Helper()
	if os.Getenv(programVariable) != "" {
		collectives.Main(run)
		os.Exit(0)
	}
	p := testjob.Self(t)
	p.Env = append(append(p.Env, programVariable+"=1"), env...)
	return testjob.Run(t, l, p)
}

func onEachLauncher(t *testing.T, ranks int, test func(t *testing.T, l testjob.Launcher)) {
	t.Run("mpi", func(t *testing.T) {
		testjob.NeedMPI(t)
		test(t, testjob.MPI{Ranks: ranks})
	})
	t.Run("tcp", func(t *testing.T) { test(t, testjob.TCP{Ranks: ranks}) })
}

func TestFailureOfOneRankEndsTheJob(t *testing.T) {
	for cause, fail := range map[string]func() error{
		"out of cheese":       func() error { return errors.New("out of cheese") },
		"panic: boom":         func() error { panic("boom") },
		"ended its goroutine": func() error { runtime.Goexit(); return nil },
	} {
		t.Run(cause, func(t *testing.T) {
			onEachLauncher(t, 3, func(t *testing.T, l testjob.Launcher) {
				result := runMain(t, l, func(ctx context.Context, g *collectives.Group) error {
					if g.Rank() == 1 {
						fmt.Println("failing at", time.Now().UnixMilli())
						return fail()
					}
					return g.Barrier(ctx)
				})
				assert.NotZero(t, result.Status)
				assert.Regexp(t, "rank 1: .*"+cause, result.Stderr)
				var failedAt int64
				_, after, _ := strings.Cut(result.Stdout, "failing at")
				_, err := fmt.Sscan(after, &failedAt)
				require.NoError(t, err)
				assert.Less(t, time.Since(time.UnixMilli(failedAt)), 5*time.Second)
			})
		})
	}
}

func TestRankThatReturnsEarlyDoesNotHangTheJob(t *testing.T) {
	onEachLauncher(t, 3, func(t *testing.T, l testjob.Launcher) {
		result := runMain(t, l, func(ctx context.Context, g *collectives.Group) error {
			if g.Rank() == 1 {
				return nil
			}
			return g.Barrier(ctx)
		})
		assert.NotZero(t, result.Status)
		assert.Contains(t, result.Stderr, "rank 1 closed the group")
	})
}

func TestSignalCancelsTheContext(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			result := runMain(t, testjob.Direct{}, func(ctx context.Context, g *collectives.Group) error {
				if err := syscall.Kill(os.Getpid(), signal); err != nil {
					return err
				}
				return collectives.Recv(ctx, g, []int{0}, 0)
			})
			assert.Equal(t, 1, result.Status)
			assert.Contains(t, result.Stderr, "context canceled")
		})
	}
}

func TestEnvironmentChoosesTheTransport(t *testing.T) {
	for name, c := range map[string]struct {
		env  []string
		says string // on either stream
	}{
		"no launcher":           {nil, "in-process, 1 rank"},
		"one rank by hand":      {[]string{"RANK=0", "WORLD_SIZE=1"}, "in-process, 1 rank"},
		"a shell under srun":    {[]string{"SLURM_PROCID=0", "SLURM_STEP_NUM_TASKS=1"}, "in-process, 1 rank"},
		"no master":             {[]string{"RANK=1", "WORLD_SIZE=2"}, "MASTER_ADDR"},
		"no rank":               {[]string{"WORLD_SIZE=2"}, "RANK"},
		"an indexed job":        {[]string{"JOB_COMPLETION_INDEX=0"}, "WORLD_SIZE"},
		"another MPI's":         {[]string{"PMI_RANK=1", "PMI_SIZE=4", "MPI_LOCALRANKID=1"}, "tutti: rank 1: collectives: Open"},
		"MPI under RANK":        {[]string{"TUTTI_TRANSPORT=mpi", "RANK=0", "WORLD_SIZE=2"}, "tutti: rank 0: collectives: Open"},
		"unknown transport":     {[]string{"TUTTI_TRANSPORT=pigeon"}, `TUTTI_TRANSPORT is "pigeon"`},
		"unknown memory switch": {[]string{"TUTTI_SHM=0ff"}, `TUTTI_SHM is "0ff"`},
		"bad warning":           {[]string{"TUTTI_STALL_WARNING=60"}, `TUTTI_STALL_WARNING is "60"`},
	} {
		t.Run(name, func(t *testing.T) {
			result := runMain(t, testjob.Direct{}, func(_ context.Context, g *collectives.Group) error {
				fmt.Printf("%s, %d rank\n", g.Transport(), g.Size())
				return nil
			}, c.env...)
			assert.Contains(t, result.Stdout+result.Stderr, c.says)
			assert.Equal(t, strings.HasPrefix(c.says, "in-process"), result.Status == 0, result.Stderr)
		})
	}
}

func TestPrintfKeepsLinesWhole(t *testing.T) {
	const ranks, lines = 3, 10
	line := func(rank Rank, i int) string { return strings.Repeat(fmt.Sprint(rank), 1+i*2500) }
	onEachLauncher(t, ranks, func(t *testing.T, l testjob.Launcher) {
		result := runMain(t, l, func(_ context.Context, g *collectives.Group) error {
			for i := 0; i < lines; i += 2 {
				g.Printf("%s\n%s", line(g.Rank(), i), line(g.Rank(), i+1))
			}
			return nil
		})
		require.Zero(t, result.Status, result.Stderr)
		for rank := range Rank(ranks) {
			rest := result.Stdout
			for i := range lines {
				var found bool
				_, rest, found = strings.Cut(rest, fmt.Sprintf("[rank %d] %s\n", rank, line(rank, i)))
				require.True(t, found, "line %d of rank %d", i, rank)
			}
		}
	})
}

func TestSmallOrFullDevShm(t *testing.T) {
	testjob.NeedMPI(t)
	for _, state := range []testjob.Shm{testjob.Shm64MB, testjob.ShmFull} {
		t.Run(string(state), func(t *testing.T) {
			// TCP, since the MPI libraries have their own trouble with a full /dev/shm.
			harness.Processes(t, testjob.Hosts{Ranks: []int{2}, Shm: state}, sharing(true, func(t *testing.T, g *collectives.Group) {
				buf := slices.Repeat([]float64{1}, 80<<20/8)
				require.NoError(t, collectives.AllReduce(t.Context(), g, buf, collectives.Sum))
				require.Equal(t, 2.0, slices.Min(buf))
				require.NotZero(t, collectives.Moved(g))
			}), "TUTTI_TRANSPORT=tcp", "MASTER_ADDR=127.0.0.1", "MASTER_PORT=29500")
		})
	}
}

func sharedMappings(t *testing.T) (lines []string) {
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	for line := range strings.Lines(string(maps)) {
		if strings.Contains(line, "tutti-") {
			lines = append(lines, line)
		}
	}
	return lines
}

// The memory has no name in any file system, so no kill can leave it behind.
func TestSharedMemoryHasNoName(t *testing.T) {
	harness.Processes(t, testjob.TCP{Ranks: 2}, func(t *testing.T, g *collectives.Group) {
		require.NoError(t, collectives.AllReduce(t.Context(), g, make([]int, 1<<17), collectives.Sum))
		mappings := sharedMappings(t)
		require.Len(t, mappings, 3, "for messages, slots and stages")
		for _, line := range mappings {
			require.Regexp(t, `/memfd:tutti-\w+ \(deleted\)`, line)
		}
	})
}

func TestAnotherUserCannotOpenSharedMemory(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	region, address, err := shm.System{}.Create(4096)
	require.NoError(t, err)
	defer region.Unmap()
	defer region.Unlist()
	read := func(uid uint32) error {
		cat := exec.CommandContext(t.Context(), "cat", fmt.Sprintf("/proc/%d/fd/%d", address.PID, address.FD))
		cat.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		return cat.Run()
	}
	require.NoError(t, read(0))
	require.Error(t, read(65534))

	address.Nonce[0]++
	_, err = shm.System{}.Attach(address, 4096)
	require.ErrorContains(t, err, "not the job's memory")
}

func TestCloseLeavesNothing(t *testing.T) {
	onEachLauncher(t, 3, func(t *testing.T, l testjob.Launcher) {
		testjob.InRanks(t, l, func(t *testing.T) {
			running := goleak.IgnoreCurrent()
			g, err := collectives.Open(t.Context())
			require.NoError(t, err)
			sub, err := g.NewGroup(t.Context(), everyone(g)) // left open
			require.NoError(t, err)
			checkOrderAroundARing(t, sub)
			require.NoError(t, collectives.AllReduce(t.Context(), sub, make([]int, 1<<17), collectives.Sum))
			require.NotEmpty(t, sharedMappings(t))

			require.NoError(t, g.Close())
			require.Empty(t, sharedMappings(t))
			descriptors, err := filepath.Glob("/proc/self/fd/*")
			require.NoError(t, err)
			for _, fd := range descriptors {
				target, _ := os.Readlink(fd) // Glob's own is gone
				require.NotContains(t, target, "memfd:tutti")
			}
			goleak.VerifyNone(t, running)
		})
	})
}

func processorTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestWaitingRankSleeps(t *testing.T) {
	if testing.Short() {
		t.Skip("short runs are for the race detector, which doubles the cost")
	}
	const settle, watched = 100 * time.Millisecond, time.Second
	for _, shm := range []string{"on", "off"} {
		t.Run("shm "+shm, func(t *testing.T) {
			t.Parallel()
			onEachLauncher(t, 3, func(t *testing.T, l testjob.Launcher) {
				harness.Processes(t, l, func(t *testing.T, g *collectives.Group) {
					// Rank 0 waits in a collective, and rank 1 for a message.
					wait := func() error { return g.Barrier(t.Context()) }
					switch g.Rank() {
					case 1:
						wait = func() error { return collectives.Recv(t.Context(), g, []int{}, 2) }
					case 2:
						time.Sleep(2*settle + watched)
						require.NoError(t, collectives.Send(t.Context(), g, []int{}, 1))
					}
					if g.Rank() < 2 {
						used := make(chan time.Duration)
						time.AfterFunc(settle, func() {
							before := processorTime(t)
							time.Sleep(watched)
							used <- processorTime(t) - before
						})
						require.NoError(t, wait())
						share := float64(<-used) / float64(watched)
						t.Logf("%.1f%% of a core", 100*share)
						require.Less(t, share, 0.05)
					}
					if g.Rank() > 0 {
						require.NoError(t, g.Barrier(t.Context()))
					}
				}, "TUTTI_SHM="+shm)
			})
		})
	}
}

func TestSharedMemoryCallsAllocateNothing(t *testing.T) {
	onEachLauncher(t, 2, func(t *testing.T, l testjob.Launcher) {
		harness.Processes(t, l, func(t *testing.T, g *collectives.Group) {
			ctx := t.Context()
			for _, n := range []int{1, 128, 20_000} {
				buf, all := make([]float64, n), make([]float64, 2*n)
				swapped := slices.Clone(all)
				var err error
				allocations := testing.AllocsPerRun(200, func() {
					err = errors.Join(err, g.Barrier(ctx),
						collectives.AllReduce(ctx, g, buf, collectives.Sum),
						collectives.Reduce(ctx, g, buf, collectives.Max, 1),
						collectives.ReduceScatter(ctx, g, buf, all, collectives.Sum),
						collectives.Broadcast(ctx, g, buf, 0),
						collectives.AllGather(ctx, g, all, buf),
						collectives.AllToAll(ctx, g, swapped, all))
				})
				require.NoError(t, err)
				require.Zero(t, allocations, "%d elements", n)
			}
			require.Zero(t, testing.AllocsPerRun(30, func() {
				if g.Rank() == 1 {
					time.Sleep(25 * time.Millisecond)
				}
				_ = g.Barrier(ctx) // tested above
			}), "waiting for a late rank")
			require.Zero(t, testing.AllocsPerRun(8, func() { time.Sleep(250 * time.Millisecond) }),
				"between calls, which on a slow machine would count above")
			require.NoError(t, g.Barrier(ctx), "or one rank's Close would count in the other's last run")
		})
	})
}

func awaitStop(pid int) {
	for {
		var state rune
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if _, err := fmt.Sscanf(string(stat), "%d %s %c", new(int), new(string), &state); err != nil || state == 'T' {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// The reader stops for longer than rank 0 has to answer.
func TestPrintfRepeatsNoLineWhenItsReaderPauses(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for a short run")
	}
	t.Parallel()
	var own transcript
	var pause sync.Once
	first := transcript{onWrite: func(string) { pause.Do(func() { time.Sleep(6 * time.Second) }) }}
	harness.Goroutines(t, []int{0, 0, 1}, func(t *testing.T, g *collectives.Group) {
		for i := 0; i < 3 && g.Rank() > 0; i++ {
			g.Printf("line %d", i)
		}
		require.NoError(t, g.Barrier(t.Context()))
	}, func(s *setup.Settings) { s.Output = []io.Writer{&first, &own, &own}[s.Net.Rank()] })
	lines := slices.Sorted(strings.Lines(first.String() + own.String()))
	require.Equal(t, "[rank 1] line 0\n[rank 1] line 1\n[rank 1] line 2\n[rank 2] line 0\n[rank 2] line 1\n[rank 2] line 2\n", strings.Join(lines, ""))
}

func TestGroupsBeyondTheLimitOnMappingsDoWithoutAndSaySo(t *testing.T) {
	var log transcript
	harness.Opening(t, testjob.TCP{Ranks: 2}, func(t *testing.T, g *collectives.Group) {
		var regions []*shm.Region
		for g.Rank() == 1 {
			region, _, err := shm.System{}.Create(1)
			if err != nil {
				break
			}
			region.Unlist()
			regions = append(regions, region)
			require.Less(t, len(regions), 20_000)
		}
		for range 2 {
			sub := subgroup(t, g, everyone(g))
			require.False(t, sub.SharedMemory())
			require.NoError(t, sub.Barrier(t.Context()))
		}
		require.EqualValues(t, g.Rank(), strings.Count(log.String(), "level=WARN msg=\"tutti: a group does without shared memory"), log.String())
		for _, region := range regions {
			region.Unmap()
		}
		require.True(t, subgroup(t, g, everyone(g)).SharedMemory())
	}, []collectives.Option{log.logger()})
}
