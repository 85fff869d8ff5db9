// Package bench times tutti's calls against their rivals, in short batches
// that take turns, since a machine's speed drifts.
package bench

import (
	"fmt"
	"slices"
	"strings"
)

// A Case is one call to measure.
type Case struct {
	Call     string
	Type, Op string
	Binding  bool // of package mpi, not collectives
}

var (
	checkedCalls = []string{"allreduce", "broadcast", "reduce", "allgather", "reducescatter", "alltoall", "barrier"}
	bindingCalls = []string{"mpi.allreduce", "mpi.broadcast", "mpi.pingpong"}
	types        = []string{"float64", "float32", "int64", "int32"}
	ops          = []string{"sum", "min", "max"}
)

// Usage says how cases are written.
func Usage() string {
	return fmt.Sprintf("A case is CALL[:TYPE][:OP], or \"all\" for every call.\n  CALL  %s,\n        %s\n  TYPE  %s\n  OP    %s",
		strings.Join(checkedCalls, ", "), strings.Join(bindingCalls, ", "), strings.Join(types, ", "), strings.Join(ops, ", "))
}

// ParseCases reads cases as [Usage] describes them.
func ParseCases(words []string) (cases []Case, err error) {
	all := slices.Concat(checkedCalls, bindingCalls)
	if i := slices.Index(words, "all"); i >= 0 {
		words = slices.Concat(words[:i], all, words[i+1:])
	}
	for _, word := range words {
		parts := strings.Split(strings.ToLower(word), ":")
		if !slices.Contains(all, parts[0]) {
			return nil, fmt.Errorf("%q is not a call\n%s", parts[0], Usage())
		}
		c := Case{Type: types[0], Op: ops[0]}
		c.Call, c.Binding = strings.CutPrefix(parts[0], "mpi.")
		for _, part := range parts[1:] {
			switch {
			case slices.Contains(types, part):
				c.Type = part
			case slices.Contains(ops, part) && c.reduces():
				c.Op = part
			default:
				return nil, fmt.Errorf("%q is neither a type nor an op of %s\n%s", part, parts[0], Usage())
			}
		}
		cases = append(cases, c)
	}
	return cases, nil
}

func (c Case) reduces() bool { return strings.Contains(c.Call, "reduce") }

func (c Case) String() string {
	s := c.Call
	if c.Binding {
		s = "mpi." + s
	}
	if c.Call != "barrier" {
		s += ":" + c.Type
	}
	if c.reduces() {
		s += ":" + c.Op
	}
	return s
}
