package shm

import (
	"encoding/binary"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A doorbell is a pipe, which Go's poller can watch. A goroutine asleep on a
// futex would keep its processor until the runtime noticed, and so stop a rank
// that has only one for up to 20 ms.

// Listen implements Source. The address's nonce is the pipe's inode.
func (System) Listen(rung func()) (Address, func(), error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_NONBLOCK|unix.O_CLOEXEC); err != nil {
		return Address{}, nil, os.NewSyscallError("pipe2", err)
	}
	pipe, stopped := os.NewFile(uintptr(ends[0]), "doorbell"), make(chan struct{})
	go func() {
		defer close(stopped)
		for rings := make([]byte, 256); ; rung() {
			if _, err := pipe.Read(rings); err != nil {
				return
			}
		}
	}()
	stop := func() {
		_, _ = pipe.Close(), unix.Close(ends[1]) // nothing is lost with them
		<-stopped
	}
	var stat unix.Stat_t
	if err := unix.Fstat(ends[1], &stat); err != nil {
		stop()
		return Address{}, nil, os.NewSyscallError("fstat", err)
	}
	a := Address{PID: int32(os.Getpid()), FD: int32(ends[1])}
	binary.NativeEndian.PutUint64(a.Nonce[:], stat.Ino)
	return a, stop, nil
}

// Dial implements Source. It opens both ends of the pipe, so that ringing a
// rank that has gone raises no SIGPIPE.
func (System) Dial(a Address) (Peer, error) {
	fd, err := a.open(fmt.Sprintf("pipe:[%d]", binary.NativeEndian.Uint64(a.Nonce[:])), "doorbell")
	if err != nil {
		return nil, err
	}
	return &process{pid: uintptr(a.PID), doorbell: fd}, nil
}

type process struct {
	pid      uintptr
	doorbell int
}

// Ring ignores a full pipe, which will wake its reader as it is.
func (p *process) Ring() {
	var ring byte
	_, _, _ = unix.RawSyscall(unix.SYS_WRITE, uintptr(p.doorbell), uintptr(unsafe.Pointer(&ring)), 1)
}

// Read keeps its processor, since the runtime's monitor would slow the rank down
// for milliseconds after taking it. Callers read little enough at a time.
func (p *process) Read(dst []byte, address uintptr) error {
	local, remote := unix.Iovec{Base: &dst[0]}, unix.RemoteIovec{Base: address, Len: len(dst)}
	local.SetLen(len(dst))
	n, _, errno := unix.RawSyscall6(unix.SYS_PROCESS_VM_READV, p.pid,
		uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
	if errno == 0 && int(n) < len(dst) {
		errno = unix.EFAULT
	}
	if errno != 0 {
		return os.NewSyscallError("process_vm_readv", errno)
	}
	return nil
}

func (p *process) Close() { _ = unix.Close(p.doorbell) }
