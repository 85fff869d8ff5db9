package collectives

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/profile"
	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
	"github.com/tutti-hpc/tutti/internal/runreport"
	"github.com/tutti-hpc/tutti/world"
)

// Rank numbers a member of a group, from 0.
type Rank = world.Rank

// A Group is an ordered set of ranks that make collective calls together. Ranks
// in a call are relative to the group.
type Group struct {
	job   *team.Job
	ranks []Rank // as job ranks

	// These are nil on a rank that is not a member.
	team *team.Team
	*membership
	endpoint *match.Endpoint
	recorder *profile.Recorder // nil also unless the job is profiled or traced

	tag      int
	messages *match.Channel // nil also if the tag is out of range
	lastType atomic.Pointer[call.Type]
}

// A membership is what all tags of a group share.
type membership struct {
	id uint64

	turn    sync.Mutex  // held through a collective call
	last    *collective // the latest that was started for later, under turn
	queue   queue
	parts   partsScratch // under turn
	payload int          // of the call under way, for the profile; under turn

	unwaited unwaited

	closed  atomic.Bool
	closing sync.Once
	offspring
	tagged [32]atomic.Pointer[Group] // spares Tag its allocation
}

func newGroup(id uint64, t *team.Team) *Group {
	g := &Group{job: t.Job, ranks: t.Ranks, team: t, membership: &membership{id: id}, messages: t.Context.Channel(match.UserTag)}
	g.endpoint, g.recorder = t.Job.Endpoint, t.Job.Recorder()
	g.tagged[0].Store(g)
	g.queue.engine, g.queue.task.Resume = t.Job.Endpoint.Engine, g.queue.resume
	return g
}

// Tag returns the same group, whose messages match only those of this tag, from 0
// to 2³¹-1. It is local and cheap. A new group has tag 0.
//
// Only messages have tags: collectives and Close act on the one group behind them all.
func (g *Group) Tag(tag int) *Group {
	if !g.Member() {
		return g
	}
	recent := &g.tagged[uint(tag)%uint(len(g.tagged))]
	tagged := recent.Load()
	if tagged == nil || tagged.tag != tag {
		tagged = &Group{job: g.job, ranks: g.ranks, team: g.team, membership: g.membership, endpoint: g.endpoint, recorder: g.recorder, tag: tag}
		if 0 <= tag && tag <= math.MaxInt32 {
			tagged.messages = g.team.Context.Channel(match.Tag(tag))
		}
		recent.Store(tagged)
	}
	return tagged
}

// Member reports whether this rank is in the group.
func (g *Group) Member() bool { return g.team != nil }

// Rank returns this rank's number in the group, or [world.NoRank] if it is not
// a member.
func (g *Group) Rank() Rank {
	if g.team == nil {
		return world.NoRank
	}
	return Rank(g.team.Me)
}

// Size returns the number of members.
func (g *Group) Size() Rank { return Rank(len(g.ranks)) }

// IsDistributed reports whether the job has more than one rank.
func (g *Group) IsDistributed() bool { return g.job.Net.Size() > 1 }

// JobRank converts a rank of the group to one of the group that [Open]
// returned. It is local.
func (g *Group) JobRank(rank Rank) (Rank, error) {
	if err := g.checkRank("rank", rank); err != nil {
		return world.NoRank, fmt.Errorf("collectives: JobRank: %w", err)
	}
	return g.ranks[rank], nil
}

// GroupRank is the inverse of [Group.JobRank]. For a rank outside the group the
// error wraps [ErrNotMember].
func (g *Group) GroupRank(jobRank Rank) (Rank, error) {
	i := slices.Index(g.ranks, jobRank)
	if i < 0 {
		return world.NoRank, fmt.Errorf("collectives: GroupRank: job rank %d: %w", jobRank, ErrNotMember)
	}
	return Rank(i), nil
}

func (g *Group) checkRank(role string, rank Rank) error {
	if rank < g.Size() {
		return nil
	}
	if rank == world.NoRank {
		return fmt.Errorf("%s is NoRank, which is also what 0-1 gives", role)
	}
	return fmt.Errorf("%s %d is out of range for a group of %d", role, rank, g.Size())
}

// usable returns why no call can be made on the group, or nil.
func (g *Group) usable() error {
	if g.team == nil {
		return ErrNotMember
	}
	if g.closed.Load() {
		return ErrClosed
	}
	return nil
}

// Close leaves the group and frees its memory. Calls still under way end with
// [ErrClosed], and members that go on to wait for this rank get an error.
// Closing again, or as a non-member, does nothing. It logs a message that was never
// received, a request never waited for and a collective never joined; in strict mode
// they are its error.
//
// Closing the group that [Open] returned also closes every group made from it,
// and the transport. Under MPI that waits for the other ranks to close, and
// finalizes MPI if Open started it. Over TCP only rank 0 waits. Any other
// Close is local.
func (g *Group) Close() error {
	if g.team == nil {
		return nil
	}
	var err error
	g.closing.Do(func() {
		if g.id == team.WholeJobID && g.Transport() == setup.TCP {
			runreport.Tell(runreport.Closing) // before any rank can fail because of it
		}
		broken := g.team.Context.Err() != nil
		if err = g.leave(); g.id == team.WholeJobID {
			err = errors.Join(err, g.job.Close(broken))
		}
	})
	if err != nil {
		return fmt.Errorf("collectives: Close: %w", err)
	}
	return nil
}

func (g *Group) leave() error {
	g.closed.Store(true)
	interrupt := func() {
		g.team.Context.BreakEverywhere(fmt.Errorf("rank %d closed the group during a collective", g.Rank()))
	}
	if !g.turn.TryLock() {
		interrupt()
		g.turn.Lock()
	}
	defer g.turn.Unlock()
	mistakes := g.complain(g.leftovers())
	if g.last != nil && !g.last.finished.Load() {
		interrupt()
		g.queue.finish(g.last)
	}
	return errors.Join(mistakes, g.team.Close(ErrClosed), g.closeKept())
}

// Barrier returns once every member has called it. It is collective.
func (g *Group) Barrier(ctx context.Context) error {
	return g.run(ctx, barrier(new(call.Call)))
}

// IBarrier starts a [Group.Barrier].
func (g *Group) IBarrier(ctx context.Context) *Request { return g.start(ctx, barrier(new(call.Call))) }

func barrier(c *call.Call) *call.Call {
	c.Name, c.Pattern, c.Type = call.NameBarrier, call.Barrier, call.Byte
	return c
}

// Agree makes one rank's trouble an error on all. It is collective, and returns
// nil if every member passes the same claim and no failure.
//
// Otherwise every member gets an error that says who passed what, and that
// wraps its own failure. It also wraps [ErrMismatch], unless all failed alike.
// The group stays usable.
func (g *Group) Agree(ctx context.Context, claim string, failure error) error {
	return g.run(ctx, team.Claim(call.NameAgree, claim, failure))
}
