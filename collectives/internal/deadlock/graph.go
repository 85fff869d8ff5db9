// Package deadlock finds the ranks whose waits can never end, and describes them.
package deadlock

import (
	"maps"
	"slices"

	"github.com/tutti-hpc/tutti/world"
)

// Rank is a rank of the job.
type Rank = world.Rank

// A State is that of a rank which has done nothing but wait for a while. It goes on if any
// of its waits ends.
type State struct {
	Epoch  uint64 // changes with its waits
	Strict bool
	Waits  []Wait
	Groups []Membership // all of the rank's, or the likeliest to matter
}

// A Wait is for one rank, for any member of a group, or for all.
type Wait struct {
	Group   uint64
	Peer    Rank   // that it waits for now, or NoRank
	Senders int    // of a receive from any: the members that have not left, this one too
	Number  uint64 // of a collective: its place among the group's calls
	Text    string // the call, its peer and its group
	Line    string // of the user's program
}

// A Membership says how many of a group's collectives a rank has entered.
type Membership struct{ Group, Entered uint64 }

// Find returns, in order, the ranks that can go on only if another of them does. Ranks
// without a state are taken to be running.
func Find(states map[Rank]*State) []Rank {
	stuck, waitingFor := maps.Clone(states), map[Rank][]Rank{}
	for rank, s := range states {
		for _, w := range s.Waits {
			waitingFor[w.Peer] = append(waitingFor[w.Peer], rank)
		}
	}
	for before := -1; before != len(stuck); {
		before = len(stuck)
		groups := summarize(stuck)
		for todo := slices.Collect(maps.Keys(stuck)); len(todo) > 0; todo = todo[1:] {
			if s := stuck[todo[0]]; s != nil && slices.ContainsFunc(s.Waits, func(w Wait) bool { return w.mayEnd(stuck, groups) }) {
				delete(stuck, todo[0])
				todo = append(todo, waitingFor[todo[0]]...)
			}
		}
	}
	return slices.Sorted(maps.Keys(stuck))
}

// A summary is of a group's members that are stuck.
type summary struct {
	members int
	entered uint64 // by the one that is furthest behind
}

func summarize(stuck map[Rank]*State) map[uint64]summary {
	groups := map[uint64]summary{}
	for _, s := range stuck {
		for _, m := range s.Groups {
			g, known := groups[m.Group]
			if g.members++; !known || m.Entered < g.entered {
				g.entered = m.Entered
			}
			groups[m.Group] = g
		}
	}
	return groups
}

func (w Wait) mayEnd(stuck map[Rank]*State, groups map[uint64]summary) bool {
	g, known := groups[w.Group]
	switch {
	case w.Senders > 0:
		return g.members < w.Senders
	case known && g.entered < w.Number:
		return false
	}
	peer := stuck[w.Peer]
	return peer == nil || w.Number > 0 && peer.runsInBackground(w)
}

// runsInBackground reports whether the rank has entered the collective that w waits in,
// and waits for something else. Its part in the collective goes on all the same.
func (s *State) runsInBackground(w Wait) bool {
	return slices.ContainsFunc(s.Groups, func(m Membership) bool { return m.Group == w.Group && m.Entered >= w.Number }) &&
		!slices.ContainsFunc(s.Waits, func(own Wait) bool { return own.Group == w.Group && own.Number > 0 })
}
