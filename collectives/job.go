package collectives

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
)

// A job is what one Open made: the transport, and every group on it.
type job struct {
	*team.Job
	printer *printer

	closing  atomic.Bool
	creating sync.RWMutex // read-held by each NewGroup

	mu     sync.Mutex
	groups map[*Group]bool
}

func newJob(s *setup.Settings) *job {
	j := &job{Job: team.NewJob(s.Config), groups: map[*Group]bool{}}
	j.printer = newPrinter(j.Job, s.Output)
	return j
}

func (j *job) adopt(id uint64, t *team.Team) *Group {
	g := &Group{job: j, team: t, id: id, ranks: t.Ranks}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.groups[g] = true
	return g
}

func (j *job) forget(g *Group) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.groups, g)
}

// close closes the groups that are still open, and then the transport.
func (j *job) close(hurry bool) error {
	j.closing.Store(true)
	// Closing a group ends a NewGroup on it, which may have just succeeded.
	err := j.closeGroups()
	j.creating.Lock()
	defer j.creating.Unlock()
	return errors.Join(err, j.closeGroups(), j.leave(hurry))
}

func (j *job) closeGroups() (err error) {
	j.mu.Lock()
	open := slices.Collect(maps.Keys(j.groups))
	j.mu.Unlock()
	for _, g := range open {
		err = errors.Join(err, g.Close())
	}
	return err
}

func (j *job) leave(hurry bool) error {
	j.Office.Retire()
	defer j.printer.close() // last: rank 0 prints for others while it lingers
	if j.WarnAfter > 0 {
		defer time.AfterFunc(j.WarnAfter, func() {
			j.Log().Warn("tutti: Close is still waiting for other ranks to close", "rank", j.Net.Rank(), "waited", j.WarnAfter)
		}).Stop()
	}
	return j.Net.Close(hurry)
}
