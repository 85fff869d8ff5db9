package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/regcache"
	"github.com/tutti-hpc/tutti/world"
)

func newInfoCommand() *cobra.Command {
	var envOnly, asJSON bool
	cmd := &cobra.Command{
		Use:   "info",
		Short: "Show the job's hosts and ranks",
		Long: `Show the job's hosts and ranks, its transport, what protects it from stale data on
an RDMA network, and the CPUs that each rank may use. Start it as you would start
your program.`,
		Example: "  mpirun -n 4 tutti info\n  srun tutti info --env --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			launch, err := world.Detect()
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			switch {
			case envOnly && asJSON:
				return json.NewEncoder(out).Encode(launch)
			case envOnly:
				_, err := fmt.Fprintf(out, "launcher %s: rank %v of %v, local rank %v of %v, node %v of %v\n",
					launch.Launcher, launch.Rank, launch.Size, launch.LocalRank, launch.LocalSize, launch.Node, launch.NumNodes)
				return err
			}
			collectives.Main(func(ctx context.Context, g *collectives.Group) error {
				job, err := survey(ctx, g, launch.Launcher)
				switch {
				case err != nil || g.Rank() != 0:
					return err
				case asJSON:
					return json.NewEncoder(out).Encode(job)
				default:
					return job.print(out)
				}
			})
			return nil
		},
	}
	cmd.Flags().BoolVar(&envOnly, "env", false, "read only this process's environment, and join no job")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

type jobInfo struct {
	Launcher     world.Launcher `json:"launcher"`
	Library      string         `json:"mpi_library"`
	Transport    string         `json:"transport"`
	SharedMemory bool           `json:"shared_memory"`
	Ranks        []rankInfo     `json:"ranks"`
}

type rankInfo struct {
	Rank       world.Rank `json:"rank"`
	Host       string     `json:"host"`
	Node       int        `json:"node"`
	LocalRank  world.Rank `json:"local_rank"`
	CPUs       string     `json:"cpus"`
	GOMAXPROCS int        `json:"gomaxprocs"`
	RDMA       string     `json:"rdma_protection"`
}

func survey(ctx context.Context, g *collectives.Group, launcher world.Launcher) (jobInfo, error) {
	w, err := g.World()
	if err != nil {
		return jobInfo{}, err
	}
	mine := rankInfo{g.Rank(), g.ProcessorName(), w.Node(), w.LocalRank(), allowedCPUs(), runtime.GOMAXPROCS(0), "not needed without MPI"}
	if g.Transport() == "mpi" {
		mine.RDMA = regcache.Current().String()
	}
	ranks, err := collectives.GatherValues(ctx, g, mine, 0)
	return jobInfo{launcher, mpiLibrary(), g.Transport(), g.SharedMemory(), ranks}, err
}

func allowedCPUs() string {
	status, _ := os.ReadFile("/proc/self/status") // only Linux tells
	if m := regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)`).FindSubmatch(status); m != nil {
		return string(m[1])
	}
	return "unknown"
}

func (job jobInfo) print(out io.Writer) error {
	ranks := slices.SortedStableFunc(slices.Values(job.Ranks), func(a, b rankInfo) int { return a.Node - b.Node })
	hosts := ranks[len(ranks)-1].Node + 1
	shared := "on"
	if hosts == len(ranks) {
		shared = "not needed: no two ranks are on one host"
	} else if !job.SharedMemory {
		shared = "off"
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "ranks\t%d\nhosts\t%d\nlauncher\t%s\nMPI library\t%s\ntransport\t%s\nshared memory\t%s\n",
		len(ranks), hosts, job.Launcher, job.Library, job.Transport, shared)
	// Hosts may differ in their kernels and settings.
	fmt.Fprintf(w, "RDMA protection\t%s\n", ranks[0].RDMA)
	seen := map[string]bool{ranks[0].RDMA: true}
	for _, r := range ranks {
		if !seen[r.RDMA] {
			seen[r.RDMA] = true
			fmt.Fprintf(w, "\ton rank %d of %s: %s\n", r.Rank, r.Host, r.RDMA)
		}
	}
	fmt.Fprintln(w, "\nHOST\tRANK\tLOCAL RANK\tCPUS\tGOMAXPROCS")
	for _, r := range ranks {
		fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%d\n", r.Host, r.Rank, r.LocalRank, r.CPUs, r.GOMAXPROCS)
	}
	if slices.ContainsFunc(ranks, func(r rankInfo) bool { return r.GOMAXPROCS == 1 }) {
		fmt.Fprintln(w, "\nGo has one core on some ranks. If the host has cores to spare, start the job with\n"+
			"mpirun --bind-to none, mpirun --map-by slot:PE=N, or srun --cpus-per-task N.")
	}
	return w.Flush()
}
