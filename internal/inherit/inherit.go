// Package inherit keeps a process that a rank starts from taking itself for that rank.
//
// A rank that joins its job notes in the environment which of its launcher's
// variables it went by. A descendant that finds them unchanged disregards them,
// and one that has been given others heeds those.
package inherit

import (
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// joinedVariable holds a claim to each group: a process id, a digest and a socket.
	joinedVariable = "TUTTI_JOINED"

	traceVariable = "TUTTI_TRACE"
)

// A group is variables that are set together.
type group struct {
	identity []string // those that tell one rank from another
	members  string   // a pattern for all that describe the rank
}

var groups = []group{
	{
		identity: []string{"OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMIX_NAMESPACE", "PMIX_RANK",
			"PMI_RANK", "PMI_SIZE", "PMI_ID", "PMI_PORT", "PMI_FD", "PALS_APID", "PALS_RANKID",
			"FLUX_JOB_ID", "FLUX_TASK_RANK", "SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS"},
		members: `^(OMPI_(COMM_WORLD_|UNIVERSE_SIZE|APP_CTX_|NUM_APP_CTX|FIRST_RANKS|FILE_LOCATION)|` +
			`OMPI_MCA_(orte_|ess|pmix$|num_procs|initial_wdir)|PRTE_LAUNCHED|PMIX_([^M]|M[^C])|PMI_|MPI_LOCAL|MV2_COMM_WORLD_|` +
			`PALS_|ALPS_APP_PE|FLUX_(TASK|JOB)_|SLURM_(STEP|PROCID|LOCALID|GTIDS))`,
	},
	{
		identity: []string{"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", "TUTTI_TOKEN", "TORCHELASTIC_RUN_ID", "JOB_COMPLETION_INDEX"},
		members:  `^((LOCAL_|GROUP_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT)|TORCHELASTIC_.*|JOB_COMPLETION_INDEX)$`,
	},
	single("TUTTI_LAUNCHER"), single("TUTTI_TRANSPORT"), single("TUTTI_ADVERTISE"), single("TUTTI_RUN_REPORTS"), single(traceVariable),
}

func single(name string) group { return group{[]string{name}, "^" + name + "$"} }

// patterns are compiled only in a process that has such an ancestor.
var patterns = sync.OnceValue(func() (compiled []*regexp.Regexp) {
	for _, g := range groups {
		compiled = append(compiled, regexp.MustCompile(g.members))
	}
	return compiled
})

// pmiSocket tells apart two jobs of MPICH's launcher, whose variables do not. It
// is read before this process can open anything under that number.
var pmiSocket = func() string {
	target, _ := os.Readlink("/proc/self/fd/" + os.Getenv("PMI_FD"))
	if strings.HasPrefix(target, "socket:") {
		return target
	}
	return ""
}()

func (g group) socket() string {
	if slices.Contains(g.identity, "PMI_FD") {
		return pmiSocket
	}
	return ""
}

// digest returns "" if none of the group's identity is set.
func (g group) digest() string {
	var values []string
	for _, name := range g.identity {
		values = append(values, os.Getenv(name))
	}
	if strings.Join(values, "") == "" {
		return ""
	}
	// A job that a rank submits gets its environment, and may be numbered just like it.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", values, os.Getenv("SLURM_JOB_ID")))
	return fmt.Sprintf("%x", sum[:8])
}

// Claim notes that this process is the rank that its environment describes. What
// is an ancestor's stays so, also after an exec.
func Claim() {
	claims := make([]string, len(groups))
	for i, g := range groups {
		if isAncestors(i) {
			claims[i] = inherited[i]
		} else if digest := g.digest(); digest != "" {
			claims[i] = strings.Join([]string{strconv.Itoa(os.Getpid()), digest, g.socket()}, "/")
		}
	}
	if strings.Join(claims, "") != "" {
		_ = os.Setenv(joinedVariable, strings.Join(claims, ",")) // fails only on a bad name
	}
}

// inherited are the claims that this process was started with, if any. After an
// exec they may be its own.
var inherited = strings.Split(os.Getenv(joinedVariable), ",")

// isAncestors reports whether another process has claimed groups[i] as it is now.
func isAncestors(i int) bool {
	if len(inherited) != len(groups) {
		return false
	}
	g, claim := groups[i], strings.Split(inherited[i], "/")
	if len(claim) != 3 {
		return false
	}
	pid, digest, socket := claim[0], claim[1], claim[2]
	return pid != strconv.Itoa(os.Getpid()) && digest == g.digest() && (g.socket() == "" || g.socket() == socket)
}

// Stale reports whether a variable describes an ancestor, and not this process.
func Stale(name string) bool {
	for i := range groups {
		if isAncestors(i) && patterns()[i].MatchString(name) {
			return true
		}
	}
	return false
}

// A job of its own would overwrite its ancestor's trace.
func init() {
	if Stale(traceVariable) {
		_ = os.Unsetenv(traceVariable) // fails only on a bad name
	}
}

// LookupEnv is os.LookupEnv without the stale variables.
func LookupEnv(name string) (string, bool) {
	if Stale(name) {
		return "", false
	}
	return os.LookupEnv(name)
}

// Getenv is os.Getenv without the stale variables.
func Getenv(name string) string {
	value, _ := LookupEnv(name)
	return value
}

// StaleNames lists the stale variables that are set.
func StaleNames() (names []string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); Stale(name) {
			names = append(names, name)
		}
	}
	return names
}

// Forget removes an ancestor's place from the environment, for a launcher.
func Forget() {
	for _, name := range append(StaleNames(), joinedVariable) {
		_ = os.Unsetenv(name) // fails only on a bad name
	}
}
