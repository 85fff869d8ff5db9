package collectives

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
	"github.com/tutti-hpc/tutti/world"
	"github.com/tutti-hpc/tutti/world/mesh"
)

// offspring is what a group knows of the groups made from it.
type offspring struct {
	mu       sync.Mutex
	lineages map[string]*lineage
	kept     map[string]*keptGroup
}

// A lineage counts the groups made of one set of ranks. With the count, members
// name the next one alike without a message, whatever order each lists them in.
type lineage struct {
	mu   sync.Mutex // held while one is being made
	made int
}

// A keptGroup is handed out again to whoever asks for the same ranks.
type keptGroup struct {
	mu    sync.Mutex
	group *Group
}

// NewGroup returns a group of the given ranks of g, in that order. It is
// collective over those ranks alone, and leaves g as it was if it fails. It
// refuses an empty list, a repeat and a rank out of range; ranks in its errors
// are those of g. Goroutines may make groups of different sets of ranks at once.
//
// After a rank has given up, all may try again. One that comes late to that attempt
// waits 1.5 s for the next, and otherwise gets its error.
//
// Any other rank that calls it gets a group whose Member is false, and whose
// calls return [ErrNotMember]. The new group may outlive g, but not the job.
func (g *Group) NewGroup(ctx context.Context, ranks []Rank) (*Group, error) {
	s := g.begin()
	sub, err := g.subgroup(ctx, ranks)
	s.waited, s.peer = true, world.NoRank // its own teams know for whom
	g.end(&s, "NewGroup", 0)
	return sub, g.report(ctx, "NewGroup", err)
}

func (g *Group) subgroup(ctx context.Context, ranks []Rank) (*Group, error) {
	if err := g.usable(); err != nil {
		return nil, err
	}
	sorted := slices.Sorted(slices.Values(ranks))
	if err := g.checkMembers(sorted); err != nil {
		return nil, err
	}
	if !slices.Contains(ranks, g.Rank()) {
		return &Group{job: g.job, ranks: g.team.JobRanks(ranks)}, nil
	}
	if err := g.team.Context.Err(); err != nil {
		return nil, err
	}
	set := entry(&g.mu, &g.lineages, fmt.Sprint(sorted))
	if !set.mu.TryLock() {
		return nil, g.race()
	}
	defer set.mu.Unlock()
	attempt := func(ctx context.Context) (*Group, error) {
		set.made++
		return g.newChild(ctx, call.Hash(fmt.Sprint(g.id, sorted, set.made)), ranks)
	}
	sub, missed := attempt(ctx)
	if !errors.Is(missed, team.ErrAbandoned) {
		return sub, missed
	}
	limited, cancel := context.WithTimeout(ctx, retryPatience)
	defer cancel()
	err := missed
	for errors.Is(err, team.ErrAbandoned) {
		sub, err = attempt(limited)
	}
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return nil, missed
	}
	return sub, err
}

// retryPatience is how long a rank that has missed an attempt waits for the next. It cannot
// tell whether the rank that gave up will try again. Any longer would count as a deadlock.
const retryPatience = 1500 * time.Millisecond

// newChild is collective over ranks, which all derive the same id.
func (g *Group) newChild(ctx context.Context, id uint64, ranks []Rank) (sub *Group, err error) {
	err = g.team.NewTeam(ctx, id, ranks, func(t *team.Team) io.Closer {
		sub = newGroup(id, t)
		return sub
	})
	return sub, err
}

func (g *Group) checkMembers(sorted []Rank) error {
	if len(sorted) == 0 {
		return errors.New("the list of ranks is empty")
	}
	for i := 1; i < len(sorted); i++ {
		if sorted[i] == sorted[i-1] {
			return fmt.Errorf("rank %d is listed twice", sorted[i])
		}
	}
	return g.checkRank("rank", sorted[len(sorted)-1])
}

// entry returns the value for key, and adds a zero one if there is none.
func entry[V any](mu *sync.Mutex, m *map[string]*V, key string) *V {
	mu.Lock()
	defer mu.Unlock()
	if *m == nil {
		*m = map[string]*V{}
	}
	if (*m)[key] == nil {
		(*m)[key] = new(V)
	}
	return (*m)[key]
}

// HostGroup returns the members of g on this rank's host, in their order in g.
// The first call is collective over them. Later calls return the same group,
// which closes with g.
func (g *Group) HostGroup(ctx context.Context) (*Group, error) {
	return g.keep(ctx, "HostGroup", func() (ranks []Rank, _ error) {
		for _, rank := range g.team.Hosts[g.team.HostOf[g.team.Me]] {
			ranks = append(ranks, Rank(rank))
		}
		return ranks, nil
	})
}

// LeaderGroup returns the first member of g on each host, and is kept like
// [Group.HostGroup]. The other ranks are not members.
func (g *Group) LeaderGroup(ctx context.Context) (*Group, error) {
	return g.keep(ctx, "LeaderGroup", func() (ranks []Rank, _ error) {
		for _, host := range g.team.Hosts {
			ranks = append(ranks, Rank(host[0]))
		}
		return ranks, nil
	})
}

// MeshGroup returns the ranks that differ from this one only along the named
// dimensions of m, a mesh of g's ranks, and is kept like [Group.HostGroup]. A
// rank outside the mesh gets an empty group, of which it is not a member.
func (g *Group) MeshGroup(ctx context.Context, m *mesh.Mesh, dims ...string) (*Group, error) {
	return g.keep(ctx, "MeshGroup", func() ([]Rank, error) {
		if m.Size() > g.Size() {
			return nil, fmt.Errorf("the mesh %v has more ranks than the group's %d", m, g.Size())
		}
		if err := g.checkRank("the mesh's rank", slices.Max(m.Ranks())); err != nil {
			return nil, err
		}
		ranks, err := m.Group(g.Rank(), dims...)
		if errors.Is(err, mesh.ErrNotMember) {
			return nil, nil
		}
		return ranks, err
	})
}

// keep returns the group of the listed ranks, making it unless it is open.
func (g *Group) keep(ctx context.Context, name string, list func() ([]Rank, error)) (*Group, error) {
	if err := g.usable(); err != nil {
		return nil, g.report(ctx, name, err)
	}
	ranks, err := list()
	if err != nil {
		return nil, g.report(ctx, name, err)
	}
	if ranks == nil {
		return &Group{job: g.job}, nil
	}
	k := entry(&g.mu, &g.kept, fmt.Sprint(name, ranks))
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.group == nil || k.group.closed.Load() {
		k.group, err = g.subgroup(ctx, ranks)
	}
	return k.group, g.report(ctx, name, err)
}

// closeKept leaves a group that is still being made to the end of the job.
func (g *Group) closeKept() (err error) {
	g.mu.Lock()
	kept := g.kept
	g.kept = nil
	g.mu.Unlock()
	for _, k := range kept {
		if !k.mu.TryLock() {
			continue
		}
		if k.group != nil {
			err = errors.Join(err, k.group.Close())
		}
		k.mu.Unlock()
	}
	return err
}
