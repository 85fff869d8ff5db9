// Package planview shows a plan to people: as text and as a chart.
package planview

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"github.com/tutti-hpc/tutti/planner"
	"github.com/tutti-hpc/tutti/world"
)

// View is a problem and a valid plan for it, with its Loads and MaxCost set.
type View struct {
	Problem planner.Problem
	Plan    planner.Plan
}

// WriteText lists the tables, or every shard, then each device's cost and
// memory as bars, then any moves, and ends with a summary.
func (v View) WriteText(w io.Writer, everyShard bool) error {
	out := bufio.NewWriter(w)
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if everyShard {
		v.listShards(columns)
	} else {
		v.listTables(columns)
	}
	fmt.Fprintln(columns)
	v.listDevices(columns)
	if m := v.Plan.Migration; m != nil && len(m.Moves) > 0 {
		fmt.Fprintln(columns)
		v.listMoves(columns, everyShard)
	}
	fmt.Fprintf(columns, "\n%s\n", strings.Join(slices.Concat([]string{v.title()}, v.verdict(), v.migration()), "\n"))
	return cmp.Or(columns.Flush(), out.Flush())
}

func (v View) listTables(w io.Writer) {
	fmt.Fprintln(w, "table\tsharding\tshards\tdevices")
	for _, t := range v.Problem.Tables {
		how := string(t.Placement)
		if layout, ok := v.Plan.Layouts[t.Name]; ok {
			if how = string(layout.Sharding); layout.Storage != planner.InHBM {
				how += " (" + string(layout.Storage) + ")"
			}
		}
		devices := v.Plan.Devices[t.Name]
		fmt.Fprintf(w, "%s\t%s\t%d\t%s\n", printable(t.Name), how, len(devices), ranges(devices))
	}
}

func (v View) listShards(w io.Writer) {
	fmt.Fprintln(w, "table\tshard\tdevice\toffsets\tsizes\tcost\tHBM\tDDR")
	for _, t := range v.Problem.Tables {
		for i, load := range v.loads(t) {
			block := "-\t-"
			if layout, ok := v.Plan.Layouts[t.Name]; ok {
				b := layout.Shards[i]
				block = rectangle(b.Offsets, b.Sizes)
			}
			fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%.6g\t%v\t%v\n", printable(t.Name), i, v.Plan.Devices[t.Name][i], block, load.Cost, load.HBM, load.DDR)
		}
	}
}

func rectangle(offsets, sizes [2]int64) string {
	return fmt.Sprintf("%d, %d\t%d × %d", offsets[0], offsets[1], sizes[0], sizes[1])
}

func (v View) listDevices(w io.Writer) {
	memories := v.memories()
	fmt.Fprint(w, "device\thost\t", v.costLabel())
	for _, m := range memories {
		fmt.Fprint(w, "\t", m.name)
	}
	fmt.Fprintln(w)
	for d, capacity := range v.Problem.Topology.Capacities() {
		load := v.Plan.Loads[d]
		fmt.Fprintf(w, "%d\t%d\t%s %.6g", d, d/v.Problem.Topology.DevicesPerHost, bar(load.Cost, v.Plan.MaxCost, 20), load.Cost)
		for _, m := range memories {
			used, room := m.of(load), m.of(planner.Load{HBM: capacity.HBM, DDR: capacity.DDR})
			fmt.Fprintf(w, "\t%s %v / %v", bar(float64(used), float64(room), 12), used, room)
		}
		fmt.Fprintln(w)
	}
}

func (v View) title() string {
	t := v.Problem.Topology
	title := fmt.Sprintf("%s on %s of %s", english.Plural(len(v.Problem.Tables), "table", ""),
		english.Plural(t.Hosts, "host", ""), english.Plural(t.DevicesPerHost, "device", ""))
	if v.Problem.Name == "" {
		return title
	}
	return printable(v.Problem.Name) + ": " + title
}

// verdict gives the bound as the most that could be saved, since a bare gap
// reads as if the plan were that much too dear.
func (v View) verdict() []string {
	cost, bound, total := v.Plan.MaxCost, v.Plan.LowerBound, 0.0
	for _, load := range v.Plan.Loads {
		total += load.Cost
	}
	totalLine, both := fmt.Sprintf("total cost %.6g", total), fmt.Sprintf("highest cost %.6g, lower bound %.6g: ", cost, bound)
	switch {
	case bound >= cost:
		return []string{totalLine, both + "optimal"}
	case bound == 0:
		return []string{totalLine, fmt.Sprintf("highest cost %.6g", cost)}
	}
	saving := math.Ceil(1000*(1-bound/cost)) / 10
	lines := []string{totalLine, both + fmt.Sprintf("no plan is more than %.1f%% cheaper", saving)}
	if saving > 5 {
		lines = append(lines, "the bound is only what could be proved: there may be no cheaper plan at all")
	}
	return lines
}

// costLabel names the unit only where every cost is an estimate.
func (v View) costLabel() string {
	if len(v.Plan.Layouts) > 0 && len(v.Plan.Layouts) == len(v.Problem.Tables) {
		return "cost (ms)"
	}
	return "cost"
}

type memory struct {
	name string
	of   func(planner.Load) planner.Bytes
}

// memories lists the kinds of memory that the plan uses, or HBM if it uses none.
func (v View) memories() []memory {
	all := []memory{
		{"HBM", func(l planner.Load) planner.Bytes { return l.HBM }},
		{"DDR", func(l planner.Load) planner.Bytes { return l.DDR }},
	}
	used := slices.DeleteFunc(slices.Clone(all), func(m memory) bool {
		return !slices.ContainsFunc(v.Plan.Loads, func(l planner.Load) bool { return m.of(l) > 0 })
	})
	if len(used) == 0 {
		return all[:1]
	}
	return used
}

// loads returns the load of each shard of a table.
func (v View) loads(t planner.Table) []planner.Load {
	loads := t.Shards
	for _, block := range v.Plan.Layouts[t.Name].Shards {
		loads = append(loads, block.Load)
	}
	return loads
}

func bar(part, whole float64, width int) string {
	filled := 0
	if whole > 0 {
		filled = int(math.Round(part / whole * float64(width)))
	}
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}

// ranges writes 0, 1, 2, 5 as "0-2 5".
func ranges(devices []world.Rank) string {
	var parts []string
	for len(devices) > 0 {
		n := 1
		for n < len(devices) && devices[n] == devices[n-1]+1 {
			n++
		}
		part := fmt.Sprint(devices[0])
		if n > 1 {
			part += fmt.Sprint("-", devices[n-1])
		}
		parts, devices = append(parts, part), devices[n:]
	}
	return strings.Join(parts, " ")
}

// printable quotes a name that a terminal would act on, or that XML cannot hold.
func printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || r == 0xfffe || r == 0xffff }) {
		return strconv.Quote(name)
	}
	return name
}
