//go:build cgo && !nompi

package setup

import (
	"context"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/overmpi"
)

// hasMPI reports whether this build links MPI.
const hasMPI = true

func openMPI(ctx context.Context) (transport.Transport, error) { return overmpi.Open(ctx) }
