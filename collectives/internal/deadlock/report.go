package deadlock

import (
	"fmt"
	"slices"
	"strings"
)

// A report stays short in a job of any size.
const (
	maxLines     = 8 // of the user's program
	maxEachLine  = 8 // different waits at one of those
	maxEachEntry = 4 // ranks named for one wait
)

// An entry is the ranks that are in the same wait.
type entry struct {
	text  string
	ranks []Rank
}

// Report describes the waits of the ranks. The rarest lines of the program come first,
// since the mistake is likeliest there.
func Report(ranks []Rank, states map[Rank]*State, host func(Rank) string) string {
	type line struct {
		name    string
		ranks   int
		entries []*entry
	}
	var lines []*line
	byName, byWait := map[string]*line{}, map[[2]string]*entry{}
	for _, rank := range ranks {
		for _, w := range states[rank].Waits {
			if byName[w.Line] == nil {
				byName[w.Line] = &line{name: w.Line}
				lines = append(lines, byName[w.Line])
			}
			l, key := byName[w.Line], [2]string{w.Line, w.Text}
			if byWait[key] == nil {
				byWait[key] = &entry{text: w.Text}
				l.entries = append(l.entries, byWait[key])
			}
			if e := byWait[key]; len(e.ranks) == 0 || e.ranks[len(e.ranks)-1] != rank {
				e.ranks, l.ranks = append(e.ranks, rank), l.ranks+1
			}
		}
	}
	slices.SortStableFunc(lines, func(a, b *line) int { return a.ranks - b.ranks })

	var parts []string
	for _, l := range lines[:min(len(lines), maxLines)] {
		for _, e := range l.entries[:min(len(l.entries), maxEachLine)] {
			parts, l.ranks = append(parts, fmt.Sprintf("%s in %s at %s", e.who(host), e.text, l.name)), l.ranks-len(e.ranks)
		}
		if l.ranks > 0 {
			parts = append(parts, fmt.Sprintf("%d more at %s", l.ranks, l.name))
		}
	}
	if len(lines) > maxLines {
		parts = append(parts, fmt.Sprintf("others at %d more lines", len(lines)-maxLines))
	}
	return strings.Join(parts, "; ")
}

func (e *entry) who(host func(Rank) string) string {
	var names []string
	for _, rank := range e.ranks[:min(len(e.ranks), maxEachEntry)] {
		names = append(names, fmt.Sprintf("job rank %d on %s", rank, host(rank)))
	}
	switch list := strings.Join(names, ", "); {
	case len(e.ranks) == 1:
		return list + " waits"
	case len(e.ranks) > len(names):
		return fmt.Sprintf("%s and %d more wait", list, len(e.ranks)-len(names))
	default:
		return list + " wait"
	}
}
