// Package team runs the collectives of one group: it has the ranks agree on a
// call, picks the algorithm, and explains a wait that ends badly.
package team

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/callsite"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/msgalgo"
	"github.com/tutti-hpc/tutti/collectives/internal/profile"
	"github.com/tutti-hpc/tutti/collectives/internal/shmalgo"
)

// A Team is one rank's part in a group. One goroutine at a time may Run.
type Team struct {
	Job     *Job
	Context *match.Context
	Ranks   []Rank // as job ranks
	Me      int
	layout

	moved  map[Rank]int // the places in Ranks that differ from the job ranks
	serial uint64       // among the job's teams
	madeAt [16]uintptr
	labels []Rank // what errors call each rank

	waiter  match.Waiter
	all     peers
	leaders peers         // set only on a leader of a shared team
	host    *shmalgo.Host // nil for a rank that shares memory with nobody
	staging staging

	entered atomic.Uint64 // an entry
	ahead   headStart     // how much of the next Run is done
	packed  []byte        // scratch for inline payloads
	packing packing
	large   call.Call // whose payload is being moved
	rollCalls

	recorder *profile.Recorder // nil unless the job is recorded
	mark     time.Duration     // see MarkTime
	waited   atomic.Int64
}

// A head start is what Announce has done.
type headStart uint8

const (
	none headStart = iota
	hasEntered
	hasPosted // in its slot, too
)

// An entry is the number of a rank's latest call, from 1, and its name.
type entry uint64

func (e entry) number() uint64  { return uint64(e) >> 8 }
func (e entry) name() call.Name { return call.Name(e) }

func (j *Job) newTeam(id uint64, ranks, labels []Rank) *Team {
	if labels == nil {
		labels = j.ranks[:len(ranks)]
	}
	t := &Team{Job: j, Ranks: ranks, labels: labels, moved: map[Rank]int{}}
	for i, rank := range ranks {
		if rank != Rank(i) {
			t.moved[rank] = i
		}
	}
	t.Me = t.placeOf(j.Net.Rank())
	sorted := ranks
	if !slices.IsSorted(ranks) {
		sorted = slices.Sorted(slices.Values(ranks))
	}
	t.Context = j.Endpoint.Open(id, sorted, match.Options{Synchronous: j.Strict})
	callsite.Capture(t.madeAt[:])
	t.waiter.Context = t.Context
	t.all.Peers = msgalgo.NewPeers(&t.waiter, ranks, t.Me)
	t.serial = j.serial.Add(1)
	t.timeWaits()
	j.adopt(t, nil)
	t.Context.Listen(t.onControl)
	return t
}

// Index returns the place of a job rank in the team.
func (t *Team) Index(jobRank Rank) (i int, ok bool) {
	i = t.placeOf(jobRank)
	return i, i >= 0 && i < len(t.Ranks) && t.Ranks[i] == jobRank
}

// placeOf is Index for a member.
func (t *Team) placeOf(jobRank Rank) int {
	if i, moved := t.moved[jobRank]; moved {
		return i
	}
	return int(jobRank)
}

// Entered is the number of calls that this rank has begun.
func (t *Team) Entered() uint64 { return entry(t.entered.Load()).number() }

func (t *Team) enter(name call.Name) {
	t.entered.Store((t.Entered()+1)<<8 | uint64(name))
	t.Context.NoteCollective()
}

// Announce does what it can of c without waiting. The next Run is of c. On one
// host, the other ranks need no more from this one to finish a small call.
func (t *Team) Announce(ctx context.Context, c *call.Call) {
	t.enter(c.Name)
	t.ahead = hasEntered
	if t.host != nil && !t.leadsAcrossHosts() && t.Context.Err() == nil && ctx.Err() == nil {
		t.ahead = hasPosted
		var in inline
		t.post(t.plan(&in, c), &in)
	}
}

// Run does this rank's part in a collective call.
func (t *Team) Run(ctx context.Context, c *call.Call) error {
	if t.ahead == none {
		t.enter(c.Name)
	}
	posted := t.ahead == hasPosted
	t.ahead = none
	if t.Context.Err() != nil {
		return t.failAtEntry()
	}
	if err := ctx.Err(); err != nil && !posted {
		return t.GiveUp(err)
	}
	t.waiter.Begin(ctx)
	return t.end(t.perform(c, posted))
}

func (t *Team) perform(c *call.Call, posted bool) error {
	var in inline
	agreed, err := t.agree(t.plan(&in, c), &in, posted)
	if err != nil {
		return err
	}
	t.waiter.Commit()
	switch {
	case !agreed:
		return t.explain(c)
	case in.kind != notInline:
		t.deliver(c, &in)
	case c.BlockSize() > 0:
		err = t.move(c)
	}
	if c.Op == kernel.Avg && err == nil {
		t.average(c)
	}
	return err
}

// average divides the sums by the number of ranks that went into them.
func (t *Team) average(c *call.Call) {
	ranks := len(t.Ranks)
	if c.Pattern == call.Scan {
		ranks = t.Me + 1
	}
	if !operations[c.Pattern].rootOnly || int(c.Root) == t.Me {
		kernel.Divide(c.Dst.Data, c.Type.Kind, ranks)
	}
}

// end ends a call. Any error but a mismatch breaks the team.
func (t *Team) end(err error) error {
	if err == nil {
		return nil
	}
	if _, mismatch := errors.AsType[*Mismatch](err); mismatch {
		return err
	}
	return t.fail(err)
}

// Close ends pending messages with cause and frees everything. No call may be
// under way.
func (t *Team) Close(cause error) error {
	defer t.Job.forget(t)
	t.waiter.Follow(nil)
	t.stopForwarding()
	t.Context.Close(cause)
	if t.host != nil {
		t.host.Close()
	}
	if t.staging == staged && t.host != nil {
		t.Job.staged.Add(-1)
	}
	return errors.Join(t.all.free(), t.leaders.free())
}
