package profile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	maxRows    = 30
	maxAwaited = 5
)

// A Table adds up the summaries of a job's ranks. Its zero value is empty.
type Table struct {
	sites   map[[2]string]*Site
	elapsed time.Duration
	waited  map[Rank]time.Duration // by each rank
	awaited map[Rank]time.Duration // for each rank, by the one that waited longest
}

// Add takes one rank's.
func (t *Table) Add(rank Rank, s Summary) {
	if t.sites == nil {
		t.sites, t.waited, t.awaited = map[[2]string]*Site{}, map[Rank]time.Duration{}, map[Rank]time.Duration{}
	}
	for _, site := range s.Sites {
		id := [2]string{site.Call, site.Line}
		if sum := t.sites[id]; sum == nil {
			t.sites[id] = &site
		} else {
			sum.Count, sum.Bytes, sum.Waiting, sum.Moving = sum.Count+site.Count, sum.Bytes+site.Bytes, sum.Waiting+site.Waiting, sum.Moving+site.Moving
		}
	}
	t.elapsed, t.waited[rank] = max(t.elapsed, s.Elapsed), 0
	for peer, d := range s.WaitedFor {
		t.waited[rank] += d
		t.awaited[peer] = max(t.awaited[peer], d)
	}
}

// Ranks is how many have been added.
func (t *Table) Ranks() int { return len(t.waited) }

// Format returns the table for a job of so many ranks.
func (t *Table) Format(size int, host func(Rank) string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "tutti: profile of %d of %d ranks over %v; counts and bytes are sums, and times are means over them\n", t.Ranks(), size, brief(t.elapsed))
	sites := slices.SortedFunc(maps.Values(t.sites), func(a, b *Site) int {
		return cmp.Or(cmp.Compare(b.Waiting+b.Moving, a.Waiting+a.Moving), cmp.Compare(a.Line, b.Line))
	})
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "call\tline\tcount\tbytes\twaiting\tmoving\ttotal")
	for _, s := range sites[:min(len(sites), maxRows)] {
		mean := func(d time.Duration) time.Duration { return brief(d / time.Duration(t.Ranks())) }
		if s.Region {
			fmt.Fprintf(columns, "%q\t%s\t%d\t\t\t\t%v\n", s.Call, s.Line, s.Count, mean(s.Moving))
		} else {
			fmt.Fprintf(columns, "%s\t%s\t%d\t%s\t%v\t%v\t%v\n", s.Call, s.Line, s.Count, humanize.IBytes(uint64(s.Bytes)), mean(s.Waiting), mean(s.Moving), mean(s.Waiting+s.Moving))
		}
	}
	_ = columns.Flush() // to a string
	if len(sites) > maxRows {
		fmt.Fprintf(&text, "and %d lines that took less\n", len(sites)-maxRows)
	}
	for _, rank := range t.slowest() {
		fmt.Fprintf(&text, "others waited for rank %d on %s for up to %v", rank, host(rank), brief(t.awaited[rank]))
		if own, known := t.waited[rank]; known {
			fmt.Fprintf(&text, ", while it spent %v waiting", brief(own))
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// slowest ranks them by how much longer they were waited for than they waited. A rank
// that only passes a delay on, as in a tree or a ring, so comes out at zero.
func (t *Table) slowest() []Rank {
	excess := func(rank Rank) time.Duration { return t.awaited[rank] - t.waited[rank] }
	ranks := slices.SortedFunc(maps.Keys(t.awaited), func(a, b Rank) int { return cmp.Or(cmp.Compare(excess(b), excess(a)), cmp.Compare(a, b)) })
	n := min(len(ranks), 1)
	for n < min(len(ranks), maxAwaited) && excess(ranks[n]) > max(excess(ranks[0])/4, 0) {
		n++
	}
	return ranks[:n]
}

// brief keeps three digits.
func brief(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit)
}
