// Command tutti inspects, launches and measures jobs, and plans table shards.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func main() {
	err := newRootCommand().ExecuteContext(context.Background())
	if err == nil {
		return
	}
	failure := statusError{status: 1, cause: err}
	errors.As(err, &failure)
	if failure.cause != nil {
		fmt.Fprintln(os.Stderr, "tutti:", failure.cause)
	}
	os.Exit(failure.status)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tutti",
		Short:         "MPI for Go: inspect, launch and measure jobs, and plan table shards",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newInfoCommand(), newRunCommand(), newBenchCommand(), newPlanCommand(), newCheckpointCommand())
	return root
}
