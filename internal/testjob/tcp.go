package testjob

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tutti-hpc/tutti/internal/loopback"
)

// survivorGrace is how long the other ranks get to notice that one has failed.
const survivorGrace = 5 * time.Second

// TCP starts ranks on this host with no launcher, to meet over loopback. The
// result has their outputs in rank order, and the status of the first to fail.
type TCP struct{ Ranks int }

// Size returns l.Ranks.
func (l TCP) Size() int { return l.Ranks }

// Launch runs p once for each rank.
func (l TCP) Launch(ctx context.Context, p Program) (Result, error) {
	master, err := loopback.Reserve()
	if err != nil {
		return Result{}, err
	}
	token := rand.Text()
	ranksCtx, stop := context.WithCancel(ctx)
	defer stop()

	var job Result
	var failure sync.Once
	var wg sync.WaitGroup
	results := make([]Result, l.Ranks)
	for rank := range l.Ranks {
		wg.Go(func() {
			result, rankErr := Exec(ranksCtx, p.command([]string{
				"TUTTI_LAUNCHER=plain", fmt.Sprint("RANK=", rank), fmt.Sprint("WORLD_SIZE=", l.Ranks),
				fmt.Sprint("MASTER_ADDR=", master.Addr()), fmt.Sprint("MASTER_PORT=", master.Port()), "TUTTI_TOKEN=" + token,
			}))
			if results[rank] = result; result.Status != 0 || rankErr != nil {
				failure.Do(func() {
					job.Status, err = result.Status, rankErr
					time.AfterFunc(survivorGrace, stop)
				})
			}
		})
	}
	wg.Wait()
	for _, r := range results {
		job.Stdout, job.Stderr, job.Elapsed = job.Stdout+r.Stdout, job.Stderr+r.Stderr, max(job.Elapsed, r.Elapsed)
	}
	return job, cmp.Or(err, context.Cause(ctx))
}

// Any starts ranks under MPI, or over TCP in a build without it.
func Any(ranks int) Launcher {
	if HasMPI() {
		return MPI{Ranks: ranks}
	}
	return TCP{Ranks: ranks}
}

// HasMPI reports whether this binary, and so what [Build] builds, may link MPI.
func HasMPI() bool {
	return buildSetting("CGO_ENABLED") == "1" && !slices.Contains(strings.Split(buildSetting("-tags"), ","), "nompi")
}

// NeedMPI skips the test in a build without MPI.
func NeedMPI(t testing.TB) {
	t.Helper()
	if !HasMPI() {
		t.Skip("this build has no MPI")
	}
}
