package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/renameio/v2"
	"github.com/spf13/pflag"
)

// maxSize keeps counts within the C calls' int.
const maxSize = 1 << 30

// Options are the flags that every benchmark takes.
type Options struct {
	sizes        []string
	runs, rounds int
	split        time.Duration
	json         bool
	svg          string
}

// Register adds the flags.
func (o *Options) Register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&o.sizes, "sizes", []string{"8B", "1KiB", "64KiB", "1MiB", "16MiB", "128MiB"}, "sizes of each rank's block")
	flags.IntVar(&o.runs, "runs", 5, "sweeps over all cases and sizes")
	flags.IntVar(&o.rounds, "rounds", 5, "timed batches of each contender in a sweep")
	flags.DurationVar(&o.split, "split", 0, "report rounds apart in which a barrier takes less than this, and more")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.StringVar(&o.svg, "svg", "", "also write a chart to this `file`")
}

// Plan checks the flags.
func (o *Options) Plan() (Plan, error) {
	p := Plan{Runs: o.runs, Rounds: o.rounds}
	if o.runs < 1 || o.rounds < 1 || len(o.sizes) == 0 {
		return p, fmt.Errorf("--runs, --rounds and the number of --sizes must be at least 1, not %d, %d and %d", o.runs, o.rounds, len(o.sizes))
	}
	for _, text := range o.sizes {
		size, err := humanize.ParseBytes(text)
		if err != nil || size == 0 || size%8 != 0 || size > maxSize {
			return p, fmt.Errorf("--sizes: %q is not a multiple of 8 bytes from 8B to %s", text, sizeLabel(maxSize))
		}
		p.Sizes = append(p.Sizes, int(size))
	}
	slices.Sort(p.Sizes)
	return p, nil
}

// Write prints the results under a heading, and draws the chart if asked.
func (o *Options) Write(out io.Writer, heading string, series []*Series) error {
	tables := Tables(series, o.split)
	if err := o.print(out, heading, tables); err != nil || o.svg == "" {
		return err
	}
	var chart bytes.Buffer
	if err := WriteSVG(&chart, tables); err != nil {
		return err
	}
	return renameio.WriteFile(o.svg, chart.Bytes(), 0o644)
}

func (o *Options) print(out io.Writer, heading string, tables []Table) error {
	if o.json {
		return json.NewEncoder(out).Encode(struct {
			Job    string  `json:"job"`
			Tables []Table `json:"tables"`
		}{heading, tables})
	}
	fmt.Fprintf(out, "%s\n\n", heading)
	for _, t := range tables {
		if err := t.Write(out); err != nil {
			return err
		}
	}
	return nil
}
