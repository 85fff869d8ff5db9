package bench

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/gonum/stat"
)

// A Table is the rows of one case in one state of the machine.
type Table struct {
	Title string             `json:"title"`
	Rows  []Row              `json:"rows"`
	Means map[string]float64 `json:"geometric_mean_ratios"`
}

// Tables sums up series. With a split, rounds in which a barrier took less and
// those in which it took more go to separate tables.
func Tables(series []*Series, split time.Duration) (tables []Table) {
	type state struct {
		suffix   string
		from, to float64
	}
	states := []state{{"", 0, math.Inf(1)}}
	if split > 0 {
		states = []state{{", fast state", 0, split.Seconds()}, {", slow state", split.Seconds(), math.Inf(1)}}
	}
	for _, state := range states {
		for _, s := range series {
			row, ok := s.row(state.from, state.to)
			if !ok {
				continue
			}
			if title := s.Case + state.suffix; len(tables) == 0 || tables[len(tables)-1].Title != title {
				tables = append(tables, Table{Title: title, Means: map[string]float64{}})
			}
			t := &tables[len(tables)-1]
			t.Rows = append(t.Rows, withFastestC(row))
		}
	}
	for _, t := range tables {
		for i, rival := range t.Rows[0].Rivals {
			var ratios []float64
			for _, row := range t.Rows {
				ratios = append(ratios, row.Rivals[i].Ratio)
			}
			t.Means[rival.Name] = stat.GeometricMean(ratios, nil)
		}
	}
	return tables
}

const fastestC = "fastest C"

func withFastestC(row Row) Row {
	inC := slices.DeleteFunc(slices.Clone(row.Rivals), func(r Rival) bool { return !strings.HasPrefix(r.Name, "C ") })
	if len(inC) > 1 {
		best := fastest(inC...)
		best.Name = fastestC
		row.Rivals = slices.Insert(row.Rivals, 0, best)
	}
	return row
}

// Write prints the table: times in microseconds, and after each rival's how
// many times as fast tutti was. For package mpi and a late rank it is what
// tutti added.
func (t Table) Write(out io.Writer) error {
	added := strings.HasPrefix(t.Title, "mpi.") || strings.HasPrefix(t.Title, "late")
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(w, "# %s\nsize\ttutti µs\tGB/s\t", t.Title)
	for _, rival := range t.Rows[0].Rivals {
		fmt.Fprintf(w, "%s µs\t%s\t", rival.Name, map[bool]string{false: "speed-up", true: "added ns"}[added])
	}
	fmt.Fprintln(w, "barrier µs\trounds\t")
	for _, row := range t.Rows {
		fmt.Fprintf(w, "%s\t%s\t%.2f\t", sizeLabel(row.Bytes), microseconds(row.Seconds), float64(row.Bytes)/row.Seconds/1e9)
		for _, rival := range row.Rivals {
			if added {
				fmt.Fprintf(w, "%s\t%.0f\t", microseconds(rival.Seconds), rival.Extra*1e9)
			} else {
				fmt.Fprintf(w, "%s\t%.2fx\t", microseconds(rival.Seconds), rival.Ratio)
			}
		}
		fmt.Fprintf(w, "%s\t%d\t\n", microseconds(row.Barrier), row.Rounds)
	}
	if len(t.Rows) > 1 && len(t.Means) > 0 && !added {
		fmt.Fprint(w, "geometric mean\t\t\t")
		for _, rival := range t.Rows[0].Rivals {
			fmt.Fprintf(w, "\t%.2fx\t", t.Means[rival.Name])
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w)
	return w.Flush()
}

func sizeLabel(bytes int) string { return strings.Replace(humanize.IBytes(uint64(bytes)), ".0", "", 1) }

// microseconds keeps three digits, or all of the whole ones.
func microseconds(seconds float64) string {
	us := seconds * 1e6
	return fmt.Sprintf("%.*f", min(max(2-int(math.Floor(math.Log10(us))), 0), 3), us)
}
