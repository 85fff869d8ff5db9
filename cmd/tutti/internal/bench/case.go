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
	checkedCalls = []string{"allreduce", "broadcast", "reduce", "allgather", "reducescatter", "alltoall", "allgatherv", "alltoallv", "barrier"}
	patterns     = []string{"pingpong", "halo", "iallreduce", "late", "overlap"}
	halos        = []string{"halo0", "halo1", "halo2"}
	bindingCalls = []string{"mpi.allreduce", "mpi.broadcast", "mpi.pingpong"}
	types        = []string{"float64", "float32", "int64", "int32"}
	ops          = []string{"sum", "min", "max"}
)

// Usage says how cases are written.
func Usage() string {
	return fmt.Sprintf("A case is CALL[:TYPE][:OP], or \"all\" for every call.\n  CALL  %s,\n        %s,\n        %s\n  TYPE  %s\n  OP    %s\n%s",
		strings.Join(checkedCalls, ", "), strings.Join(slices.Concat(patterns, halos), ", "), strings.Join(bindingCalls, ", "), strings.Join(types, ", "), strings.Join(ops, ", "), patternUsage)
}

const patternUsage = `pingpong is a round trip, and halo is IRecv and ISend around a ring. late is an
8 B allreduce that one rank in turn enters after 1 ms of work. overlap is how soon
a 32 KiB ISend arrives while its sender works for 100 ms. halo0, halo1 and
halo2 update the halo of a block of 32³ and of 128³ float64, on a ring along that axis.`

// ParseCases reads cases as [Usage] describes them.
func ParseCases(words []string) (cases []Case, err error) {
	all := slices.Concat(checkedCalls, patterns, halos, bindingCalls)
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
			case slices.Contains(types, part) && (!c.UpdatesHalo() || part == c.Type):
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

// UpdatesHalo reports whether the case is one of package grid. Its size is that of a face.
func (c Case) UpdatesHalo() bool { return slices.Contains(halos, c.Call) }

// HasOneBuffer reports whether the call's input is always where its output goes.
func (c Case) HasOneBuffer() bool {
	return c.Call == "broadcast" || c.Call == "pingpong" || c.Call == "overlap"
}

// MayBeInPlace reports whether MPI has the call both in and out of place.
func (c Case) MayBeInPlace() bool {
	return c.Call == "allreduce" || c.Call == "iallreduce" || c.Call == "late" || c.Call == "reduce"
}

// blocks returns the lengths of the call's buffers, in blocks.
func (c Case) blocks(ranks int) (dst, src int) {
	dst, src = 1, 1
	if strings.HasPrefix(c.Call, "allgather") || strings.HasPrefix(c.Call, "alltoall") {
		dst = ranks
	}
	if c.Call == "reducescatter" || strings.HasPrefix(c.Call, "alltoall") {
		src = ranks
	}
	return dst, src
}

// Rewritten returns how many bytes of input are written before each timed call.
// A loop that never wrote a large input would leave it in the peers' caches,
// which no program does.
func (c Case) Rewritten(bytes, ranks int) int {
	if bytes < 64<<10 || c.UpdatesHalo() {
		return 0
	}
	_, src := c.blocks(ranks)
	return src * bytes
}

// sizes returns those at which to measure, since some cases have their own.
func (c Case) sizes(wanted []int) []int {
	if c.UpdatesHalo() {
		return []int{32 * 32 * 8, 128 * 128 * 8}
	}
	if size, fixed := map[string]int{"barrier": 0, "late": 8, "overlap": 32 << 10}[c.Call]; fixed {
		return []int{size}
	}
	return wanted
}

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
