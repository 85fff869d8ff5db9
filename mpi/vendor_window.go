//go:build cgo && !nompi

package mpi

// Workarounds for the libraries' windows. Those that need C are in csrc/window.c.

// #include "shim.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// leadOf returns how far into its page a slice starts. MPI's window starts at the
// page, because MPICH 4.0 rounds the address down and would write before the slice.
func leadOf(memory []byte) int {
	return int(uintptr(unsafe.Pointer(address(memory))) % uintptr(os.Getpagesize()))
}

// checkRoom refuses a window that the ranks of a host could not keep in shared
// memory: Open MPI would hang, and MPICH die of SIGBUS.
func checkRoom(ranks Rank, bytes float64) error {
	dir := "/dev/shm"
	if C.tutti_is_open_mpi() {
		dir = cmp.Or(os.Getenv("OMPI_MCA_osc_sm_backing_directory"), os.Getenv("OMPI_MCA_osc_rdma_backing_directory"), dir)
	}
	var fs unix.Statfs_t
	if ranks == 1 || unix.Statfs(dir, &fs) != nil || fs.Blocks == 0 {
		return nil
	}
	// Open MPI wants a twentieth to spare, and keeps some state for each rank.
	needed, free := 1.05*(bytes+float64(ranks)*8192), float64(fs.Bavail)*float64(fs.Bsize)
	if needed > free {
		return ErrNoMem.because("the window needs %.0f bytes of %s on this host, which has %.0f free: "+
			"enlarge it (in a container, --shm-size), or use CreateWindow", needed, dir, free)
	}
	return nil
}

// withWindowRemedy names the setting behind Open MPI's bare "invalid window".
func withWindowRemedy(cause error) error {
	if errors.Is(cause, ErrWin) && bool(C.tutti_is_open_mpi()) {
		return fmt.Errorf("%w: none of the one-sided components that Open MPI may use can reach these ranks "+
			"under MPI_THREAD_MULTIPLE: set OMPI_MCA_osc=sm,ucx, or pass mpirun --mca osc sm,ucx", cause)
	}
	return cause
}

// flushEach completes the calls to one target after another. MPI's calls for all
// targets, the fence among them, use a flush of UCX 1.13 that overlooks whatever
// still waits for room in a target's queue. The caller has entered all targets.
func (w *window) flushEach() error {
	for r := range w.targets {
		if !w.targets[r].pending() {
			continue
		}
		if err := check(C.tutti_win_sync(w.handle, C.TUTTI_FLUSH, C.int(r))); err != nil {
			return err
		}
	}
	return nil
}

// lockBetweenFences takes the lock that flushEach needs, which costs no message.
// Other windows go without: Open MPI's rdma component may never release it.
// Ranks then rely on the fence being a barrier, so it must carry no assertion.
func (w *window) lockBetweenFences() error {
	if !w.mayUseUCX {
		return nil
	}
	return check(C.tutti_win_sync(w.handle, C.TUTTI_LOCK_UNCHECKED, C.TUTTI_ALL_RANKS))
}

// unlockBetweenFences completes the calls under that lock, if there have been any.
func (w *window) unlockBetweenFences() error {
	if !w.mayUseUCX || w.fence.Load() != fenceNeeded {
		return nil
	}
	err := w.complete(C.TUTTI_UNLOCK, AllRanks)
	if err == nil {
		w.fence.Store(fenceOpen)
	}
	return err
}

const noLocksHint = "no_locks"

// withLocksAllowed keeps that hint from MPI, because of lockBetweenFences.
func withLocksAllowed(info Info) Info {
	info = maps.Clone(info)
	delete(info, noLocksHint)
	return info
}

var ordersUnsigned = sync.OnceValue(func() (right bool) {
	_ = local(func() error { right = bool(C.tutti_orders_unsigned()); return nil }) // with no MPI, there is no window either
	return right
})

// checkOneSidedOp refuses what MPICH 4.0 gets wrong. Reductions use our own ops
// there, which MPI does not allow on a window.
func checkOneSidedOp(code C.tutti_type, op Op) error {
	const unsigned = 1<<C.TUTTI_UINT8 | 1<<C.TUTTI_UINT16 | 1<<C.TUTTI_UINT32 | 1<<C.TUTTI_UINT64
	if (op == Min || op == Max) && unsigned>>code&1 != 0 && !ordersUnsigned() {
		return ErrOp.because("%s orders unsigned integers as if they were signed: use a signed type for %v", LibraryVersion(), op)
	}
	return nil
}
