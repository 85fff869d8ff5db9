package collectives

import (
	"context"

	"github.com/tutti-hpc/tutti/world"
)

// World returns this rank's exact position among the group's ranks and hosts,
// however unevenly they are placed. It is local.
func (g *Group) World() (world.World, error) {
	if !g.Member() {
		return world.World{}, g.report(context.Background(), "World", ErrNotMember)
	}
	return world.FromHosts(g.team.HostOf, g.Rank())
}

// ProcessorName returns the name of this rank's host.
func (g *Group) ProcessorName() string { return g.job.Host }

// Transport names what connects the job: "mpi", "tcp" or "in-process".
func (g *Group) Transport() string { return g.job.Transport }

// SharedMemory reports whether members on one host share memory. They do not
// under TUTTI_SHM=off, if a host could not map it, or if each has its own host.
func (g *Group) SharedMemory() bool { return g.Member() && g.team.Shared }
