package team

import (
	"github.com/tutti-hpc/tutti/collectives/internal/msgalgo"
	"github.com/tutti-hpc/tutti/collectives/internal/shmalgo"
)

// Counts is the work that one rank has done in a team's collectives. It shows how an
// algorithm scales where there are too few cores to time it.
type Counts struct {
	shmalgo.Counts
	msgalgo.Traffic
}

// Counts returns the totals so far. No call may be under way.
func (t *Team) Counts() (c Counts) {
	if t.host != nil {
		c.Counts = t.host.Counts()
	}
	c.Traffic = t.all.Traffic
	if t.leadsAcrossHosts() {
		c.Sends += t.leaders.Sends
		c.Receives += t.leaders.Receives
		c.Bytes += t.leaders.Bytes
	}
	return c
}
