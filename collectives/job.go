package collectives

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
)

// A job is what one Open made: the transport, and every group on it.
type job struct {
	*team.Job
	printer *printer

	life     context.Context // ends when the job begins to close
	end      context.CancelFunc
	creating sync.RWMutex // read-held by each NewGroup

	mu       sync.Mutex
	groups   map[*Group]bool
	troubled bool // some group was broken when it closed
}

func newJob(s *setup.Settings) *job {
	j := &job{Job: team.NewJob(s.Config), groups: map[*Group]bool{}}
	j.life, j.end = context.WithCancel(context.Background())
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

func (j *job) forget(g *Group, broken bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.groups, g)
	j.troubled = j.troubled || broken
}

// close closes the groups that are still open, and then the transport.
func (j *job) close() error {
	j.end()
	j.creating.Lock()
	j.mu.Lock()
	open := slices.Collect(maps.Keys(j.groups))
	j.mu.Unlock()
	j.creating.Unlock()

	var err error
	for _, g := range open {
		err = errors.Join(err, g.Close())
	}
	j.mu.Lock()
	troubled := j.troubled
	j.mu.Unlock()
	return errors.Join(err, j.leave(troubled))
}

func (j *job) leave(hurry bool) error {
	j.end()
	j.Office.Retire()
	defer j.printer.close() // last: rank 0 prints for others while it lingers
	return j.Net.Close(hurry)
}
