package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// A stop makes a job save only when it gets SIGTERM, which one of its ranks sends.
type stop struct {
	Rank       collectives.Rank
	ToLauncher bool
	After      time.Duration
	SaveTakes  time.Duration // 0 for a job that saves every round
}

// launcherVariable holds the process id of the launcher.
const launcherVariable = "CHECKPOINT_TEST_LAUNCHER"

func (s stop) arm(g *collectives.Group) {
	onStep = func(_ collectives.Rank, reached step) {
		if reached == stepSynced {
			time.Sleep(s.SaveTakes) // a slow disk
		}
	}
	pid := os.Getpid()
	if s.ToLauncher {
		pid, _ = strconv.Atoi(os.Getenv(launcherVariable))
	}
	if g.Rank() == s.Rank && pid > 1 {
		time.AfterFunc(s.After, func() { _ = syscall.Kill(pid, syscall.SIGTERM) })
	}
}

// An elastic state has the same contents on any number of ranks, however it is cut.
type elastic struct {
	global   struct{ Round, Mix uint64 }
	counters map[collectives.Rank]uint64 // local: a rank has those whose key, modulo the size, is its own
	field    Box[uint64]
}

func (e *elastic) load(ctx context.Context, s *Store) error {
	cut := []int{1, 1, 1}
	cut[s.g.Size()%3] = int(s.g.Size())
	e.field = numbered(blockOf[uint64]("field", []int{30, 70, 200}, cut, s.g.Rank()), 1)
	e.counters = map[collectives.Rank]uint64{}
	if _, err := s.LoadSharded(ctx, &e.global, nil, e.field); err != nil {
		return err
	}
	for key := s.g.Rank(); key < 10; key += s.g.Size() {
		var old map[collectives.Rank]uint64
		if s.SavedRanks() > 0 {
			if err := s.LoadLocalOf(ctx, key%s.SavedRanks(), &old); err != nil {
				return err
			}
		}
		e.counters[key] = old[key]
	}
	return nil
}

// advance mixes all of the state into all of it, in integers, so that any slip shows.
func (e *elastic) advance(ctx context.Context, g *collectives.Group) error {
	sum := []uint64{0}
	for number, element := range e.field.elements() {
		*element = *element*6364136223846793005 + e.global.Mix
		sum[0] += (*element ^ *element>>29) * uint64(2*number+1)
	}
	for key := range e.counters {
		e.counters[key] = e.counters[key]*31 + e.global.Mix + uint64(key)
		sum[0] += e.counters[key] * uint64(2*key+1)
	}
	err := collectives.AllReduce(ctx, g, sum, collectives.Sum)
	e.global.Round, e.global.Mix = e.global.Round+1, sum[0]
	return err
}

// runElastic is a job that may resume on any number of ranks.
func (j *job) runElastic(signalled context.Context, g *collectives.Group) error {
	ctx, start := context.WithoutCancel(signalled), time.Now()
	s, err := Open(ctx, g, j.Dir)
	if err != nil {
		return err
	}
	var e elastic
	if err := e.load(ctx, s); err != nil {
		return err
	}
	j.note("loaded %d", e.global.Round)
	if j.Stop.SaveTakes > 0 {
		j.Stop.arm(g)
	}
	for j.round = int(e.global.Round); j.round < j.Rounds; j.round++ {
		if err := e.advance(ctx, g); err != nil {
			return err
		}
		j.note("finished %d", e.global.Round)
		stop, err := g.ShouldStop(signalled)
		if err == nil && (stop || j.Stop.SaveTakes == 0) {
			err = s.SaveSharded(ctx, &e.global, e.counters, e.field)
		}
		if err != nil || stop {
			return cmp.Or(err, s.Close())
		}
	}
	j.note("took %d", time.Since(start))
	j.note("result %x", e.global.Mix)
	return s.Close()
}

// resized is l with another number of ranks.
func resized(l testjob.Launcher, ranks int) testjob.Launcher {
	if _, ok := l.(testjob.MPI); ok {
		return testjob.MPI{Ranks: ranks}
	}
	return testjob.TCP{Ranks: ranks}
}

func TestKillWhileSavingShardsAndResumeOnOtherRanks(t *testing.T) {
	points := []struct {
		rank      collectives.Rank
		step      step
		skip      int
		committed bool
	}{
		{1, stepWriting, 0, false},
		{1, stepWritten, 0, false},           // its shards, but not its local state
		{coordinator, stepWritten, 1, false}, // the index
		{coordinator, stepAgreed, 0, false},
		{coordinator, stepRenamed, 0, true},
	}
	rounds := 2 * len(points)
	want := job{Dir: t.TempDir(), Rounds: rounds, Elastic: true}.launch(t, testjob.TCP{Ranks: 1}, kill{}).result
	onEachTransport(t, func(t *testing.T, l testjob.Launcher) {
		j, saved := job{Dir: t.TempDir(), Rounds: rounds, Elastic: true}, 0
		for n, p := range points {
			a := j.launch(t, resized(l, 2+n%3), kill{Ranks: []collectives.Rank{p.rank}, Round: 2*n + 1, Step: p.step, Skip: p.skip})
			require.True(t, a.killed)
			require.NotContains(t, a.Stderr, "WARN")
			require.Equal(t, saved, a.loaded)
			if saved = 2*n + 1; p.committed {
				saved++
			}
		}
		a := j.launch(t, resized(l, 5), kill{})
		assert.Equal(t, saved, a.loaded)
		assert.Equal(t, want, a.result)
	})
}

// A tuttiRun starts ranks with that command, and tells them its process id.
type tuttiRun struct{ command, env []string }

func (tuttiRun) Size() int { return jobRanks }

func (l tuttiRun) Launch(ctx context.Context, p testjob.Program) (testjob.Result, error) {
	script := fmt.Sprintf(`%s=$$ exec "$@"`, launcherVariable)
	p.Path, p.Args = "/bin/sh", slices.Concat([]string{"-c", script, "sh"}, l.command, []string{"-n", strconv.Itoa(jobRanks), "--", p.Path})
	p.Env = append(p.Env, l.env...)
	return testjob.Direct{}.Launch(ctx, p)
}

// tuttiRunOnMPI uses the launcher that suits this build, and keeps it off the network.
func tuttiRunOnMPI(t *testing.T, tutti string) tuttiRun {
	m, err := testjob.FindMpirun()
	require.NoError(t, err)
	l := tuttiRun{
		[]string{tutti, "run", "--mpirun", m.Path},
		[]string{"TMPDIR=" + t.TempDir(), "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=^tcp,ofi,openib", "OMPI_MCA_oob_tcp_if_include=127.0.0.0/8", "UCX_TLS=self,sm"},
	}
	if m.Flavor == testjob.MPICH {
		l.command = append(l.command, "-hosts", "127.0.0.1", "-localhost", "127.0.0.1")
	}
	return l
}

// lastSave sends SIGTERM at a random moment to a job whose Save takes 3 s.
func lastSave(t *testing.T, l testjob.Launcher) {
	_, toLauncher := l.(tuttiRun)
	j := job{Dir: t.TempDir(), Rounds: 1 << 30, Elastic: true}
	j.Stop = stop{rand.N[collectives.Rank](jobRanks), toLauncher, rand.N(300 * time.Millisecond), 3 * time.Second}
	t.Logf("%+v", j.Stop)
	overwrite(t, j.tracePath(), nil)
	stopped := j.read(t, testjob.Run(t, l, programFor(t, "job", j)))
	require.Positive(t, stopped.finished, stopped.Stderr)
	if !toLauncher {
		require.Zero(t, stopped.Status, stopped.Stderr)
	}

	j.Rounds, j.Stop = stopped.finished+1, stop{}
	resumed := j.launch(t, testjob.TCP{Ranks: 2}, kill{})
	require.Equal(t, stopped.finished, resumed.loaded, stopped.Stderr)
	j.Dir = t.TempDir()
	assert.Equal(t, j.launch(t, testjob.TCP{Ranks: 1}, kill{}).result, resumed.result)
}

// eachLastSave runs the cases at once, since they mostly wait.
func eachLastSave(t *testing.T, times int) {
	tutti := testjob.Build(t, "../../cmd/tutti")
	cases := map[string]testjob.Launcher{"a rank on TCP": testjob.TCP{Ranks: jobRanks}, "the launcher on TCP": tuttiRun{command: []string{tutti, "run", "--transport", "tcp"}}}
	if testjob.HasMPI() {
		cases["a rank on MPI"], cases["the launcher on MPI"] = testjob.MPI{Ranks: jobRanks}, tuttiRunOnMPI(t, tutti)
	}
	var wg sync.WaitGroup
	for name, l := range cases {
		wg.Go(func() {
			for range times {
				t.Run(name, func(t *testing.T) { lastSave(t, l) })
			}
		})
	}
	wg.Wait()
}

func TestLastSaveAfterSIGTERM(t *testing.T) { eachLastSave(t, 1) }
