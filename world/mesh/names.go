package mesh

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/tutti-hpc/tutti/world"
)

// RankList spells out a set of ranks in ascending order, as in "0-1-3-5-7". It
// refuses an empty list and a repeated rank.
func RankList(ranks []world.Rank) (string, error) {
	sorted, err := sortedSet(ranks)
	if err != nil {
		return "", err
	}
	var text []byte
	for _, rank := range sorted {
		text = strconv.AppendUint(append(text, '-'), uint64(rank), 10)
	}
	return string(text[1:]), nil
}

// GroupName returns a short name that depends only on the set of ranks, not on
// their order, and is the same on every machine and in every release: the
// count, a hyphen, and the first 32 hex digits of the SHA-256 of the [RankList].
func GroupName(ranks []world.Rank) (string, error) {
	list, err := RankList(ranks)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(list))
	return fmt.Sprintf("%d-%x", len(ranks), sum[:16]), nil
}

var groupNameForm = regexp.MustCompile(`^[0-9]+-[0-9a-f]{32}$`)

// WorldName is the name under which every [Registry] holds the whole job.
const WorldName = "world"

// Registry links names and groups in both directions. A name keeps its members
// in the order in which they were first added.
type Registry struct {
	job devices

	mu      sync.RWMutex
	members map[string][]world.Rank
	aliases map[string][]string // GroupName to the names that callers chose
}

// NewRegistry returns a registry for a job of the given ranks. It holds the
// whole job, under [WorldName] and under its [GroupName].
func NewRegistry(job []world.Rank) (*Registry, error) {
	d, err := listed(job)
	if err != nil {
		return nil, err
	}
	r := &Registry{job: d, members: map[string][]world.Rank{}, aliases: map[string][]string{}}
	if err := r.AddNamed(WorldName, job); err != nil {
		return nil, err
	}
	return r, nil
}

// Add records a group under its [GroupName], and returns that name.
func (r *Registry) Add(ranks []world.Rank) (string, error) {
	name, err := GroupName(ranks)
	if err != nil {
		return "", err
	}
	if err := r.record(name, name, ranks); err != nil {
		return "", err
	}
	return name, nil
}

// AddNamed records a group under a name of the caller's, and under its
// [GroupName]. A name that stands for other ranks is refused. An error leaves
// the registry unchanged.
func (r *Registry) AddNamed(name string, ranks []world.Rank) error {
	derived, err := GroupName(ranks)
	switch {
	case err != nil:
		return err
	case name == "":
		return errors.New("mesh: a group's name cannot be empty")
	case name != derived && groupNameForm.MatchString(name):
		return fmt.Errorf("mesh: the name %q is reserved: it has the form of another group's GroupName", name)
	}
	return r.record(name, derived, ranks)
}

func (r *Registry) record(name, derived string, ranks []world.Rank) error {
	for _, rank := range ranks {
		if _, err := r.job.find(rank); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if held, taken := r.members[name]; taken {
		if name != derived && !slices.Contains(r.aliases[derived], name) {
			return fmt.Errorf("mesh: the name %q already stands for another group, of %d ranks starting with rank %d", name, len(held), held[0])
		}
		return nil
	}
	r.members[name] = slices.Clone(ranks)
	if name != derived {
		r.aliases[derived] = append(r.aliases[derived], name)
	}
	if r.members[derived] == nil {
		r.members[derived] = r.members[name]
	}
	return nil
}

// Ranks returns the members of the group that has the given name.
func (r *Registry) Ranks(name string) ([]world.Rank, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	ranks, ok := r.members[name]
	if !ok {
		return nil, fmt.Errorf("mesh: no group is named %q", name)
	}
	return slices.Clone(ranks), nil
}

// Names returns the names of a set of ranks: its [GroupName], then the names
// that callers chose, oldest first. A set that was never added has none.
func (r *Registry) Names(ranks []world.Rank) ([]string, error) {
	derived, err := GroupName(ranks)
	if err != nil {
		return nil, err
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.members[derived] == nil {
		return nil, nil
	}
	return append([]string{derived}, r.aliases[derived]...), nil
}
