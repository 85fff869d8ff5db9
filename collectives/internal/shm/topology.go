package shm

import (
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// Domains says which parts of its host a rank is confined to, from the widest to
// the narrowest: a socket, a NUMA node and a last-level cache. Each is a number
// plus 1, or 0 if the rank may move from one to another or the system does not say.
type Domains [3]uint16

// ReadDomains finds the domains that hold all the CPUs of a list such as "0-3,8".
// It goes by where the rank may run, not where it happens to, so every run of one
// layout gets the same answer. sys is the file system below /sys.
func ReadDomains(sys fs.FS, allowed string) (d Domains) {
	cpus := parseCPUs(allowed)
	if len(cpus) == 0 {
		return d
	}
	cpu := fmt.Sprint("devices/system/cpu/cpu", cpus[0].first)
	for i, pattern := range [len(d)]string{"topology/core_siblings_list", "node*/cpulist", "cache/index*/shared_cpu_list"} {
		files, _ := fs.Glob(sys, path.Join(cpu, pattern)) // the pattern is sound
		if len(files) == 0 {
			continue
		}
		list, _ := fs.ReadFile(sys, files[len(files)-1]) // an empty list holds nothing
		if domain := parseCPUs(string(list)); domain.holds(cpus) {
			d[i] = uint16(domain[0].first + 1)
		}
	}
	return d
}

type cpuRange struct{ first, last int }

type cpuList []cpuRange

// parseCPUs returns nil for anything but a list of CPUs.
func parseCPUs(text string) (list cpuList) {
	for field := range strings.SplitSeq(strings.TrimSpace(text), ",") {
		from, to, isRange := strings.Cut(field, "-")
		if !isRange {
			to = from
		}
		first, err := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if err != nil || lastErr != nil {
			return nil
		}
		list = append(list, cpuRange{first, last})
	}
	return list
}

// holds relies on the kernel's joining adjacent ranges.
func (l cpuList) holds(cpus cpuList) bool {
	held := 0
	for _, inner := range cpus {
		for _, outer := range l {
			if outer.first <= inner.first && inner.last <= outer.last {
				held++
			}
		}
	}
	return held == len(cpus)
}
