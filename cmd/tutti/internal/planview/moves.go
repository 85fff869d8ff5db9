package planview

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tutti-hpc/tutti/planner"
	"github.com/tutti-hpc/tutti/world"
)

// listMoves gives a line to each table that moves, or to each move.
func (v View) listMoves(w io.Writer, everyMove bool) {
	moves := v.Plan.Migration.Moves
	if everyMove {
		fmt.Fprintln(w, "moved\tshard\tfrom\tto\toffsets\tsizes\tbytes")
		for i, m := range moves {
			block := "-\t-"
			if m.Sizes != [2]int64{} {
				block = rectangle(m.Offsets, m.Sizes)
			}
			fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%s\t%s\n", printable(m.Table), m.Shard, m.From, m.To, block, moved(moves[i:i+1]))
		}
		return
	}
	fmt.Fprintln(w, "moved\tfrom\tto\tbytes")
	for len(moves) > 0 {
		var from, to []world.Rank
		for _, m := range moves {
			if m.Table != moves[0].Table {
				break
			}
			from, to = append(from, m.From), append(to, m.To)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", printable(moves[0].Table), deviceSet(from), deviceSet(to), moved(moves[:len(from)]))
		moves = moves[len(from):]
	}
}

func deviceSet(devices []world.Rank) string {
	return ranges(slices.Compact(slices.Sorted(slices.Values(devices))))
}

func bytesOf(moves []planner.Move) (all, lost planner.Bytes) {
	for _, m := range moves {
		if all += m.Bytes; m.Lost {
			lost += m.Bytes
		}
	}
	return all, lost
}

func moved(moves []planner.Move) string {
	switch all, lost := bytesOf(moves); lost {
	case 0:
		return all.String()
	case all:
		return fmt.Sprintf("%v, lost", all)
	default:
		return fmt.Sprintf("%v, %v of it lost", all, lost)
	}
}

// migration sums up the way from a saved plan, if the plan was made from one.
func (v View) migration() (lines []string) {
	m := v.Plan.Migration
	if m == nil {
		return nil
	}
	if m.FreshCost > 0 {
		lines = append(lines, fmt.Sprintf("a fresh plan costs %.6g; this one %+.1f%%", m.FreshCost, 100*(v.Plan.MaxCost/m.FreshCost-1)))
	}
	lines = append(append(lines, someNames("added", m.Added)...), someNames("removed", m.Removed)...)
	if len(m.Moves) == 0 {
		return append(lines, "nothing moves")
	}
	all, lost := bytesOf(m.Moves)
	line := fmt.Sprintf("%v in %s", all, english.Plural(len(m.Moves), "move", ""))
	if lost > 0 {
		line += fmt.Sprintf("; %v of it was on lost hosts and must come from a checkpoint", lost)
	}
	return append(lines, line)
}

func someNames(verb string, names []string) []string {
	const most = 5
	if len(names) == 0 {
		return nil
	}
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, printable(name))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return []string{fmt.Sprintf("%s %s: %s", english.Plural(len(names), "table", ""), verb, strings.Join(shown, ", "))}
}
