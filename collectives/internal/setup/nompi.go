//go:build !cgo || nompi

package setup

import (
	"context"
	"errors"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
)

// hasMPI reports whether this build links MPI.
const hasMPI = false

func openMPI(context.Context) (transport.Transport, error) {
	return nil, errors.New("the job needs MPI, but this program was built without it (CGO_ENABLED=0 or -tags nompi): " +
		"build it with MPI, or set MASTER_ADDR and MASTER_PORT to use TCP")
}
