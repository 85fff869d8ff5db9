package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tutti-hpc/tutti/cmd/tutti/internal/planfile"
	"github.com/tutti-hpc/tutti/cmd/tutti/internal/planview"
	"github.com/tutti-hpc/tutti/cmd/tutti/internal/progress"
	"github.com/tutti-hpc/tutti/planner"
)

type planFlags struct {
	strategy, svg, check, from string
	effort                     float64
	tolerance                  percentage
	lost                       []int
	json, shards               bool
}

// percentage is a flag's fraction. Its sign is required, since a bare 5 or 0.05
// could each be meant either way.
type percentage float64

func (p *percentage) Type() string   { return "percent" }
func (p *percentage) String() string { return fmt.Sprint(100 * float64(*p)) }

func (p *percentage) Set(text string) error {
	number, signed := strings.CutSuffix(text, "%")
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || !signed && n != 0 || !(n >= 0 && n <= 10_000) {
		return errors.New("give a percentage from 0% to 10000% with its sign, such as 5%")
	}
	*p = percentage(n / 100)
	return nil
}

func newPlanCommand() *cobra.Command {
	var flags planFlags
	cmd := &cobra.Command{
		Use:   "plan FILE",
		Short: "Place sharded tables on hosts and devices",
		Long: `Plan reads a cluster and its tables from a JSON or YAML file (- for standard
input), and places the tables so that the highest cost on any device is low and
all fit in memory. Tables come cut into shards, or by their shape:

  topology: {hosts: 2, devices_per_host: 8, hbm: 80GiB, ddr: 128GiB}
  batch_size: 4096
  tables:
    - {name: users, rows: 40000000, width: 128, pooling: 20}
    - {name: items, placement: device, shards: [{cost: 1.5, hbm: 6 GB}]}

With --from it starts from a saved plan, moves as few bytes as it can while the
cost stays near that of a fresh plan, and lists the moves. FILE describes the
cluster as it is now, so after losing a host for good it has one host fewer.

docs/planner-formats.md describes every key.`,
		Example: `  tutti plan --svg plan.svg tables.yaml
  tutti plan --json tables.yaml > plan.json
  tutti plan --check plan.json tables.yaml
  tutti plan --from plan.json --lost-host 3 tables.yaml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0]) },
	}
	set := cmd.Flags()
	set.StringVar(&flags.strategy, "strategy", string(planner.Search), "search, or greedy for TorchRec's partitioner of 2022")
	set.Float64Var(&flags.effort, "effort", 1, "multiply the steps of the search by this `factor`")
	set.BoolVar(&flags.json, "json", false, "print the plan as JSON")
	set.BoolVar(&flags.shards, "shards", false, "list every shard, and every move, with its offsets and sizes")
	set.StringVar(&flags.svg, "svg", "", "also draw a chart in this `file`")
	set.StringVar(&flags.check, "check", "", "validate and show the plan in this `file` instead of making one")
	set.StringVar(&flags.from, "from", "", "start from the saved plan in this `file`, and move little")
	set.IntSliceVar(&flags.lost, "lost-host", nil, "with --from: these `hosts` of the saved plan are gone")
	set.Var(&flags.tolerance, "tolerance", "how far the highest cost may rise, for fewer moves with --from (default 5%), or else for a lower total cost (default 1% if that saves a tenth)")
	cmd.MarkFlagsMutuallyExclusive("json", "shards")
	for _, search := range []string{"strategy", "effort", "from", "tolerance"} {
		cmd.MarkFlagsMutuallyExclusive("check", search)
	}
	return cmd
}

func (f *planFlags) run(cmd *cobra.Command, path string) (err error) {
	switch {
	case len(f.lost) > 0 && f.from == "":
		return errors.New("--lost-host needs --from, with the plan that had those hosts")
	case cmd.Flags().Changed("from") && f.from == "":
		return errors.New("--from needs the name of a file")
	case path == "-" && (f.from == "-" || f.check == "-"):
		return errors.New("standard input can give the problem or the plan, but not both")
	}
	if err := f.refuseToOverwrite(path, f.check, f.from); err != nil {
		return err
	}
	var view planview.View
	view.Problem, err = readPlanInput(cmd, path, func(r io.Reader) (planner.Problem, error) { return planfile.Read(r, path) })
	if err != nil {
		return err
	}
	if view.Plan, err = f.plan(cmd, view.Problem); err != nil {
		return err
	}
	if f.json {
		out := json.NewEncoder(cmd.OutOrStdout())
		out.SetEscapeHTML(false)
		err = out.Encode(view.Plan)
	} else {
		err = view.WriteText(cmd.OutOrStdout(), f.shards)
	}
	if err != nil || f.svg == "" {
		return err
	}
	var chart bytes.Buffer
	if err := view.WriteSVG(&chart); err != nil {
		return err
	}
	return os.WriteFile(f.svg, chart.Bytes(), 0o666)
}

func (f *planFlags) plan(cmd *cobra.Command, problem planner.Problem) (planner.Plan, error) {
	if f.check != "" {
		return readPlanInput(cmd, f.check, func(r io.Reader) (planner.Plan, error) {
			plan, err := planner.ReadPlan(r)
			if err != nil {
				return plan, err
			}
			return planner.Validate(problem, plan)
		})
	}
	bar := progress.New(cmd.ErrOrStderr(), "searching", 2*time.Second)
	defer bar.Clear()
	opts := []planner.Option{planner.WithStrategy(planner.Strategy(f.strategy)), planner.WithEffort(f.effort), planner.WithProgress(bar.Report)}
	if cmd.Flags().Changed("tolerance") {
		opts = append(opts, planner.WithTolerance(float64(f.tolerance)))
	}
	if f.from == "" {
		return planner.Solve(cmd.Context(), problem, opts...)
	}
	saved, err := readPlanInput(cmd, f.from, planner.ReadPlan)
	if err != nil {
		return saved, err
	}
	return planner.Replan(cmd.Context(), problem, saved, append(opts, planner.WithLostHosts(f.lost...))...)
}

func (f *planFlags) refuseToOverwrite(inputs ...string) error {
	chart, _ := os.Stat(f.svg) // a file that is not there is no input
	for _, path := range inputs {
		if input, err := os.Stat(path); err == nil && os.SameFile(chart, input) {
			return fmt.Errorf("--svg %s would overwrite an input file", f.svg)
		}
	}
	return nil
}

// readPlanInput reads a file, or standard input for "-", and names it in errors.
func readPlanInput[T any](cmd *cobra.Command, path string, read func(io.Reader) (T, error)) (v T, err error) {
	in, name := cmd.InOrStdin(), "standard input"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return v, err
		}
		defer func() { _ = file.Close() }()
		in, name = file, path
	}
	if v, err = read(in); err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return v, err
}
