package world

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	slurmTasks        = "SLURM_STEP_NUM_TASKS"
	slurmTasksPerNode = "SLURM_STEP_TASKS_PER_NODE"
	slurmLocalRanks   = "SLURM_GTIDS"
)

// slurmLocalSize counts the tasks of this node, for which Slurm has no
// variable of its own.
func (env environment) slurmLocalSize(node reading) reading {
	if list, ok := env(slurmTasksPerNode); ok {
		if tasks := tasksOnNode(list, node); tasks.Known || tasks.err != nil {
			return tasks
		}
	}
	list, ok := env(slurmLocalRanks)
	if !ok {
		return reading{}
	}
	var tasks Rank
	for rank := range strings.SplitSeq(list, ",") {
		if _, ok := parseCount(rank); !ok {
			return reading{err: fmt.Errorf("%s is malformed: %q is not a list like 4,5", slurmLocalRanks, list)}
		}
		tasks++
	}
	return reading{Maybe: known(tasks), source: fmt.Sprintf("the %d tasks in %s", tasks, slurmLocalRanks)}
}

// tasksOnNode indexes a list such as "2(x3),1", which stands for 2,2,2,1,
// without expanding it.
func tasksOnNode(list string, node reading) reading {
	var found reading
	var nodes uint64
	for run := range strings.SplitSeq(list, ",") {
		tasks, repeats, ok := parseRun(run)
		if !ok {
			return reading{err: fmt.Errorf("%s is malformed: %q is not a list like 2(x3),1", slurmTasksPerNode, list)}
		}
		nodes += uint64(repeats)
		if node.Known && !found.Known && uint64(node.Value) < nodes {
			found = reading{Maybe: known(tasks), source: fmt.Sprintf("this node's %d tasks in %s", tasks, slurmTasksPerNode)}
		}
	}
	if node.Known && !found.Known {
		found.err = fmt.Errorf("%s is not among the %d nodes of %s=%s", node.source, nodes, slurmTasksPerNode, list)
	}
	return found
}

func parseRun(run string) (tasks, repeats Rank, ok bool) {
	head, tail, repeated := strings.Cut(run, "(x")
	if !repeated {
		tail = "1)"
	}
	tail, closed := strings.CutSuffix(tail, ")")
	tasks, tasksOK := parseCount(head)
	repeats, repeatsOK := parseCount(tail)
	return tasks, repeats, closed && tasksOK && repeatsOK && tasks > 0 && repeats > 0
}

func parseCount(text string) (Rank, bool) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	return Rank(n), err == nil
}
