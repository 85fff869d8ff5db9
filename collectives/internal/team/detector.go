package team

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/callsite"
	"github.com/tutti-hpc/tutti/collectives/internal/deadlock"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
)

// A rank that has only waited for stuckAfter tells the coordinator, the job's lowest rank
// that has not left, and tells it again when it goes on. The coordinator has the ranks of
// a suspected deadlock confirm that nothing on its way could end their waits.
const (
	stuckAfter = 900 * time.Millisecond
	maxWaits   = 128 // different ones of a rank, beyond which it counts as running
	maxGroups  = 64  // that a rank lists
	maxFlushed = 256 // members of a group, for a receive from any
)

// A notice is a control message of the search.
type notice struct {
	Kind  noticeKind
	State *deadlock.State `json:",omitempty"`
	Epoch uint64          `json:",omitempty"`
	Round uint64          `json:",omitempty"`

	Report   string   `json:",omitempty"`
	Groups   []uint64 `json:",omitempty"` // in which the ranks wait
	Announce []uint64 `json:",omitempty"` // those whose other members the receiver tells

	from Rank
}

type noticeKind uint8

const (
	noticeState     noticeKind = iota // none if the rank has gone on
	noticeConfirm                     // asks whether it is still in Epoch
	noticeConfirmed                   // in answer to Round
	noticeVerdict                     // for a strict rank
)

// A detector is a rank's part in the search. Only the watchdog uses it, but for the inbox.
type detector struct {
	job     *Job
	context *match.Context

	mu    sync.Mutex
	inbox []notice

	coordinator Rank
	signature   [4]uint64 // changes with the waits, and whenever the rank does anything
	quietSince  time.Duration
	load        load // since then
	epoch       uint64
	told        bool
	confirming  *confirmation

	coordination
}

type confirmation struct {
	round   uint64
	flushes []*match.Flush
	recheck uint64 // 0 until they are met
}

func (j *Job) newDetector() *detector {
	d := &detector{job: j, context: j.Endpoint.Open(detectorID, j.ranks, match.Options{Internal: true})}
	d.context.Listen(func(from Rank, message []byte) {
		n := notice{from: from}
		if json.Unmarshal(message, &n) == nil {
			d.deliver(n)
		}
	})
	return d
}

func (d *detector) deliver(n notice) {
	if n.Kind == noticeVerdict { // at once, before another rank's error has consequences
		d.breakGroups(n)
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inbox = append(d.inbox, n)
}

func (d *detector) send(to Rank, n notice) {
	if n.from = d.job.Net.Rank(); to == n.from {
		d.deliver(n)
	} else if message, err := json.Marshal(n); err == nil && len(message) <= match.MaxControl {
		d.context.SendControl(to, message)
	}
}

// step reports whether the next should come soon.
func (d *detector) step(waits []wait, now time.Duration) (soon bool) {
	d.observe(waits, now)
	d.mu.Lock()
	inbox := d.inbox
	d.inbox = nil
	d.mu.Unlock()
	for _, n := range inbox {
		if n.Kind != noticeConfirm {
			d.hear(n, now)
		} else if d.told && n.Epoch == d.epoch {
			d.confirming = &confirmation{round: n.Round, flushes: d.flush(waits)}
		}
	}
	d.confirm(waits)
	return d.coordinate(now) || d.confirming != nil
}

// observe keeps the coordinator up to date.
func (d *detector) observe(waits []wait, now time.Duration) {
	var signature [4]uint64
	moving := false
	if len(waits) > 0 {
		signature[0], moving = d.job.Endpoint.Activity()
		for _, w := range waits {
			signature[1] += uint64(w.since)
			if w.Peer == match.AnySource && w.Tag >= match.UserTag { // the last that could send may leave
				signature[3] += uint64(w.Context.Remaining())
			}
		}
		for _, t := range d.job.openTeams() {
			signature[2] += t.Entered()
		}
		d.load.look()
	}
	if d.told && d.coordinator != d.job.Net.Rank() && d.context.Subscribe(d.coordinator).Load() {
		d.coordinator, d.told, d.confirming = d.coordinator+1, false, nil
	}
	switch quiet := now - d.quietSince; {
	case len(waits) == 0 || moving || signature != d.signature || !d.told && quiet >= stuckAfter && d.computes(quiet):
		if d.told {
			d.send(d.coordinator, notice{Kind: noticeState})
		}
		d.signature, d.quietSince, d.told, d.confirming = signature, now, false, nil
		if len(waits) > 0 {
			d.load = load{used: processorTime()}
		}
	case !d.told && quiet >= stuckAfter:
		if s := d.state(waits); s != nil {
			d.epoch++
			s.Epoch, d.told = d.epoch, true
			d.send(d.coordinator, notice{Kind: noticeState, State: s})
		}
	}
}

// computes reports whether another goroutine has been at work, and so may yet call.
func (d *detector) computes(during time.Duration) bool {
	return !d.job.Strict && d.job.OwnsProcess && d.load.busy(during)
}

// state returns nil unless the user's program waits, and only for other ranks' calls.
func (d *detector) state(waits []wait) *deadlock.State {
	// A collective that was started for later sleeps on a goroutine of its own.
	awaited := map[*Team]Rank{}
	for _, w := range waits {
		if w.Tag < match.UserTag && w.Peer != match.AnySource {
			awaited[w.team] = w.Peer
		}
	}
	s := &deadlock.State{Strict: d.job.Strict}
	for _, w := range waits {
		site := callsite.Find(w.stack[:])
		if site.Line == "" {
			continue
		}
		edge := deadlock.Wait{Group: w.Context.ID(), Peer: w.Peer, Text: w.team.describeNeed(w.Need, site.Call), Line: site.Line}
		if w.Tag < match.UserTag {
			peer, asleep := awaited[w.team]
			if !asleep || peer == d.job.Net.Rank() { // or in a call of MPI's
				return nil
			}
			edge.Peer, edge.Number = peer, w.team.Entered()
		} else if w.Peer == match.AnySource {
			edge.Senders = w.Context.Remaining()
		}
		if !slices.Contains(s.Waits, edge) {
			s.Waits = append(s.Waits, edge)
		}
		if len(s.Waits) > maxWaits {
			return nil
		}
	}
	if len(s.Waits) == 0 {
		return nil
	}
	s.Groups = d.memberships(waits)
	return s
}

// memberships prefers the groups that this rank waits in, then the job's, then the newest.
func (d *detector) memberships(waits []wait) (groups []deadlock.Membership) {
	urgency := map[*Team]int{}
	for _, w := range waits {
		urgency[w.team] = 2
	}
	teams := d.job.openTeams()
	for _, t := range teams {
		if t.Context.ID() == WholeJobID {
			urgency[t] = max(urgency[t], 1)
		}
	}
	slices.SortFunc(teams, func(a, b *Team) int { return cmp.Or(urgency[b]-urgency[a], cmp.Compare(b.serial, a.serial)) })
	for _, t := range teams[:min(len(teams), maxGroups)] {
		groups = append(groups, deadlock.Membership{Group: t.Context.ID(), Entered: t.Entered()})
	}
	return groups
}

// flush asks the ranks that could end a wait for an answer, which follows whatever they
// have sent before.
func (d *detector) flush(waits []wait) (flushes []*match.Flush) {
	asked := map[Rank]bool{d.job.Net.Rank(): true, match.AnySource: true}
	for _, w := range waits {
		peers := []Rank{w.Peer}
		if w.Peer == match.AnySource && w.Tag >= match.UserTag && len(w.team.Ranks) <= maxFlushed {
			peers = slices.DeleteFunc(slices.Clone(w.team.Ranks), func(r Rank) bool { return w.Context.Subscribe(r).Load() })
		}
		for _, peer := range peers {
			if !asked[peer] {
				asked[peer], flushes = true, append(flushes, d.context.Flush(peer))
			}
		}
	}
	return flushes
}

// confirm answers once the flushes are back, and every wait has since found that it goes on.
func (d *detector) confirm(waits []wait) {
	switch c := d.confirming; {
	case c == nil || slices.ContainsFunc(c.flushes, func(f *match.Flush) bool { return !f.Met() }):
	case c.recheck == 0:
		c.recheck = d.job.Endpoint.Engine.Recheck()
	case !slices.ContainsFunc(waits, func(w wait) bool { return w.round < c.recheck }):
		d.send(d.coordinator, notice{Kind: noticeConfirmed, Round: c.round})
		d.confirming = nil
	}
}

// breakGroups also breaks those that only others wait in. Otherwise this rank might close
// one before they have their own verdict, and they would report that instead.
func (d *detector) breakGroups(verdict notice) {
	cause := fmt.Errorf("%w: %s", match.ErrDeadlock, verdict.Report)
	for _, t := range d.job.openTeams() {
		switch id := t.Context.ID(); {
		case slices.Contains(verdict.Announce, id):
			t.Context.BreakEverywhere(cause)
		case slices.Contains(verdict.Groups, id):
			t.Context.Break(cause)
		}
	}
}
