package team

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/collectives/internal/post"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/collectives/internal/wire"
)

// A Team is one rank's part in a group. One goroutine at a time may Run.
type Team struct {
	Job   *Job
	Box   *post.Box
	Ranks []Rank // as job ranks
	Me    int
	layout

	index  map[Rank]int // into Ranks
	labels []Rank       // what errors call each rank
	parent *Team        // while this one is being made

	all     circle
	leaders circle    // has members only on a leader of a shared team
	host    *shm.Host // nil for a rank that shares memory with nobody
	staging staging
	cargo   []byte // scratch for rides

	ctx       context.Context // of the call under way
	calling   call.Name
	committed bool          // its ranks have agreed
	entered   atomic.Uint64 // calls begun
	rollCalls
}

func (j *Job) newTeam(id uint64, ranks, labels []Rank, parent *Team) *Team {
	if labels == nil {
		labels = firstRanks(len(ranks))
	}
	t := &Team{Job: j, Ranks: ranks, labels: labels, parent: parent, index: make(map[Rank]int, len(ranks))}
	for i, rank := range ranks {
		t.index[rank] = i
	}
	t.Me = t.index[j.Net.Rank()]
	t.Box = j.Office.Open(id, slices.Sorted(slices.Values(ranks)))
	t.all = t.newCircle(ranks, t.Me)
	t.Box.Listen(t.onNote)
	return t
}

func (t *Team) newCircle(members []Rank, me int) circle {
	return circle{Circle: wire.Circle{Box: t.Box, Monitor: t, Members: members, Me: me}}
}

// Index returns the place of a job rank in the team.
func (t *Team) Index(jobRank Rank) (i int, ok bool) {
	i, ok = t.index[jobRank]
	return i, ok
}

// Entered is the number of calls that this rank has begun.
func (t *Team) Entered() uint64 { return t.entered.Load() }

// Run does this rank's part in a collective call.
func (t *Team) Run(ctx context.Context, c *call.Call) error {
	t.entered.Add(1)
	if err := t.Box.Err(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return t.GiveUp(err)
	}
	t.ctx, t.calling, t.committed = ctx, c.Name, false
	agreed, err := t.perform(c)
	if !agreed && err == nil {
		return t.explain(c)
	}
	return err
}

func (t *Team) perform(c *call.Call) (agreed bool, err error) {
	r := ride{own: -1}
	signature := &c.Signature
	if c.Invalid != nil {
		signature = new(call.Signature)
	} else {
		t.board(&r, c)
	}
	if agreed, err = t.agree(signature, &r); err != nil {
		return false, err
	}
	t.committed = true
	switch {
	case !agreed || c.Pattern == call.Barrier:
	case r.kind != walks:
		t.unload(c, &r)
	case c.BlockSize() > 0:
		err = t.move(c)
	}
	return agreed, err
}

// step runs a collective of the library's own, within the call under way.
func (t *Team) step(c *call.Call) error {
	agreed, err := t.perform(c)
	if !agreed && err == nil {
		return t.Fail(errors.New("ranks run different versions of tutti"))
	}
	return err
}

// merge ORs buf across the team, within the call under way.
func (t *Team) merge(buf []byte) error {
	return t.step(&call.Call{
		Signature: call.Signature{Pattern: call.AllReduce, Op: kernel.BitOr, Count: int64(len(buf))},
		Dst:       call.Blocks{Data: buf}, Src: call.Blocks{Data: buf}, Type: call.Byte, Kernel: kernel.Or,
	})
}

// Close ends pending messages with cause and frees everything. No call may be
// under way.
func (t *Team) Close(cause error) error {
	t.Box.Close(cause)
	if t.host != nil {
		t.host.Close()
	}
	if t.staging == staged && t.host != nil {
		t.Job.staged.Add(-1)
	}
	return errors.Join(t.all.free(), t.leaders.free())
}
