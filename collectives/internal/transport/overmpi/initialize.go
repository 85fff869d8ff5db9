//go:build cgo && !nompi

package overmpi

import (
	"context"
	"fmt"

	"github.com/tutti-hpc/tutti/mpi"
)

// abandoned passes on the result of an mpi.Init that a caller gave up on, or nil.
// Whoever has taken its one element is the only one in initialize.
var abandoned = make(chan chan error, 1)

func init() { abandoned <- nil }

// initialize starts MPI if nobody has, and reports whether it did. MPI_Init cannot
// be cancelled, so it goes on after ctx has ended, and the next call waits for it.
func initialize(ctx context.Context) (started bool, err error) {
	var result chan error
	select {
	case result = <-abandoned:
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	defer func() { abandoned <- result }()
	if result == nil {
		if mpi.Initialized() {
			return false, nil
		}
		result = make(chan error, 1)
		go func(result chan<- error) { result <- mpi.Init() }(result)
	}
	select {
	case err := <-result:
		result = nil
		return true, err
	case <-ctx.Done():
		return false, fmt.Errorf("MPI_Init has not returned, as when a rank is late or has exited: %w", context.Cause(ctx))
	}
}
