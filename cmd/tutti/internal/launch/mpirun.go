package launch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// An mpirun is an MPI launcher.
type mpirun struct {
	path    string
	openMPI bool // else it is taken for Hydra, the launcher of MPICH and its kin
}

func findMpirun(name string) (mpirun, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return mpirun{}, fmt.Errorf("%w: install Open MPI, name a launcher with --mpirun, or use --transport tcp", err)
	}
	version, _ := exec.Command(path, "--version").Output() // one that cannot run will say so when it is started
	return mpirun{path, strings.Contains(string(version), "Open MPI") || strings.Contains(string(version), "OpenRTE")}, nil
}

// start has the launcher start a shell for each rank, which prepares and then
// becomes the program. With the command inside the script, no launcher can take
// an argument such as ":" for its own.
func (m mpirun) start(a *attempt, j Job) error {
	flags := launcherFlags(j.MpirunFlags)
	var script string
	if !flags.chooseBinding() {
		script += shareCores()
	}
	if !flags.shapeOutput() && j.Ranks <= maxLocalRanks {
		bypass, err := bypassLauncher(a, j.Ranks)
		if err != nil {
			return err
		}
		script += bypass
	}
	script += "exec " + quote(j.Command...)

	args := []string{"-n", strconv.Itoa(j.Ranks)}
	if m.openMPI {
		args = slices.Concat(args, flags.openMPIDefaults(), exports(a.env))
	}
	cmd := exec.Command(m.path, slices.Concat(args, flags, []string{"/bin/sh", "-c", script})...)
	cmd.Env, cmd.Stdin = a.env, os.Stdin
	return a.spawn(filepath.Base(m.path), cmd, syscall.SIGTERM)
}

// launcherFlags are the user's, and win over ours.
type launcherFlags []string

func (f launcherFlags) has(names ...string) bool {
	return slices.ContainsFunc(f, func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		return strings.HasPrefix(name, "-") && slices.Contains(names, strings.TrimLeft(name, "-"))
	})
}

func (f launcherFlags) chooseBinding() bool {
	return f.has("bind-to", "cpu-set", "cpu-list", "rankfile", "rf", "cpus-per-proc", "cpus-per-rank") ||
		strings.Contains(strings.ToLower(strings.Join(f, " ")), ":pe=")
}

func (f launcherFlags) shapeOutput() bool {
	return f.has("output", "output-filename", "tag-output", "timestamp-output", "merge-stderr-to-stdout", "xml", "xterm",
		"l", "prepend-rank", "prepend-pattern", "outfile-pattern", "errfile-pattern")
}

func (f launcherFlags) openMPIDefaults() (args []string) {
	if os.Geteuid() == 0 && !f.has("allow-run-as-root") {
		args = append(args, "--allow-run-as-root")
	}
	if !f.has("oversubscribe", "nooversubscribe", "map-by") {
		args = append(args, "--oversubscribe")
	}
	if !f.chooseBinding() {
		// By default a rank may get one core, for all its goroutines and the collector.
		args = append(args, "--bind-to", "none")
	}
	return args
}

// exports has Open MPI take our settings to other hosts, as Hydra does unasked.
func exports(env []string) (args []string) {
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		if (strings.HasPrefix(name, "TUTTI_") || name == "GOMAXPROCS") && !slices.Contains(args, name) {
			args = append(args, "-x", name)
		}
	}
	return args
}
