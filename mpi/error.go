//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/tutti-hpc/tutti/world"
)

// Error is the failure of one call on one rank.
type Error struct {
	Call string // such as "Allreduce"
	Rank Rank   // of this process in the job; world.NoRank before Init
	Err  error  // wraps a Class, or another of this package's Err values
}

func (e *Error) Error() string {
	if e.Rank == world.NoRank {
		return fmt.Sprintf("mpi: %s: %v", e.Call, e.Err)
	}
	return fmt.Sprintf("mpi: %s on rank %d: %v", e.Call, e.Rank, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Class is an MPI error class, under its name in the standard. Test for one
// with [errors.Is], or get it with [errors.As].
type Class string

func (c Class) Error() string { return string(c) }

// Is matches the classes of file errors with [fs.ErrNotExist], [fs.ErrExist]
// and [fs.ErrPermission].
func (c Class) Is(target error) bool {
	switch c {
	case "MPI_ERR_NO_SUCH_FILE":
		return target == fs.ErrNotExist
	case "MPI_ERR_FILE_EXISTS":
		return target == fs.ErrExist
	case "MPI_ERR_ACCESS", "MPI_ERR_READ_ONLY":
		return target == fs.ErrPermission
	}
	return false
}

// The classes of the mistakes that this package detects. MPI may report others.
const (
	ErrArg      Class = "MPI_ERR_ARG"
	ErrBuffer   Class = "MPI_ERR_BUFFER"
	ErrComm     Class = "MPI_ERR_COMM"
	ErrCount    Class = "MPI_ERR_COUNT"
	ErrDims     Class = "MPI_ERR_DIMS"
	ErrFile     Class = "MPI_ERR_FILE"
	ErrInfo     Class = "MPI_ERR_INFO"
	ErrIO       Class = "MPI_ERR_IO"
	ErrNoMem    Class = "MPI_ERR_NO_MEM"
	ErrOp       Class = "MPI_ERR_OP"
	ErrRank     Class = "MPI_ERR_RANK"
	ErrRequest  Class = "MPI_ERR_REQUEST"
	ErrRMARange Class = "MPI_ERR_RMA_RANGE"
	ErrRMASync  Class = "MPI_ERR_RMA_SYNC"
	ErrRoot     Class = "MPI_ERR_ROOT"
	ErrTag      Class = "MPI_ERR_TAG"
	ErrTopology Class = "MPI_ERR_TOPOLOGY"
	ErrTruncate Class = "MPI_ERR_TRUNCATE"
	ErrType     Class = "MPI_ERR_TYPE"
	ErrWin      Class = "MPI_ERR_WIN"
)

// Errors about the life of MPI, of a communicator and of a request.
var (
	ErrNotInitialized = errors.New("MPI is not initialized: call Init or Main first")
	ErrFinalized      = errors.New("MPI has been finalized")
	ErrFreed          = ErrComm.because("the communicator has been freed")
	ErrCancelled      = errors.New("the receive was cancelled")
)

var errNilComm = ErrComm.because("the communicator is nil")

func (c Class) because(format string, args ...any) error {
	return fmt.Errorf("%w: %s", c, fmt.Sprintf(format, args...))
}

// failure names the call and the rank in cause. It passes nil through.
func failure(call string, cause error) error {
	if cause == nil {
		return nil
	}
	return &Error{Call: call, Rank: jobRank(), Err: cause}
}

// check turns an MPI return code into a cause. MPI must still be running.
func check(code C.int) error {
	if code == 0 {
		return nil
	}
	return describe(code)
}

func describe(code C.int) error {
	var text [C.TUTTI_TEXT]C.char
	class := Class(C.GoString(C.tutti_describe_error(code, &text[0])))
	oneLine := strings.Join(strings.Fields(C.GoString(&text[0])), " ") // MPICH appends a stack
	return class.because("%s", strings.TrimPrefix(oneLine, string(class)+": "))
}

// unguardedFailure is failure for a call that received without knowing the
// size first. Nothing in the process can be trusted after a truncation there.
func unguardedFailure(call string, cause error) error {
	err := failure(call, cause)
	if cause != nil && errors.Is(cause, ErrTruncate) {
		die(1, "%v: another rank sent more than this one's buffer holds, and MPI may have written past it", err)
	}
	return err
}
