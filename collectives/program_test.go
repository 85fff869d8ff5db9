package collectives_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
)

// A program is a random mix of calls. Every rank steps through the same serial
// model of the whole job, makes the calls that fall to it, and checks their results
// against the model. A rank waits only for what earlier steps have started, so a
// program cannot deadlock.
type program struct {
	t      *testing.T
	shared *rand.Rand // the same on all ranks
	own    *rand.Rand // for how this rank makes a call
	groups []*modelGroup
}

type modelGroup struct {
	*collectives.Group
	members []Rank // of the job
	streams map[[2]Rank]*stream
	pending []*started
}

// A stream is the messages from one member to another.
type stream struct {
	from, to       Rank
	seed           uint64
	sent, received int
}

// A started call may be waited for once ready says so.
type started struct {
	*collectives.Request
	ready func() bool
	check func()
}

var programLengths = []int{0, 1, 3, 4, 100, match.MaxEager / 8, match.MaxEager/8 + 1, 9000, 40_000}

func checkRandomPrograms(t *testing.T, g *collectives.Group) {
	for _, seed := range some[uint64](1, 1, 2, 3) {
		seed += 10 * uint64(g.Size())
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runProgram(t, g, seed, 400) })
	}
}

func runProgram(t *testing.T, job *collectives.Group, seed uint64, steps int) {
	p := &program{t: t, shared: rand.New(rand.NewPCG(seed, 0)), own: rand.New(rand.NewPCG(seed, 1+uint64(job.Rank())))}
	p.add(job, everyone(job))
	for range steps {
		g := p.groups[p.shared.IntN(len(p.groups))]
		switch s, n := g.stream(p.shared), p.shared.IntN(100); {
		case n < 28:
			p.send(g, s)
		case n < 56:
			p.receive(g, s)
		case n < 62:
			p.cancel(g, s)
		case n < 78:
			p.collective(g)
		case n < 94:
			p.waitForSome(g)
		case len(p.groups) < 4:
			p.newGroup(job)
		case g.Group != job:
			p.finish(g)
			require.NoError(t, g.Close())
			p.groups = slices.DeleteFunc(p.groups, func(other *modelGroup) bool { return other == g })
		}
	}
	for _, g := range p.groups {
		p.finish(g)
	}
}

func (p *program) add(g *collectives.Group, members []Rank) {
	p.groups = append(p.groups, &modelGroup{Group: g, members: members, streams: map[[2]Rank]*stream{}})
}

func (p *program) newGroup(job *collectives.Group) {
	members := everyone(job)
	p.shared.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	members = members[:1+p.shared.IntN(len(members))]
	p.add(subgroup(p.t, job, members), members)
}

// stream picks among a few, so that each has many messages under way.
func (g *modelGroup) stream(random *rand.Rand) *stream {
	from := Rank(random.IntN(min(len(g.members), 3)))
	ends := [2]Rank{from, from.Shift(1-random.IntN(5)/4, g.Size())}
	if g.streams[ends] == nil {
		g.streams[ends] = &stream{from: ends[0], to: ends[1], seed: random.Uint64()}
	}
	return g.streams[ends]
}

func (s *stream) message(number int) []int64 {
	random := rand.New(rand.NewPCG(s.seed, uint64(number)))
	return integers[int64]().input(trial{Length: programLengths[random.IntN(len(programLengths))], Seed: random.Uint64()}, 0, 0)
}

// call makes a call in its blocking form if it can and the dice say so.
func (p *program) call(g *modelGroup, blocking func() error, start func() *collectives.Request, ready func() bool, check func()) {
	if ready() && p.own.IntN(2) == 0 {
		require.NoError(p.t, blocking())
		check()
	} else {
		g.pending = append(g.pending, &started{start(), ready, check})
	}
}

func (p *program) send(g *modelGroup, s *stream) {
	number := s.sent
	if s.sent++; g.Rank() != s.from {
		return
	}
	ctx, buf := p.t.Context(), s.message(number)
	p.call(g, func() error { return collectives.Send(ctx, g.Group, buf, s.to) },
		func() *collectives.Request { return collectives.ISend(ctx, g.Group, buf, s.to) },
		func() bool { return s.received > number },
		func() { clear(buf) }) // it is the sender's again
}

func (p *program) receive(g *modelGroup, s *stream) {
	number := s.received
	if s.received++; g.Rank() != s.to {
		return
	}
	ctx, want := p.t.Context(), s.message(number)
	buf := make([]int64, len(want))
	p.call(g, func() error { return collectives.Recv(ctx, g.Group, buf, s.from) },
		func() *collectives.Request { return collectives.IRecv(ctx, g.Group, buf, s.from) },
		func() bool { return s.sent > number },
		func() { requireSame(p.t, want, buf, fmt.Sprint("message ", number, " from rank ", s.from)) })
}

// cancel starts a call that nothing in the model can match, which must leave no trace.
func (p *program) cancel(g *modelGroup, s *stream) {
	if !g.Member() {
		return
	}
	ctx, cancel := context.WithCancel(p.t.Context())
	var requests []*collectives.Request
	if s.sent > s.received && g.Rank() == s.from && s.from != s.to {
		requests = append(requests, collectives.ISend(ctx, g.Group, make([]int64, match.MaxEager), s.to))
	}
	if s.sent <= s.received && g.Rank() == s.to {
		requests = append(requests, collectives.IRecv(ctx, g.Group, make([]int64, 1), s.from))
	}
	cancel()
	for _, r := range requests {
		require.ErrorIs(p.t, p.wait(r), context.Canceled)
	}
	require.NoError(p.t, g.Barrier(p.t.Context()))
}

func (p *program) collective(g *modelGroup) {
	c := trial{Length: programLengths[p.shared.IntN(len(programLengths)-1)], Op: collectives.Sum, Seed: p.shared.Uint64()}
	root, operation := Rank(p.shared.IntN(len(g.members))), p.shared.IntN(4)
	if !g.Member() {
		return
	}
	ctx, m, me, always := p.t.Context(), integers[int64](), g.Rank(), func() bool { return true }
	buf := m.input(c, me, 0)
	leaves := func(got, want []int64) func() { return func() { requireSame(p.t, want, got, "a collective's result") } }
	switch operation {
	case 0:
		p.call(g, func() error { return collectives.AllReduce(ctx, g.Group, buf, c.Op) },
			func() *collectives.Request { return collectives.IAllReduce(ctx, g.Group, buf, c.Op) },
			always, leaves(buf, m.serial(c, g.Size()-1, 0)))
	case 1:
		p.call(g, func() error { return collectives.Scan(ctx, g.Group, buf, c.Op) },
			func() *collectives.Request { return collectives.IScan(ctx, g.Group, buf, c.Op) },
			always, leaves(buf, m.serial(c, me, 0)))
	case 2:
		p.call(g, func() error { return collectives.Broadcast(ctx, g.Group, buf, root) },
			func() *collectives.Request { return collectives.IBroadcast(ctx, g.Group, buf, root) },
			always, leaves(buf, m.input(c, root, 0)))
	default:
		all, want := make([]int64, c.Length*len(g.members)), []int64{}
		for rank := range g.Size() {
			want = append(want, m.input(c, rank, 0)...)
		}
		p.call(g, func() error { return collectives.AllGather(ctx, g.Group, all, buf) },
			func() *collectives.Request { return collectives.IAllGather(ctx, g.Group, all, buf) },
			always, leaves(all, want))
	}
}

func (p *program) wait(r *collectives.Request) error {
	if p.own.IntN(3) == 0 {
		<-r.Done()
	}
	return r.Wait()
}

func (p *program) waitForSome(g *modelGroup) { p.waitFor(g, func() bool { return p.own.IntN(2) == 0 }) }

func (p *program) waitFor(g *modelGroup, wanted func() bool) {
	p.own.Shuffle(len(g.pending), func(i, j int) { g.pending[i], g.pending[j] = g.pending[j], g.pending[i] })
	g.pending = slices.DeleteFunc(g.pending, func(s *started) bool {
		if !s.ready() || !wanted() {
			return false
		}
		require.NoError(p.t, p.wait(s.Request))
		s.check()
		return true
	})
}

// finish gives every message its other half, and waits for everything.
func (p *program) finish(g *modelGroup) {
	for from := range g.Size() {
		for to := range g.Size() {
			s := g.streams[[2]Rank{from, to}]
			for s != nil && s.sent < s.received {
				p.send(g, s)
			}
			for s != nil && s.received < s.sent {
				p.receive(g, s)
			}
		}
	}
	p.waitFor(g, func() bool { return true })
	if g.Member() {
		require.NoError(p.t, g.Barrier(p.t.Context()))
	}
}
