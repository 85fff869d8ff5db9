package team

import (
	"maps"
	"slices"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/deadlock"
)

const (
	// The ranks of one deadlock do not all tell at once, so the coordinator waits for a
	// pause in the news, but not for ever.
	newsPause = 2 * watchTick
	newsLimit = 4 * watchTick

	confirmTimeout = 5 * time.Second
)

// coordination is what only the coordinator keeps.
type coordination struct {
	states              map[Rank]*deadlock.State // but for those that have been reported
	firstNews, lastNews time.Duration            // 0 if there is none to look at

	round       uint64
	suspects    []Rank
	unconfirmed map[Rank]bool
	askedAt     time.Duration
}

func (d *detector) hear(n notice, now time.Duration) {
	if n.Kind == noticeConfirmed {
		if n.Round == d.round {
			delete(d.unconfirmed, n.from)
		}
		return
	}
	if _, suspect := slices.BinarySearch(d.suspects, n.from); suspect {
		d.suspects = nil
	}
	if delete(d.states, n.from); n.State != nil {
		if d.states == nil {
			d.states = map[Rank]*deadlock.State{}
		}
		d.states[n.from] = n.State
	}
	if d.lastNews = now; d.firstNews == 0 {
		d.firstNews = now
	}
}

// coordinate reports whether it awaits confirmations.
func (d *detector) coordinate(now time.Duration) (awaits bool) {
	switch {
	case d.suspects != nil && len(d.unconfirmed) == 0:
		d.report()
	case d.suspects != nil && now-d.askedAt < confirmTimeout:
		return true
	case d.suspects != nil || d.firstNews > 0 && (now-d.lastNews >= newsPause || now-d.firstNews >= newsLimit):
		d.suspect(now)
	}
	return d.suspects != nil
}

func (d *detector) suspect(now time.Duration) {
	maps.DeleteFunc(d.states, func(rank Rank, _ *deadlock.State) bool { return d.context.Subscribe(rank).Load() })
	d.round++
	d.firstNews, d.askedAt, d.suspects, d.unconfirmed = 0, now, deadlock.Find(d.states), map[Rank]bool{}
	for _, rank := range d.suspects {
		d.unconfirmed[rank] = true
		d.send(rank, notice{Kind: noticeConfirm, Epoch: d.states[rank].Epoch, Round: d.round})
	}
}

func (d *detector) report() {
	text := deadlock.Report(d.suspects, d.states, d.job.HostOf)
	var groups []uint64
	announced, logged := map[uint64]bool{}, false
	for _, rank := range d.suspects {
		for _, w := range d.states[rank].Waits {
			if len(groups) < maxGroups && !slices.Contains(groups, w.Group) {
				groups = append(groups, w.Group)
			}
		}
	}
	// The coordinator comes last, or its own error could end the job first.
	for _, rank := range slices.Backward(d.suspects) {
		s := d.states[rank]
		delete(d.states, rank)
		if !s.Strict {
			if !logged {
				d.job.Log().Warn("tutti: deadlock, unless another goroutine makes a call: " + text)
			}
			logged = true
			continue
		}
		verdict := notice{Kind: noticeVerdict, Report: text, Groups: slices.Clone(groups)}
		for _, w := range s.Waits {
			verdict.Groups = append(verdict.Groups, w.Group)
			if !announced[w.Group] {
				announced[w.Group], verdict.Announce = true, append(verdict.Announce, w.Group)
			}
		}
		d.send(rank, verdict)
	}
	d.suspects = nil
}
