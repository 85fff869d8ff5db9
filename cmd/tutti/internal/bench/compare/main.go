// Compare times AllReduce of float64 on two ranks against programs that run on
// their own: single-threaded C on each MPI library, mpi4py and gloo, with one
// memory copy as the limit. Rivals that are not installed are left out.
//
// All jobs run at once, but sleep until they are asked for a batch. Each rank
// connects to a socket, reads lines of "KIND BYTES TIMES", and answers each
// with the seconds that a call took.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/tutti-hpc/tutti/cmd/tutti/internal/bench"
	"github.com/tutti-hpc/tutti/cmd/tutti/internal/progress"
)

// The kinds of batch.
const (
	inPlace = iota
	outOfPlace
	memoryCopy // by C programs
	barrier    // by tutti
)

const ranks = 2

func main() {
	var options bench.Options
	options.Register(pflag.CommandLine)
	overTCP := pflag.Bool("tcp", false, "compare TCP transports, with shared memory off")
	openMPI5 := pflag.String("openmpi5", "", "the `folder` in which Open MPI 5 is installed")
	socket := pflag.String("serve", "", "be a rank of tutti's job, and answer on this socket")
	pflag.Parse()
	if *socket != "" {
		serve(*socket)
		return
	}
	if err := compare(&options, *overTCP, *openMPI5); err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func compare(options *bench.Options, overTCP bool, openMPI5 string) error {
	plan, err := options.Plan()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "compare")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // only scratch files

	entrants, err := prepare(ctx, dir, overTCP, openMPI5)
	if err != nil {
		return err
	}
	var jobs []*job
	for _, e := range entrants {
		j, err := start(ctx, dir, e)
		if err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
		defer j.stop()
		jobs = append(jobs, j)
	}

	var series []*bench.Series
	for _, size := range plan.Sizes {
		series = append(series, &bench.Series{Case: "allreduce:float64:sum", Bytes: size})
	}
	bar := progress.New(os.Stderr, "measuring", 0)
	plan.Progress = bar.Report
	err = plan.Run(series, func(i int) error {
		var contenders []bench.Contender
		for _, j := range jobs {
			for _, kind := range j.kinds {
				contenders = append(contenders, bench.Contender{Name: j.name, Time: j.timer(kind, series[i].Bytes)})
			}
		}
		if c := slices.IndexFunc(jobs, func(j *job) bool { return strings.HasPrefix(j.name, "C ") }); c >= 0 {
			contenders = append(contenders, bench.Contender{Name: "memory copy", Time: jobs[c].timer(memoryCopy, series[i].Bytes)})
		}
		return series[i].Race(contenders, jobs[0].timer(barrier, 0), plan.Rounds)
	})
	if bar.Clear(); err != nil {
		return err
	}
	return options.Write(os.Stdout, fmt.Sprintf("stand-alone jobs of %d ranks, over TCP: %t", ranks, overTCP), series)
}
