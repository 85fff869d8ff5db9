package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tutti-hpc/tutti/cmd/tutti/internal/launch"
)

// A statusError makes the command exit with a status other than 1. Without a
// cause, there is nothing more to print.
type statusError struct {
	status int
	cause  error
}

func (e statusError) Error() string { return fmt.Sprintf("exit status %d: %v", e.status, e.cause) }

func newRunCommand() *cobra.Command {
	var job launch.Job
	cmd := &cobra.Command{
		Use:   "run -n N [flags] [MPIRUN FLAGS] -- PROGRAM [ARGS...]",
		Short: "Start a job, and start it again if it fails",
		Long: `Run starts N ranks of a program and exits with the job's status.

It shares each host's cores among its ranks, forwards signals, and leaves no
process behind. Flags that it does not know go to mpirun. Each rank finds the
number of the attempt, from 1, in TUTTI_ATTEMPT.`,
		Example: `  tutti run -n 4 -- ./train data.csv
  tutti run -n 64 --restarts 3 --hostfile hosts -- ./train data.csv
  tutti run -n 4 --transport tcp -- ./train data.csv`,
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := parseRunArgs(&job, cmd.Flags(), args); err != nil {
				return err
			}
			if cmd.Flags().Changed("help") {
				return cmd.Help()
			}
			if status, err := job.Run(); status != 0 {
				return statusError{status, err}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.IntVarP(&job.Ranks, "ranks", "n", 0, "number of ranks")
	flags.IntVar(&job.Restarts, "restarts", 0, "how many times to start a failed job again")
	flags.DurationVar(&job.Grace, "grace", 30*time.Second, "how long ranks may run after a signal")
	flags.BoolVar(&job.Profile, "profile", false, "print at the end where the ranks' time went")
	flags.StringVar(&job.Transport, "transport", launch.MPI, "mpi, or tcp for ranks on this host without MPI")
	flags.StringVar(&job.Mpirun, "mpirun", cmp.Or(os.Getenv("MPIRUN"), "mpirun"), "the MPI launcher; MPIRUN sets the default")
	return cmd
}

// parseRunArgs sorts the arguments into our flags, mpirun's, and the command.
// Only mpirun knows how many values its flags take, so they need "--" after them.
func parseRunArgs(job *launch.Job, flags *pflag.FlagSet, args []string) error {
	var ours []string
	for len(args) > 0 && args[0] != "--" && (strings.HasPrefix(args[0], "-") || job.MpirunFlags != nil) {
		if args[0] == "-np" {
			args[0] = "-n"
		}
		n := min(wordsOfFlag(flags, args[0]), len(args))
		if n == 0 && !slices.Contains(args, "--") {
			return fmt.Errorf("unknown flag %s: if it is for mpirun, put -- before the program", args[0])
		}
		if n == 0 {
			job.MpirunFlags = append(job.MpirunFlags, args[0])
		}
		ours, args = append(ours, args[:n]...), args[max(n, 1):]
	}
	if job.Command = args; len(args) > 0 && args[0] == "--" {
		job.Command = args[1:]
	}
	return flags.Parse(ours)
}

// wordsOfFlag returns how many arguments make up the flag that arg begins, or 0 if it is not ours.
func wordsOfFlag(flags *pflag.FlagSet, arg string) int {
	name, _, hasValue := strings.Cut(arg, "=")
	var flag *pflag.Flag
	if long, ok := strings.CutPrefix(name, "--"); ok {
		flag = flags.Lookup(long)
	} else if short := strings.TrimRight(name, "0123456789"); len(short) == 2 && short[0] == '-' {
		flag, hasValue = flags.ShorthandLookup(short[1:]), hasValue || short != name
	}
	switch {
	case flag == nil:
		return 0
	case hasValue || flag.NoOptDefVal != "":
		return 1
	}
	return 2
}
