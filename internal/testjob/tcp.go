package testjob

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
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
	host, port, err := freeLoopbackAddress()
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
				"MASTER_ADDR=" + host, "MASTER_PORT=" + port, "TUTTI_TOKEN=" + token,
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

// freeLoopbackAddress gives the job an address of its own where it can, so
// that no other test takes the port before rank 0 listens.
func freeLoopbackAddress() (host, port string, err error) {
	ip := net.IPv4(127, 0, 0, 1).To4()
	if runtime.GOOS == "linux" {
		_, _ = rand.Read(ip[1:3]) // it never fails
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip})
	if err != nil {
		return "", "", err
	}
	host, port, err = net.SplitHostPort(listener.Addr().String())
	return host, port, errors.Join(err, listener.Close())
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
