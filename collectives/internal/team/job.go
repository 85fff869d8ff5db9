// Package team runs the collectives of one group: it has the ranks agree on a
// call, picks the algorithm, and explains a wait that ends badly.
package team

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/post"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/world"
)

// Rank is a rank of the job or of a team, as each use says.
type Rank = world.Rank

// Config is how one rank takes part in a job.
type Config struct {
	Net       transport.Transport
	Transport string     // its name
	Host      string     // this rank's host, for people
	Machine   string     // tells apart hosts of one name
	Memory    shm.Source // nil turns shared memory off, on all ranks
	WarnAfter time.Duration
	Logger    *slog.Logger // nil for slog's default at the time
}

// Log returns the logger to use.
func (c *Config) Log() *slog.Logger { return cmp.Or(c.Logger, slog.Default()) }

// A Job is what all teams of one rank share.
type Job struct {
	Config
	Office *post.Office

	hosts    []uint64 // of each job rank
	staged   atomic.Int32
	creating sync.Mutex // see Team.create
}

// The ids of the job's own boxes. Those of later teams are hashes.
const (
	WholeJobID = iota + 1
	PrintID
)

// NewJob starts the transport.
func NewJob(c Config) *Job { return &Job{Config: c, Office: post.NewOffice(c.Net)} }

// Ranks lists the job's ranks.
func (j *Job) Ranks() []Rank { return firstRanks(int(j.Net.Size())) }

func firstRanks(n int) []Rank {
	ranks := make([]Rank, n)
	for i := range ranks {
		ranks[i] = Rank(i)
	}
	return ranks
}

// Meet finds out where the ranks run, and returns the team of them all.
func (j *Job) Meet(ctx context.Context) (*Team, error) {
	type place struct{ Host, NoMemory uint64 }
	mine := place{Host: call.Hash(j.Host + "\x00" + j.Machine)}
	if j.Memory == nil {
		mine.NoMemory = 1
	}
	ranks := j.Ranks()
	t := j.newTeam(WholeJobID, ranks, nil, nil)
	places := make([]place, len(ranks))
	c := allGather(elem.Bytes(places), elem.Bytes([]place{mine}))
	c.Name = call.NameOpen
	if err := t.Run(ctx, c); err != nil {
		return nil, t.abandon(err)
	}
	for _, p := range places {
		j.hosts = append(j.hosts, p.Host)
		if p.NoMemory != 0 {
			j.Memory = nil
		}
	}
	if err := t.settle(ctx); err != nil {
		return nil, t.abandon(err)
	}
	return t, nil
}

// NewTeam returns a team of some of t's ranks, in the order given. It is
// collective over them, and ends early if t breaks or one of them closes it.
// The handshake's errors call ranks by their numbers in t.
func (t *Team) NewTeam(ctx context.Context, id uint64, ranks []Rank) (*Team, error) {
	sub := t.Job.newTeam(id, t.JobRanks(ranks), nil, t)
	// The handshake has a team of its own, in an order that all ranks know.
	sorted := slices.Sorted(slices.Values(ranks))
	shake := t.Job.newTeam(^id, t.JobRanks(sorted), sorted, t)
	err := shake.abandon(shake.Run(ctx, Claim(call.NameNewGroup, fmt.Sprint("of ranks ", ranks), nil)))
	if err == nil {
		err = sub.settle(ctx)
	}
	if err != nil {
		// This also tells a rank that came just in time to pass the handshake.
		return nil, sub.abandon(err)
	}
	sub.parent = nil
	return sub, nil
}

// JobRanks converts ranks of the team.
func (t *Team) JobRanks(ranks []Rank) []Rank {
	jobRanks := make([]Rank, len(ranks))
	for i, rank := range ranks {
		jobRanks[i] = t.Ranks[rank]
	}
	return jobRanks
}

// abandon closes a team that nobody else has seen, and returns err.
func (t *Team) abandon(err error) error {
	_ = t.Close(post.ErrLeft) // it has nothing native, so nothing can fail
	return err
}

// Claim returns a call that moves no data and compares a text.
func Claim(name call.Name, claim string, failure error) *call.Call {
	s := call.Signature{Name: name, Pattern: call.Barrier, Detail: call.Hash(claim)}
	return &call.Call{Signature: s, Type: call.Byte, Claim: claim, Invalid: failure}
}

func allGather(dst, src []byte) *call.Call {
	return &call.Call{
		Signature: call.Signature{Pattern: call.AllGather, Count: int64(len(src))},
		Dst:       call.Blocks{Data: dst, Each: len(src)}, Src: call.Blocks{Data: src}, Type: call.Byte,
	}
}
