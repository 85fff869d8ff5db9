// Package regcache keeps the registration caches of RDMA libraries from going stale.
//
// Such a library pins a buffer's pages for the network card, and remembers them by
// address until libc's madvise or munmap tells it otherwise. Go's scavenger calls the
// kernel directly. With its default, MADV_DONTNEED, the address then gets new pages
// while the card goes on using the old. With MADV_FREE, a recent kernel leaves pinned
// pages in place, and the caches stay true. Failing that, they must be off.
package regcache

import (
	"os"
	"slices"
	"strings"
	"sync"
)

// godebug is what the runtime went by: it ignores later changes of these settings.
var godebug = os.Getenv("GODEBUG")

// A setting turns one cache off.
type setting struct {
	name     string
	off      []string // the first is the one to set
	device   string   // if not empty, the cache exists only where this file does
	monitors bool     // it is also safe under one of libfabric's monitors in the kernel
}

var no = []string{"n", "no", "0", "off", "false"}

var settings = []setting{
	{name: "UCX_RCACHE_ENABLE", off: no},
	// Older UCX has more caches, in its drivers. It warns of a setting that none reads.
	{name: "UCX_IB_REG_METHODS", off: []string{"direct", "odp", "odp,direct"}, device: "/sys/class/infiniband"},
	{name: "UCX_KNEM_RCACHE", off: no, device: "/dev/knem"},
	// FI_MR_CACHE_MONITOR=disabled would keep EFA from starting, and EFA overrides the count.
	{name: "FI_MR_CACHE_MAX_COUNT", off: []string{"0"}, monitors: true},
	{name: "FI_EFA_MR_CACHE_ENABLE", off: []string{"0", "no", "off", "false"}, monitors: true},
	{name: "OMPI_MCA_mpi_leave_pinned", off: []string{"0", "no", "false", "f", "disabled"}},
	{name: "OMPI_MCA_mpi_leave_pinned_pipeline", off: []string{"0", "no", "false", "f", "disabled"}},
}

// A Protection is what keeps the network card and the program on the same pages.
type Protection struct {
	Hazard string   // why a cache could go stale; empty if none can
	Unsafe []string // the settings that leave one on all the same
}

func (p Protection) String() string {
	switch {
	case p.Hazard == "":
		return "pinned pages stay in place (MADV_FREE)"
	case p.Unsafe == nil:
		return "registration caches are off, since " + p.Hazard
	}
	return "none, since " + p.Hazard + ", and a registration cache is on: " + strings.Join(p.Unsafe, ", ")
}

var hazard = sync.OnceValue(func() string { return findHazard(godebug, keepsPinnedPages) })

func findHazard(godebug string, keepsPinnedPages func() bool) string {
	values := map[string]string{}
	for field := range strings.SplitSeq(godebug, ",") {
		name, value, _ := strings.Cut(field, "=")
		values[name] = value
	}
	for _, name := range []string{"harddecommit", "efence"} {
		if values[name] != "" && values[name] != "0" {
			return "GODEBUG has " + name + "=" + values[name]
		}
	}
	switch {
	case values["madvdontneed"] != "0":
		return "Go releases memory with MADV_DONTNEED"
	case !keepsPinnedPages():
		return "this kernel may drop pinned pages after MADV_FREE"
	}
	return ""
}

// Protect turns the caches off if they could go stale, except where the user has
// set otherwise. It must precede MPI_Init. The settings stay in the environment,
// since Open MPI may not start UCX until the first window is made.
func Protect() {
	for _, s := range exposed() {
		if os.Getenv(s.name) == "" {
			_ = os.Setenv(s.name, s.off[0]) // fails only on a bad name
		}
	}
}

// Current returns the protection that this process has.
func Current() Protection {
	p := Protection{Hazard: hazard()}
	for _, s := range exposed() {
		if value := os.Getenv(s.name); value == "" {
			p.Unsafe = append(p.Unsafe, s.name+" was not "+s.off[0]+" when MPI started")
		} else if !slices.Contains(s.off, strings.ToLower(value)) {
			p.Unsafe = append(p.Unsafe, s.name+"="+value)
		}
	}
	return p
}

// exposed returns the settings of the caches that could go stale.
func exposed() []setting {
	monitored := slices.Contains([]string{"userfaultfd", "uffd", "kdreg2", "disabled"}, os.Getenv("FI_MR_CACHE_MONITOR"))
	return slices.DeleteFunc(slices.Clone(settings), func(s setting) bool {
		_, err := os.Stat(s.device)
		return hazard() == "" || s.monitors && monitored || s.device != "" && err != nil
	})
}
