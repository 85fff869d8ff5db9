package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/tutti-hpc/tutti/cmd/tutti/internal/checkpointview"
	"github.com/tutti-hpc/tutti/cmd/tutti/internal/progress"
	"github.com/tutti-hpc/tutti/collectives/checkpoint"
)

type checkpointFlags struct {
	version        uint64
	verify, json   bool
	export, output string
}

func newCheckpointCommand() *cobra.Command {
	var flags checkpointFlags
	cmd := &cobra.Command{
		Use:   "checkpoint DIR",
		Short: "List, verify and export checkpoints",
		Long: `List the versions in a directory of checkpoints, with their ranks, sizes and
contents. DIR may also be one version's own directory. Nothing in it is changed,
so the job may be running. The status is 1 if a version is found to be damaged.`,
		Example: `  tutti checkpoint saved
  tutti checkpoint --verify saved
  tutti checkpoint --export weights --output weights.npy saved`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0]) },
	}
	set := cmd.Flags()
	set.BoolVar(&flags.verify, "verify", false, "read everything, and check its checksums")
	set.Uint64Var(&flags.version, "version", 0, "use only the version with this `number`")
	set.BoolVar(&flags.json, "json", false, "print JSON")
	set.StringVar(&flags.export, "export", "", "write this sharded `array` of the newest version as NumPy's .npy")
	set.StringVarP(&flags.output, "output", "o", "", "the `file` to export to, or - for standard output")
	cmd.MarkFlagsRequiredTogether("export", "output")
	cmd.MarkFlagsMutuallyExclusive("export", "verify")
	cmd.MarkFlagsMutuallyExclusive("export", "json")
	return cmd
}

func (f *checkpointFlags) run(cmd *cobra.Command, dir string) error {
	all, err := checkpoint.Inspect(dir)
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return fmt.Errorf("%s holds no checkpoint", dir)
	}
	versions := all
	if cmd.Flags().Changed("version") {
		i := slices.IndexFunc(all, func(v checkpoint.Version) bool { return v.Number == f.version })
		if i < 0 {
			return fmt.Errorf("%s has no version %d: its oldest is %d, and its newest %d", dir, f.version, all[0].Number, all[len(all)-1].Number)
		}
		versions = all[i : i+1]
	}
	if !cmd.Flags().Changed("export") {
		return f.list(cmd, versions)
	}
	for _, v := range all {
		if isIn(f.output, v.Path) {
			return fmt.Errorf("--output %s is within a version: name a file elsewhere", f.output)
		}
	}
	return f.exportFrom(cmd, versions[len(versions)-1])
}

func isIn(path, dir string) bool {
	parent, _ := os.Stat(filepath.Dir(path)) // what is not there is not dir
	info, err := os.Stat(dir)
	return err == nil && os.SameFile(parent, info)
}

func (f *checkpointFlags) list(cmd *cobra.Command, versions []checkpoint.Version) (err error) {
	var views []checkpointview.Version
	faulty := 0
	for i, v := range versions {
		if f.verify && v.Err == nil {
			v.Err = v.Verify(cmd.Context())
		}
		view := checkpointview.Of(v, f.verify)
		if views = append(views, view); view.Faulty() {
			faulty++
		}
		if !f.json {
			if err := view.WriteText(cmd.OutOrStdout(), i > 0); err != nil {
				return err
			}
		}
	}
	if f.json {
		out := json.NewEncoder(cmd.OutOrStdout())
		out.SetEscapeHTML(false)
		err = out.Encode(map[string][]checkpointview.Version{"versions": views})
	}
	if err == nil && faulty > 0 {
		err = fmt.Errorf("%d of %d versions cannot be loaded", faulty, len(versions))
	}
	return err
}

func (f *checkpointFlags) exportFrom(cmd *cobra.Command, v checkpoint.Version) error {
	bar := progress.New(cmd.ErrOrStderr(), "exporting", 2*time.Second)
	defer bar.Clear()
	write := func(ctx context.Context, w io.Writer) error {
		return v.WriteNPY(ctx, &meter{Writer: w, bar: bar, total: checkpointview.SizeOf(v, f.export)}, f.export)
	}
	switch info, err := os.Stat(f.output); {
	case f.output == "-":
		return write(cmd.Context(), cmd.OutOrStdout())
	case f.output == "":
		return errors.New("--output needs the name of a file")
	case err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("--output %s is not a regular file: use - for standard output", f.output)
	}

	// The file appears whole or not at all, also after a signal.
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	file, err := renameio.NewPendingFile(f.output, renameio.WithTempDir(filepath.Dir(f.output)), renameio.WithPermissions(0o666))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", f.output, errors.Unwrap(err))
	}
	defer file.Cleanup() //nolint:errcheck // the first error says more
	if err := write(ctx, file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// A meter reports how much of total has been written.
type meter struct {
	io.Writer
	bar            *progress.Bar
	written, total int
}

func (m *meter) Write(p []byte) (int, error) {
	m.written += len(p)
	m.bar.Report(min(1, float64(m.written)/float64(m.total)))
	return m.Writer.Write(p)
}
