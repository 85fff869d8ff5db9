//go:build large

package collectives_test

import (
	"syscall"
	"testing"

	"github.com/tutti-hpc/tutti/collectives/internal/shm"
)

// untouched returns memory that costs nothing until it is used, which most of it never is.
func untouched(size int) []byte {
	memory, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		panic(err)
	}
	return memory
}

// Each rank keeps tables of all ranks, and here they are all in one process. A second
// group would not fit.
func TestTenThousandRanks(t *testing.T) {
	checkGrowth(t, hostsOf(10_000, 128), smallCalls, false, &shm.Heap{Allocate: untouched})
}
