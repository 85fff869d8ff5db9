package checkpoint

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

const (
	jobRanks      = 3
	callsPerRound = 2
)

// A job is a program of real processes, which this test binary turns into. Round
// r starts from version r, makes callsPerRound lazy reductions and saves.
type job struct {
	Dir     string
	Rounds  int
	Kill    kill
	Elastic bool // see runElastic
	Stop    stop

	trace *os.File // not stdout, which a launcher may drop when a rank dies
	round int
	note  func(format string, args ...any) // on the coordinator, to the trace
}

// A kill says who sends itself SIGKILL, and when.
type kill struct {
	Ranks []collectives.Rank
	Round int // no earlier than this
	Step  step
	Skip  int           // arrivals at Step to survive
	After time.Duration // in place of a step
}

func (j *job) main(ctx context.Context, g *collectives.Group) (err error) {
	if j.trace, err = os.OpenFile(j.tracePath(), os.O_WRONLY|os.O_APPEND, 0); err != nil {
		return err
	}
	if slices.Contains(j.Kill.Ranks, g.Rank()) {
		j.arm()
	}
	j.note = func(format string, args ...any) {
		if g.Rank() == coordinator {
			fmt.Fprintf(j.trace, format+"\n", args...)
		}
	}
	if j.Elastic {
		return j.runElastic(ctx, g)
	}
	return j.run(ctx, g)
}

func (j *job) tracePath() string { return filepath.Join(j.Dir, "trace") }

func (j *job) arm() {
	die := func() {
		fmt.Fprintln(j.trace, "killed")
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	if j.Kill.Step == "" {
		time.AfterFunc(j.Kill.After, die)
		return
	}
	onStep = func(_ collectives.Rank, s step) {
		if s == j.Kill.Step && j.round >= j.Kill.Round {
			if j.Kill.Skip--; j.Kill.Skip < 0 {
				die()
			}
		}
	}
}

// run mixes all of its state into its result, so that any slip changes that.
func (j *job) run(ctx context.Context, g *collectives.Group) error {
	note, start := j.note, time.Now()
	s, err := Open(ctx, g, j.Dir)
	if err != nil {
		return err
	}
	global := make([]float64, blockSize/8+100) // two blocks
	local := rand.New(rand.NewPCG(uint64(g.Rank()), 1))
	version, err := s.Load(ctx, &global, &local)
	if err != nil {
		return err
	}
	note("loaded %d", version)
	for j.round = int(version); j.round < j.Rounds; j.round++ {
		for range callsPerRound {
			sums, draw := make([]float64, 100), local.Float64()
			err := AllReduce(ctx, s, sums, collectives.Sum, func(sums []float64) error {
				note("prepared %d", j.round)
				for i := range sums {
					sums[i] = math.Sin(global[len(global)-1-i] + draw*float64(i+1))
				}
				return nil
			})
			if err != nil {
				return err
			}
			for i := range global {
				global[i] += sums[i%len(sums)]
			}
		}
		if err := s.Save(ctx, &global, &local); err != nil {
			return err
		}
	}
	draws := []uint64{local.Uint64()}
	if err := collectives.AllReduce(ctx, g, draws, collectives.BitXor); err != nil {
		return err
	}
	note("took %d", time.Since(start))
	note("result %x %x", sha256.Sum256(elem.Bytes(global)), draws)
	return s.Close()
}

func onEachTransport(t *testing.T, body func(*testing.T, testjob.Launcher)) {
	t.Run("MPI", func(t *testing.T) {
		testjob.NeedMPI(t)
		t.Parallel()
		body(t, testjob.MPI{Ranks: jobRanks})
	})
	t.Run("TCP", func(t *testing.T) {
		t.Parallel()
		body(t, testjob.TCP{Ranks: jobRanks})
	})
}

// An attempt is how one launch of a job went.
type attempt struct {
	testjob.Result
	killed   bool
	loaded   int // -1 if it did not get that far
	replayed int // of the calls in the first round, if it got through them
	finished int // the last round of an elastic job
	result   string
	took     time.Duration // from Open to the result
}

// launch runs the job once. It may fail only by its kill.
func (j job) launch(t *testing.T, l testjob.Launcher, k kill) attempt {
	t.Helper()
	j.Kill = k
	overwrite(t, j.tracePath(), nil)
	program := programFor(t, "job", j)
	// Open MPI would give the survivors two seconds.
	program.Env = append(program.Env, "OMPI_MCA_odls_base_sigkill_timeout=0", "PRTE_MCA_odls_base_sigkill_timeout=0")
	a := j.read(t, testjob.Run(t, l, program))
	if !a.killed {
		require.Zero(t, a.Status, a.Stderr)
		require.NotEmpty(t, a.result)
	}
	return a
}

// read adds what the trace says.
func (j job) read(t *testing.T, r testjob.Result) attempt {
	a := attempt{Result: r, loaded: -1, replayed: callsPerRound}
	for line := range strings.Lines(string(contents(t, j.tracePath()))) {
		_, _ = fmt.Sscanf(line, "loaded %d", &a.loaded)
		_, _ = fmt.Sscanf(line, "finished %d", &a.finished)
		_, _ = fmt.Sscanf(line, "took %d", &a.took)
		switch {
		case line == "killed\n":
			a.killed = true
		case line == fmt.Sprintf("prepared %d\n", a.loaded):
			a.replayed--
		case strings.HasPrefix(line, "result "):
			a.result = line
		}
	}
	return a
}
