//go:build linux

package collectives_test

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// readPeer tries what a receiver does for a single copy. It is collective.
func readPeer(t *testing.T, g *collectives.Group) (pid int, err error) {
	word := make([]byte, 8)
	peers, err := collectives.AllGatherValues(t.Context(), g, [2]uint64{uint64(os.Getpid()), uint64(uintptr(unsafe.Pointer(&word[0])))})
	require.NoError(t, err)
	peer, into := peers[1-g.Rank()], unix.Iovec{Base: new(byte)}
	into.SetLen(1)
	_, err = unix.ProcessVMReadv(int(peer[0]), []unix.Iovec{into}, []unix.RemoteIovec{{Base: uintptr(peer[1]), Len: 1}}, 0)
	require.NoError(t, g.Barrier(t.Context()))
	return int(peer[0]), err
}

// A stopped sender is the busiest there can be.
func TestLargeMessagesArriveWithoutTheirSender(t *testing.T) {
	onEachLauncher(t, 2, func(t *testing.T, l testjob.Launcher) {
		harness.Processes(t, l, func(t *testing.T, g *collectives.Group) {
			ctx, lengths := t.Context(), []int{4096, 1, 400_000}
			pid, err := readPeer(t, g)
			if err != nil {
				t.Skip("this system allows no single copy: ", err)
			}
			if g.Rank() == 0 {
				var sends []*collectives.Request
				for i, n := range lengths {
					sends = append(sends, collectives.ISend(ctx, g, payload(n, 0, i), 1))
				}
				require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGSTOP))
				for _, r := range sends {
					require.NoError(t, r.Wait())
				}
				return
			}
			awaitStop(pid)
			for i, n := range lengths {
				buf := make([]int64, n)
				require.NoError(t, collectives.Recv(ctx, g, buf, 0))
				requireSame(t, payload(n, 0, i), buf, "a message of a stopped rank")
			}
			require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
		})
	})
}

// forbidSingleCopy does what a container's seccomp profile may.
func forbidSingleCopy(t *testing.T) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the call
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PROCESS_VM_READV, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	require.NoError(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		t.Skip("this system has no seccomp filters: ", errno)
	}
}

func TestMessagesWhereSingleCopyIsForbidden(t *testing.T) {
	harness.Processes(t, testjob.TCP{Ranks: 2}, sharing(true, func(t *testing.T, g *collectives.Group) {
		forbidSingleCopy(t)
		_, err := readPeer(t, g)
		require.ErrorIs(t, err, unix.EPERM)
		checkMessages(t, g)
		checkRandomPrograms(t, g)
		checkMessagesAllocateLittle(t, g)
	}))
}

func TestMessagesAllocateLittle(t *testing.T) {
	onEachLauncher(t, 2, func(t *testing.T, l testjob.Launcher) { harness.Processes(t, l, checkMessagesAllocateLittle) })
}

func checkMessagesAllocateLittle(t *testing.T, g *collectives.Group) {
	if raceDetector {
		return // it makes pools drop things at random
	}
	ctx, other := t.Context(), 1-g.Rank()
	for _, n := range []int{1, 1024, 1 << 17} {
		in, out := make([]float64, n), make([]float64, n)
		allocations := func(calls func() error) float64 {
			return testing.AllocsPerRun(100, func() {
				if err := calls(); err != nil {
					t.Error(err)
				}
			})
		}
		require.Zero(t, allocations(func() error {
			if g.Rank() == 0 {
				return errors.Join(collectives.Send(ctx, g, out, other), collectives.Recv(ctx, g, in, other))
			}
			return errors.Join(errorOf(collectives.RecvAny(ctx, g, in)), collectives.Send(ctx, g, out, other))
		}), "blocking calls of %d elements", n)
		require.Zero(t, allocations(func() error {
			return collectives.WaitAll(collectives.IRecv(ctx, g.Tag(1), in, other), collectives.ISend(ctx, g.Tag(1), out, other))
		}), "started messages of %d elements", n)
		require.Zero(t, allocations(func() error {
			return errors.Join(collectives.SendRecv(ctx, g, in, other, in, other), errorOf(collectives.SendRecvAppend(ctx, g, in[:0], other, out, other)))
		}), "SendRecv of %d elements", n)
		dst, src := make([][]float64, 2), [][]float64{in, out}
		require.Zero(t, allocations(func() error {
			return errors.Join(collectives.AllGatherVInto(ctx, g, dst, in), collectives.AllToAllVInto(ctx, g, dst, src))
		}), "parts of %d elements", n)
		require.EqualValues(t, 1, allocations(func() error { return collectives.IAllReduce(ctx, g, in, collectives.Sum).Wait() }))
	}
}
