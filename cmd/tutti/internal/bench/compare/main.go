// Compare times calls of package collectives on float64 against programs that run
// on their own: single-threaded C on each MPI library and, for allreduce, mpi4py,
// gloo and one memory copy. Rivals that are not installed are left
// out. Its arguments are cases, as for tutti bench.
//
// All jobs run at once, but sleep until they are asked for a batch. Each rank
// connects to a socket, reads lines of "CALL KIND BYTES REWRITTEN TIMES", and
// answers each with the seconds that a call took.
package main

import (
	"context"
	"errors"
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
)

func main() {
	var options bench.Options
	var field field
	options.Register(pflag.CommandLine)
	pflag.IntVar(&field.ranks, "ranks", 2, "how many ranks each job has")
	pflag.BoolVar(&field.overTCP, "tcp", false, "compare TCP transports, with shared memory off")
	pflag.BoolVar(&field.all, "all", false, "also enter MPICH, and for allreduce mpi4py, gloo and a memory copy")
	pflag.StringVar(&field.openMPI5, "openmpi5", "", "also enter the Open MPI 5 in this `folder`")
	pflag.StringVar(&field.baseline, "baseline", "", "also enter this `program`, a build of compare on another tutti")
	pflag.StringVar(&field.launcher, "launcher", "", "start tutti and C on the default MPI with these `words`")
	socket := pflag.String("serve", "", "be a rank of tutti's job, and answer on this socket")
	pflag.Parse()
	if *socket != "" {
		serve(*socket)
		return
	}
	if err := compare(&options, field, pflag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func compare(options *bench.Options, field field, words []string) error {
	cases, err := bench.ParseCases(words)
	if err != nil {
		return err
	}
	if len(cases) == 0 || slices.ContainsFunc(cases, func(c bench.Case) bool { return c != plain(c.Call) }) {
		return errors.New("name one or more calls of package collectives, without a type or an op")
	}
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

	entrants, err := field.prepare(ctx, dir)
	if err != nil {
		return err
	}
	var jobs []*job
	for _, e := range entrants {
		j, err := start(ctx, dir, e, field.ranks)
		if err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
		defer j.stop()
		jobs = append(jobs, j)
	}

	bar := progress.New(os.Stderr, "measuring", 0)
	plan.Progress = bar.Report
	series, err := plan.Run(cases, jobs[0].timer(plain("barrier"), inPlace, 0), func(c bench.Case, bytes int) (all []bench.Contender, _ error) {
		for _, j := range jobs {
			for _, kind := range j.kinds(c) {
				all = append(all, bench.Contender{Name: j.name, Time: j.timer(c, kind, bytes)})
			}
		}
		if i := slices.IndexFunc(jobs, func(j *job) bool { return strings.HasPrefix(j.name, "C ") }); i >= 0 && field.all && c.Call == "allreduce" {
			all = append(all, bench.Contender{Name: "memory copy", Time: jobs[i].timer(c, memoryCopy, bytes)})
		}
		return all, nil
	})
	if bar.Clear(); err != nil {
		return err
	}
	return options.Write(os.Stdout, fmt.Sprintf("stand-alone jobs of %d ranks, over TCP: %t %s", field.ranks, field.overTCP, field.launcher), series)
}

func plain(call string) bench.Case { return bench.Case{Call: call, Type: "float64", Op: "sum"} }
