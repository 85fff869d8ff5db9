// Package runreport is how ranks tell tutti run what becomes of them. A report
// is a line of text, so that a shell can write it and a launcher can carry it.
package runreport

import (
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/tutti-hpc/tutti/internal/inherit"
	"github.com/tutti-hpc/tutti/world"
)

const (
	// PipeVariable names the file to which the ranks of a TCP job write reports.
	PipeVariable = "TUTTI_RUN_REPORTS"

	// ShellVariable holds the process id of the shell that reports for an MPI rank.
	ShellVariable = "TUTTI_RUN_SHELL"

	// Prefix begins a report. The event, the rank and a number follow.
	Prefix = "tutti-run-report"
)

// An Event is what a report is about.
type Event string

// The events, and the number that comes with each.
const (
	Started Event = "started" // its process group, or 0 on another host
	Ended   Event = "ended"   // its status
	Stopped Event = "stopped" // its status, which followed a signal to its process group
	Lost    Event = "lost"    // the first rank that it lost
)

// Loss reports that whatever rank does from now on may be the fault of lost.
// It does nothing unless tutti run started this process.
func Loss(rank, lost world.Rank) {
	path, _ := inherit.LookupEnv(PipeVariable)
	if pipe, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
		fmt.Fprintln(pipe, Prefix, Lost, rank, lost)
		_ = pipe.Close() // without the report, tutti run goes by the order of exits
	}
}

// ExitEndsJob reports whether tutti run gets this process's exit status, and
// ends the job if that is not 0.
func ExitEndsJob() bool { return os.Getenv(ShellVariable) == strconv.Itoa(os.Getppid()) }
