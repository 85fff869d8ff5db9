// Package planview shows a plan to people: as text, as a chart, and in the making.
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
// memory as bars, and ends with the gap to the bound.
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
	fmt.Fprintf(columns, "\n%s\n%s\n", v.title(), v.verdict())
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
				block = fmt.Sprintf("%d, %d\t%d × %d", b.Offsets[0], b.Offsets[1], b.Sizes[0], b.Sizes[1])
			}
			fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%.6g\t%v\t%v\n", printable(t.Name), i, v.Plan.Devices[t.Name][i], block, load.Cost, load.HBM, load.DDR)
		}
	}
}

func (v View) listDevices(w io.Writer) {
	memory := func(used, capacity planner.Bytes) string {
		return fmt.Sprintf("%s %v / %v", bar(float64(used), float64(capacity), 12), used, capacity)
	}
	header, withDDR := "device\thost\t"+v.costLabel()+"\tHBM", v.usesDDR()
	if withDDR {
		header += "\tDDR"
	}
	fmt.Fprintln(w, header)
	for d, capacity := range v.Problem.Topology.Capacities() {
		load := v.Plan.Loads[d]
		fmt.Fprintf(w, "%d\t%d\t%s %.6g\t%s", d, d/v.Problem.Topology.DevicesPerHost,
			bar(load.Cost, v.Plan.MaxCost, 20), load.Cost, memory(load.HBM, capacity.HBM))
		if withDDR {
			fmt.Fprint(w, "\t", memory(load.DDR, capacity.DDR))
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

func (v View) verdict() string {
	cost, bound := v.Plan.MaxCost, v.Plan.LowerBound
	switch {
	case bound >= cost:
		return fmt.Sprintf("highest cost %.6g, lower bound %.6g, gap 0%% (optimal)", cost, bound)
	case bound == 0:
		return fmt.Sprintf("highest cost %.6g", cost)
	}
	return fmt.Sprintf("highest cost %.6g, lower bound %.6g, gap %.2f%%", cost, bound, 100*(cost/bound-1))
}

// costLabel names the unit only where every cost is an estimate.
func (v View) costLabel() string {
	if len(v.Plan.Layouts) > 0 && len(v.Plan.Layouts) == len(v.Problem.Tables) {
		return "cost (ms)"
	}
	return "cost"
}

func (v View) usesDDR() bool {
	return slices.ContainsFunc(v.Plan.Loads, func(l planner.Load) bool { return l.DDR > 0 })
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
