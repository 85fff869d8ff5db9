package world

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti-hpc/tutti/internal/inherit"
)

const overrideVariable = "TUTTI_LAUNCHER"

// family is the set of variables of one launcher. An empty name means that the
// launcher does not tell that value.
type family struct {
	launcher Launcher
	marks    []string // all are set under this launcher; by default, the rank's variable

	rank, size, localRank, localSize, node, numNodes string
}

// families is in order of precedence: a launcher that is commonly run inside
// another comes before it, since the outer one's variables are inherited.
var families = []family{
	{
		launcher: Torchrun, marks: []string{"TORCHELASTIC_RUN_ID"},
		rank: "RANK", size: "WORLD_SIZE", localRank: "LOCAL_RANK", localSize: "LOCAL_WORLD_SIZE",
		node: "GROUP_RANK", numNodes: "GROUP_WORLD_SIZE",
	},
	{
		launcher: OpenMPI,
		rank:     "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE",
		localRank: "OMPI_COMM_WORLD_LOCAL_RANK", localSize: "OMPI_COMM_WORLD_LOCAL_SIZE",
		numNodes: "OMPI_MCA_orte_num_nodes",
	},
	{
		launcher: MVAPICH2,
		rank:     "MV2_COMM_WORLD_RANK", size: "MV2_COMM_WORLD_SIZE",
		localRank: "MV2_COMM_WORLD_LOCAL_RANK", localSize: "MV2_COMM_WORLD_LOCAL_SIZE",
	},
	{
		// With -pmi-port Hydra sets neither PMI_RANK nor PMI_SIZE: any seen are inherited.
		launcher: Hydra, marks: []string{"MPI_LOCALRANKID", "PMI_ID"},
		rank: "PMI_ID", localRank: "MPI_LOCALRANKID", localSize: "MPI_LOCALNRANKS",
	},
	{
		launcher: Hydra, marks: []string{"MPI_LOCALRANKID"},
		rank: "PMI_RANK", size: "PMI_SIZE", localRank: "MPI_LOCALRANKID", localSize: "MPI_LOCALNRANKS",
	},
	{
		launcher: Flux,
		rank:     "FLUX_TASK_RANK", size: "FLUX_JOB_SIZE", localRank: "FLUX_TASK_LOCAL_ID", numNodes: "FLUX_JOB_NNODES",
	},
	{
		launcher: PALS,
		rank:     "PALS_RANKID", size: "PMI_SIZE", localRank: "PALS_LOCAL_RANKID", localSize: "PALS_LOCAL_SIZE",
		node: "PALS_NODEID",
	},
	{
		// A batch script has SLURM_PROCID too, but no step.
		launcher: Slurm, marks: []string{slurmTasks},
		rank: "SLURM_PROCID", size: slurmTasks, localRank: "SLURM_LOCALID",
		node: "SLURM_NODEID", numNodes: "SLURM_STEP_NUM_NODES",
	},
	{launcher: PMI, rank: "PMI_RANK", size: "PMI_SIZE"},
	{launcher: PMI, rank: "PMIX_RANK"},
	plainFamily,
	{launcher: Kubernetes, rank: "JOB_COMPLETION_INDEX"},
}

var plainFamily = family{
	launcher: Plain,
	rank:     "RANK", size: "WORLD_SIZE", localRank: "LOCAL_RANK", localSize: "LOCAL_WORLD_SIZE",
}

// Detect is [DetectFrom] on the environment of this process. In a process that a
// rank has started after joining its job, it disregards the variables of that rank.
func Detect() (Launch, error) { return DetectFrom(inherit.LookupEnv) }

// DetectFrom finds the launcher in the environment that lookup describes, and
// takes every value from that launcher's variables alone. A malformed or
// contradictory variable is an error that names it. With no launcher the
// process is rank 0 of 1.
//
// An environment cannot prove which of two nested launchers is the inner one.
// The order of the [Launcher] constants decides, unless TUTTI_LAUNCHER names one.
func DetectFrom(lookup func(name string) (value string, ok bool)) (Launch, error) {
	env := environment(lookup)
	override, _ := env(overrideVariable)
	forced := Launcher(strings.ToLower(strings.TrimSpace(override)))
	if forced == NoLauncher {
		return alone(), nil
	}
	for _, f := range families {
		if env.marked(f) && (forced == f.launcher || forced == "" && !env.yields(f)) {
			return env.read(f)
		}
	}
	switch {
	case forced != "":
		return env.readUnmarked(forced)
	case env.has(plainFamily.size):
		// One of several processes, whose rank was forgotten, is not alone.
		return env.read(plainFamily)
	default:
		return alone(), nil
	}
}

func alone() Launch {
	return Launch{
		Launcher: NoLauncher,
		Rank:     known[Rank](0), Size: known[Rank](1),
		LocalRank: known[Rank](0), LocalSize: known[Rank](1),
		Node: known(0), NumNodes: known(1),
	}
}

type environment func(name string) (string, bool)

func (env environment) has(name string) bool {
	value, ok := env(name)
	return ok && value != ""
}

func (env environment) marked(f family) bool {
	if f.marks == nil {
		return env.has(f.rank)
	}
	return !slices.ContainsFunc(f.marks, func(name string) bool { return !env.has(name) })
}

// yields reports whether a launcher that has left its mark did not number this process.
func (env environment) yields(f family) bool {
	// For Cray's MPI, srun imitates a part of PALS.
	if f.launcher == PALS && !env.has(f.localSize) && env.has(slurmTasks) {
		return true
	}
	// A scheduler's only task is often a shell, which numbers its own processes.
	// The PMI that came with that task has nothing to add.
	sole := func(size string) bool { return env.number(size, 1).Value == 1 }
	switch f.launcher {
	case Slurm, Flux, PALS:
		return env.has(plainFamily.rank) && sole(f.size)
	case PMI:
		return env.has(plainFamily.rank) && (sole(f.size) || f.size == "" && sole(slurmTasks))
	default:
		return false
	}
}

// readUnmarked obeys an override whose launcher has not left its mark.
func (env environment) readUnmarked(forced Launcher) (Launch, error) {
	var names, absent []string
	for _, f := range families {
		names = append(names, string(f.launcher))
		if f.launcher != forced {
			continue
		}
		if env.has(f.rank) {
			return env.read(f)
		}
		absent = append(absent, f.rank)
	}
	if absent == nil {
		return Launch{}, fmt.Errorf("world: %s=%q names no launcher: use %s or %s",
			overrideVariable, forced, strings.Join(slices.Compact(names), ", "), NoLauncher)
	}
	return Launch{}, fmt.Errorf("world: %s=%s, but %s is not set", overrideVariable, forced, strings.Join(absent, " or "))
}

func (env environment) read(f family) (Launch, error) {
	if f.launcher == PALS && env.has("PMI_RANK") {
		// PMI_SIZE is PALS's own only if the PMI beside it numbers this process alike.
		pmiRank, _ := env("PMI_RANK")
		if palsRank, _ := env(f.rank); pmiRank != palsRank {
			f.size = ""
		}
	}
	rank, size := env.number(f.rank, 0), env.number(f.size, 1)
	localRank, localSize := env.number(f.localRank, 0), env.number(f.localSize, 1)
	node, numNodes := env.number(f.node, 0), env.number(f.numNodes, 1)
	if f.launcher == Slurm {
		localSize = env.slurmLocalSize(node)
	}
	if err := cmp.Or(
		rank.err, size.err, localRank.err, localSize.err, node.err, numNodes.err,
		rank.below(size), localRank.below(localSize), node.below(numNodes),
		localRank.below(size), node.below(size), localSize.atMost(size), numNodes.atMost(size),
	); err != nil {
		return Launch{}, fmt.Errorf("world: launcher %s: %w", f.launcher, err)
	}
	l := Launch{
		Launcher: f.launcher,
		Rank:     rank.Maybe, Size: size.Maybe,
		LocalRank: localRank.Maybe, LocalSize: localSize.Maybe,
		Node:     Maybe[int]{int(node.Value), node.Known},
		NumNodes: Maybe[int]{int(numNodes.Value), numNodes.Known},
	}
	// A node that holds every rank is the only node, and the only node is node 0.
	if !l.NumNodes.Known && l.Size.Known && l.LocalSize == l.Size && l.Node.Value == 0 {
		l.NumNodes = known(1)
	}
	if l.NumNodes == known(1) {
		l.Node = known(0)
	}
	return l, nil
}

// reading is a number from the environment, or why there is none.
type reading struct {
	Maybe[Rank]
	source string // NAME=value, for messages
	err    error
}

func (env environment) number(name string, least Rank) reading {
	if name == "" {
		return reading{}
	}
	text, ok := env(name)
	if !ok {
		return reading{}
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return reading{err: fmt.Errorf("%s is not an integer: %q", name, text)}
	case err != nil || n < int64(least) || n > int64(maxRanks):
		return reading{err: fmt.Errorf("%s is out of range: %s is not from %d to %d", name, text, least, maxRanks)}
	}
	return reading{Maybe: known(Rank(n)), source: fmt.Sprintf("%s=%d", name, n)}
}

func (r reading) below(limit reading) error {
	if r.Known && limit.Known && r.Value >= limit.Value {
		return fmt.Errorf("%s is not below %s", r.source, limit.source)
	}
	return nil
}

func (r reading) atMost(limit reading) error {
	if r.Known && limit.Known && r.Value > limit.Value {
		return fmt.Errorf("%s is more than %s", r.source, limit.source)
	}
	return nil
}
