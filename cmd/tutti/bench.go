package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tutti-hpc/tutti/cmd/tutti/internal/bench"
	"github.com/tutti-hpc/tutti/cmd/tutti/internal/progress"
	"github.com/tutti-hpc/tutti/collectives"
)

func newBenchCommand() *cobra.Command {
	var options bench.Options
	cmd := &cobra.Command{
		Use:   "bench [CASE...]",
		Short: "Measure latency and bandwidth beside the same MPI calls from C",
		Long: `Measure latency and bandwidth by size, and check the results. Under MPI, batches
take turns with the same call made from a C loop. Start it as you would start
your program, on an idle machine. The default case is allreduce.

` + bench.Usage(),
		Example: "  mpirun -n 2 tutti bench\n  mpirun -n 2 tutti bench allreduce:float32:max barrier --sizes 8B,1MiB --svg chart.svg",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				args = []string{"allreduce"}
			}
			cases, err := bench.ParseCases(args)
			if err != nil {
				return err
			}
			plan, err := options.Plan()
			if err != nil {
				return err
			}
			collectives.Main(func(ctx context.Context, g *collectives.Group) error {
				stderr := cmd.ErrOrStderr()
				if g.Rank() != 0 {
					stderr = io.Discard
				}
				bar := progress.New(stderr, "measuring", 0)
				plan.Progress = bar.Report
				series, err := bench.InJob(ctx, g, cases, plan)
				if bar.Clear(); err != nil || g.Rank() != 0 {
					return err
				}
				w, err := g.World()
				if err != nil {
					return err
				}
				return options.Write(cmd.OutOrStdout(), fmt.Sprintf("ranks %d, hosts %d, transport %s, shared memory %t, MPI library %s",
					g.Size(), w.NumNodes(), g.Transport(), g.SharedMemory(), mpiLibrary()), series)
			})
			return nil
		},
	}
	options.Register(cmd.Flags())
	return cmd
}
