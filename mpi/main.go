//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import (
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/tutti-hpc/tutti/internal/runreport"
	"github.com/tutti-hpc/tutti/world"
)

// abortGrace is how long MPI_Abort gets before the process exits by itself.
const abortGrace = 2 * time.Second

// Main starts MPI, calls run with the communicator of all ranks, finalizes MPI
// and returns. If any of that fails, it prints the cause with the rank and ends
// the whole job: with status 1 for an error, and 2 for a panic.
func Main(run func(comm *Comm) error) {
	returned := false
	defer func() {
		if cause := recover(); cause != nil {
			die(2, "panic: %v\n\n%s", cause, debug.Stack())
		} else if !returned {
			die(1, "runtime.Goexit ended the function given to mpi.Main")
		}
	}()
	err := Init()
	if err == nil {
		err = run(worldComm.Load())
	}
	if err == nil && Initialized() {
		err = Finalize()
	}
	if err != nil {
		die(1, "%v", err)
	}
	returned = true
}

// Abort ends every rank of the job, through tutti run or else with MPI_Abort, and
// never returns. A status outside 1 to 255 becomes 1, since it could pass for
// success.
func Abort(status int) {
	if status < 1 || status > 255 {
		status = 1
	}
	if Initialized() && enterLibrary() == nil {
		time.AfterFunc(abortGrace, func() { os.Exit(status) })
		awaitOutput()
		// MPI_Abort would keep tutti run from naming this rank, and from giving the others their grace.
		if !runreport.ExitEndsJob() {
			C.tutti_abort(C.int(status))
		}
	}
	os.Exit(status)
}

// die prints a cause in one write, so that ranks do not interleave, and aborts.
func die(status int, format string, args ...any) {
	cause := fmt.Sprintf(format, args...)
	if rank := jobRank(); rank != world.NoRank {
		cause = fmt.Sprintf("rank %d: %s", rank, cause)
	}
	fmt.Fprintln(os.Stderr, cause)
	Abort(status)
}
