package launch

import (
	_ "embed"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
)

//go:embed rank.sh
var rankShell string

// padding is left out of the script, which ps shows for every rank.
var padding = regexp.MustCompile(`(?m)^\s*(#.*\n\s*)*`)

// A script is what the launcher's shell does for each rank. With the command
// inside it, no launcher can take an argument such as ":" for its own.
type script struct{ strings.Builder }

// set gives rank.sh one of its variables.
func (s *script) set(name, value string) { fmt.Fprintf(s, "tutti_%s=%s; ", name, quote(value)) }

func (s *script) setIf(name string, condition bool) {
	if condition {
		s.set(name, "1")
	} else {
		s.set(name, "")
	}
}

// shareCores gives a rank its share of its host's cores. Only there are the cores
// and the ranks known. On this host Go's own count is used, which heeds a CPU quota.
func (s *script) shareCores() {
	host, _ := os.Hostname() // without it, this host is treated like any other
	fmt.Fprintf(s, `if [ -z "$GOMAXPROCS" ]; then `+
		`if [ "$(uname -n)" = %s ]; then GOMAXPROCS=%d; else GOMAXPROCS=$(OMP_NUM_THREADS= nproc); fi; `+
		`GOMAXPROCS=$((GOMAXPROCS / ${OMPI_COMM_WORLD_LOCAL_SIZE:-${MPI_LOCALNRANKS:-1}})); `+
		`export GOMAXPROCS=$((GOMAXPROCS > 0 ? GOMAXPROCS : 1)); fi; `, quote(host), runtime.GOMAXPROCS(0))
}

var exported = regexp.MustCompile(`^(TUTTI_\w+|GOMAXPROCS|GODEBUG)=`)

// export has Open MPI take our settings to other hosts, as Hydra does unasked, and
// returns what that adds to its environment. Its -x would clash with a user's or a
// site's mca_base_env_list, but it also passes on any name that begins with OMPI_.
func (s *script) export(env []string) (more []string) {
	for _, variable := range env {
		if match := exported.FindStringSubmatch(variable); match != nil {
			more = append(more, "OMPI_"+variable)
			fmt.Fprintf(s, `export %s="${%[1]s-$OMPI_%[1]s}"; unset OMPI_%[1]s; `, match[1])
		}
	}
	return more
}

// finish returns the whole script.
func (s *script) finish(command []string) string {
	return s.String() + "set -- " + quote(command...) + "\n" + padding.ReplaceAllString(rankShell, "")
}

// quote makes a shell read the words as they are.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
