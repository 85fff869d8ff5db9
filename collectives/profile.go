package collectives

import (
	"context"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/profile"
	"github.com/tutti-hpc/tutti/world"
)

// A CallSite adds up one rank's calls of one name from one line of its program.
type CallSite struct {
	Call    string // such as "AllReduce", or the name of a region
	Line    string // such as "heat/main.go:42"
	Count   int64
	Bytes   int64         // that the calls were given to send, or received as messages
	Waiting time.Duration // for other ranks to make their calls
	Total   time.Duration // the rest of which went on moving data
}

// Profile returns this rank's counters so far, over all its groups, in the order of first
// use. It is local, and returns nil without [WithProfile], TUTTI_PROFILE or TUTTI_TRACE.
func (g *Group) Profile() (sites []CallSite) {
	if recorder := g.job.Recorder(); recorder != nil {
		for _, s := range recorder.Summary().Sites {
			sites = append(sites, CallSite{s.Call, s.Line, s.Count, s.Bytes, s.Waiting, s.Waiting + s.Moving})
		}
	}
	return sites
}

// Region names the time until end is called, in the profile and the trace. It is local,
// and does nothing if there is neither.
//
//	defer g.Region("solve")()
func (g *Group) Region(name string) (end func()) {
	recorder := g.job.Recorder()
	if recorder == nil {
		return func() {}
	}
	start := recorder.Clock()
	return func() {
		recorder.Record(&profile.Call{Name: name, Start: start, End: recorder.Clock(), Peer: world.NoRank, Region: true})
	}
}

// A span is a call that is being timed, if the group has a recorder.
type span struct {
	start time.Duration

	waitedBefore time.Duration // the team's, for a collective

	// Of the messages that it had to wait for.
	waited bool
	peer   Rank
	moved  time.Duration
}

func (g *Group) begin() (s span) {
	if g.recorder != nil {
		s.start = g.recorder.Clock()
	}
	return s
}

// noteWait follows a wait for r.
func (s *span) noteWait(r *match.Request) {
	if s.moved = max(s.moved, r.Moved); !s.waited {
		s.waited, s.peer = true, r.Peer
	}
}

func (g *Group) end(s *span, name string, bytes int) {
	if g.recorder != nil {
		g.recordMessage(s, name, bytes)
	}
}

func (g *Group) recordMessage(s *span, name string, bytes int) {
	c := profile.Call{Name: name, Start: s.start, End: g.recorder.Clock(), Bytes: bytes, Peer: s.peer}
	if s.waited {
		c.Waiting = max(c.End-c.Start-s.moved, 0)
	}
	g.recorder.Record(&c)
}

func (g *Group) beginCollective() (s span) {
	if g.recorder != nil {
		s.start, s.waitedBefore = g.recorder.Clock(), g.team.Waited()
	}
	return s
}

// beginInTurn is beginCollective and catchUp, for a caller that will run the team.
func (g *Group) beginInTurn(ctx context.Context) (s span) {
	if g.last == nil {
		return span{start: g.team.MarkTime(), waitedBefore: g.team.Waited()}
	}
	s = g.beginCollective()
	g.catchUp(ctx)
	g.team.MarkTime()
	return s
}

func (g *Group) endCollective(s *span, name string, bytes int) {
	if g.recorder != nil {
		c := profile.Call{Name: name, Start: s.start, End: g.recorder.Clock(), Bytes: bytes, Peer: world.NoRank}
		c.Waiting = min(g.team.Waited()-s.waitedBefore, c.End-c.Start)
		g.recorder.Record(&c)
	}
}
