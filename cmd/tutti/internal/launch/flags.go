package launch

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

// launcherFlags are the user's, and win over ours.
type launcherFlags []string

func (f launcherFlags) has(names ...string) bool {
	return slices.ContainsFunc(f, func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		return strings.HasPrefix(name, "-") && slices.Contains(names, strings.TrimLeft(name, "-"))
	})
}

// parameters returns the values given to any of these parameters of Open MPI,
// by --mca and its kin or in the environment.
func (f launcherFlags) parameters(names ...string) (values []string) {
	for _, name := range names {
		values = append(values, os.Getenv("OMPI_MCA_"+name), os.Getenv("PRTE_MCA_"+name))
		for i := 1; i+1 < len(f); i++ {
			if f[i] == name && strings.HasSuffix(f[i-1], "mca") {
				values = append(values, f[i+1])
			}
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

func (f launcherFlags) mappingParameters() []string {
	return f.parameters("rmaps_base_mapping_policy", "rmaps_default_mapping_policy")
}

var mappingThatBinds = regexp.MustCompile(`(?i)(^|[:=,])(pe=|pe-list|rankfile)`)

func (f launcherFlags) chooseBinding() bool {
	return f.has("bind-to", "bindto", "bind-to-core", "bind-to-socket", "cpu-set", "cpu-list", "rankfile", "rf", "cpus-per-proc", "cpus-per-rank") ||
		slices.ContainsFunc(slices.Concat(f, f.mappingParameters()), mappingThatBinds.MatchString) || f.bindByParameter()
}

func (f launcherFlags) bindByParameter() bool {
	return slices.ContainsFunc(f.parameters("hwloc_base_binding_policy", "hwloc_default_binding_policy", "hwloc_base_cpu_set",
		"hwloc_base_cpu_list", "hwloc_default_cpu_list", "rmaps_rank_file_path", "orte_rankfile"),
		func(value string) bool { return value != "none" })
}

func (f launcherFlags) shapeOutput() bool {
	return f.has("output", "output-filename", "tag-output", "timestamp-output", "merge-stderr-to-stdout", "xml", "xterm",
		"l", "prepend-rank", "prepend-pattern", "outfile-pattern", "errfile-pattern")
}

func (f launcherFlags) routeInput() bool { return f.has("stdin") }

// outliveFailures reports whether the launcher lets the other ranks go on when one fails.
func (f launcherFlags) outliveFailures() bool {
	return f.has("with-ft", "enable-recovery", "continuous", "runtime-options", "disable-auto-cleanup") ||
		len(f.parameters("orte_abort_on_non_zero_status", "orte_enable_recovery")) > 0
}

func (f launcherFlags) openMPIDefaults() (args []string) {
	if os.Geteuid() == 0 && !f.has("allow-run-as-root") {
		args = append(args, "--allow-run-as-root")
	}
	// In version 5, --oversubscribe also undoes a binding that a parameter asks for.
	if !f.has("oversubscribe", "nooversubscribe", "map-by", "mapby") && len(f.mappingParameters()) == 0 && !f.bindByParameter() {
		args = append(args, "--oversubscribe")
	}
	if !f.chooseBinding() {
		// By default a rank may get one core, for all its goroutines and the collector.
		args = append(args, "--bind-to", "none")
	}
	return args
}
