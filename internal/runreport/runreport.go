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
	// PipeVariable names the pipe to which the library writes reports.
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

	// These come with the size of the job, or 0 if the launcher does not tell it.
	Joining     Event = "joining" // it waits for all other ranks
	Waited      Event = "waited"  // it no longer does
	Initialized Event = "initialized"
	Finalized   Event = "finalized"
	Closing     Event = "closing" // it leaves a TCP job in good order
)

// Loss reports that whatever rank does from now on may be the fault of lost.
func Loss(rank, lost world.Rank) { send(Lost, rank, lost) }

// Tell reports a step in joining or leaving the job.
func Tell(event Event) {
	if launch, err := world.Detect(); err == nil {
		send(event, launch.Rank.Value, launch.Size.Value)
	}
}

// send does nothing unless tutti run started this process. Without a report, tutti
// run goes by the exits alone.
func send(event Event, rank, number world.Rank) {
	path := inherit.Getenv(PipeVariable)
	// In a container the path may lead to another process's file.
	if info, err := os.Stat(path); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return
	}
	if pipe, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
		fmt.Fprintln(pipe, Prefix, event, rank, number)
		_ = pipe.Close()
	}
}

// ExitEndsJob reports whether tutti run gets this process's exit status, and
// ends the job if that is not 0.
func ExitEndsJob() bool { return os.Getenv(ShellVariable) == strconv.Itoa(os.Getppid()) }
