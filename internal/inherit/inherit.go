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

// joinedVariable holds the process id of the rank, and a digest of each group.
const joinedVariable = "TUTTI_JOINED"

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
	single("TUTTI_LAUNCHER"), single("TUTTI_TRANSPORT"), single("TUTTI_ADVERTISE"), single("TUTTI_RUN_REPORTS"),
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

// digest returns "" if none of the group's identity is set.
func (g group) digest() string {
	var values []string
	for _, name := range g.identity {
		values = append(values, os.Getenv(name))
	}
	if strings.Join(values, "") == "" {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", values))
	return fmt.Sprintf("%x", sum[:8])
}

// Claim notes that this process is the rank that its environment describes.
func Claim() {
	var digests []string
	for _, g := range groups {
		digests = append(digests, g.digest())
	}
	if strings.Join(digests, "") != "" {
		claim := slices.Concat([]string{strconv.Itoa(os.Getpid()), pmiSocket}, digests)
		_ = os.Setenv(joinedVariable, strings.Join(claim, ",")) // fails only on a bad name
	}
}

// ancestors is the claim that this process was started with, if any. After an
// exec that may be its own.
var ancestors = strings.Split(os.Getenv(joinedVariable), ",")

// Stale reports whether a variable describes an ancestor, and not this process.
func Stale(name string) bool {
	if len(ancestors) != 2+len(groups) || ancestors[0] == strconv.Itoa(os.Getpid()) {
		return false
	}
	socket, digests := ancestors[1], ancestors[2:]
	for i, g := range groups {
		relaunched := slices.Contains(g.identity, "PMI_FD") && pmiSocket != "" && pmiSocket != socket
		if digests[i] != "" && digests[i] == g.digest() && !relaunched && patterns()[i].MatchString(name) {
			return true
		}
	}
	return false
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
