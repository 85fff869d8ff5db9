package shm

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestDomainsAreThoseThatARankCannotLeave(t *testing.T) {
	// Two sockets of two nodes of two caches of two cores, whose siblings start at 16.
	sys := fstest.MapFS{}
	for cpu := range 32 {
		for file, cores := range map[string]int{
			"topology/core_siblings_list": 8, fmt.Sprintf("node%d/cpulist", cpu%16/4): 4,
			"cache/index2/shared_cpu_list": 1, "cache/index3/shared_cpu_list": 2,
		} {
			first := cpu % 16 / cores * cores
			list := fmt.Appendf(nil, "%d-%d,%d-%d\n", first, first+cores-1, first+16, first+cores+15)
			sys[fmt.Sprintf("devices/system/cpu/cpu%d/%s", cpu, file)] = &fstest.MapFile{Data: list}
		}
	}
	for allowed, want := range map[string]Domains{
		"\t0": {1, 1, 1}, "15,31": {9, 13, 15}, "30": {9, 13, 15}, "4-7": {1, 5, 0}, "3-4": {1, 0, 0},
		"0-31": {}, "0,8": {}, "99": {}, "": {}, "1-x": {},
	} {
		assert.Equal(t, want, ReadDomains(sys, allowed), "CPUs %q", allowed)
	}
}
