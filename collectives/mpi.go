//go:build cgo && !nompi

package collectives

import (
	"context"
	"fmt"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/overmpi"
)

// Comm is [github.com/tutti-hpc/tutti/mpi.Comm].
type Comm = overmpi.Comm

// WithComm makes [Open] return the group of comm's ranks, which count as the
// job. The group works on private copies, so comm stays the caller's to use and
// to free. Close the group before MPI is finalized.
func WithComm(comm *Comm) Option {
	return func(s *setup.Settings) {
		s.Connect = func(ctx context.Context, s *setup.Settings) (err error) {
			s.Transport = setup.MPI
			s.Net, err = overmpi.Over(ctx, comm)
			return err
		}
	}
}

// NewComm returns a new communicator of the group's ranks, in their order,
// which the caller frees. It is collective, and fails unless the transport is
// MPI.
func (g *Group) NewComm(ctx context.Context) (comm *Comm, err error) {
	err = g.inTurn(ctx, call.NameNewComm, func() error {
		var refusal error
		net, isMPI := g.job.Net.(*overmpi.Transport)
		if !isMPI {
			refusal = fmt.Errorf("the transport is %s, not MPI", g.Transport())
		}
		if err := g.team.Run(ctx, team.Claim(call.NameNewComm, "", refusal)); err != nil {
			return err
		}
		return g.team.Create(func() (err error) {
			comm, err = net.NewComm(g.ranks)
			return err
		})
	})
	return comm, err
}
