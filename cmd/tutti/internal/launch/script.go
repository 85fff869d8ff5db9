package launch

import (
	"fmt"
	"os"
	"runtime"
	"strings"
)

// shareCores returns the shell commands that give a rank its share of its
// host's cores. Only there are the cores and the ranks known. On this host Go's
// own count is used, which heeds a CPU quota.
func shareCores() string {
	host, _ := os.Hostname() // without it, this host is treated like any other
	return fmt.Sprintf(`if [ -z "$GOMAXPROCS" ]; then `+
		`if [ "$(uname -n)" = %s ]; then GOMAXPROCS=%d; else GOMAXPROCS=$(OMP_NUM_THREADS= nproc); fi; `+
		`GOMAXPROCS=$((GOMAXPROCS / ${OMPI_COMM_WORLD_LOCAL_SIZE:-${MPI_LOCALNRANKS:-1}})); `+
		`export GOMAXPROCS=$((GOMAXPROCS > 0 ? GOMAXPROCS : 1)); fi; `, quote(host), runtime.GOMAXPROCS(0))
}

// bypassLauncher returns the shell commands that make a rank on this host print
// straight to relays of its own, since launchers mix up their ranks' lines.
func bypassLauncher(a *attempt, ranks int) (string, error) {
	var descriptors []string
	for range ranks {
		stdout, stderr, err := a.openRelays()
		if err != nil {
			return "", err
		}
		descriptors = append(descriptors, fmt.Sprint(stdout.Fd()), fmt.Sprint(stderr.Fd()))
	}
	folder := fmt.Sprintf("/proc/%d/fd/", os.Getpid())
	pipe, _ := os.Readlink(folder + descriptors[0])
	if pipe == "" {
		return "", nil
	}
	// Open MPI ends the input of a rank that closes the output it was given.
	const keepOpen = `[ -z "$OMPI_COMM_WORLD_RANK" ] || exec 8>&1 9>&2; `
	// Only on this host does that path lead to that pipe.
	return fmt.Sprintf(`set -- %s; tutti_rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}; `+
		`if [ -n "$tutti_rank" ] && [ "$(readlink %[2]s$1)" = %[3]s ]; then `+keepOpen+
		`shift $((2 * tutti_rank)); exec >%[2]s$1 2>%[2]s$2; fi; `,
		strings.Join(descriptors, " "), folder, quote(pipe)), nil
}

// quote makes a shell read the words as they are.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
