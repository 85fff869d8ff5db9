package shm

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tutti-hpc/tutti/collectives/internal/wait"
)

// System is the Source for ranks that are processes. A region is a memfd: it
// has no name to leave behind and does not count against /dev/shm. Peers open
// it through /proc, which admits only the same user.
type System struct{}

func (a Address) name() string { return fmt.Sprintf("tutti-%x", a.Nonce) }

// Create implements Source.
func (System) Create(size int) (*Region, Address, error) {
	a := newAddress()
	fd, err := unix.MemfdCreate(a.name(), unix.MFD_CLOEXEC)
	if err != nil {
		return nil, Address{}, os.NewSyscallError("memfd_create", err)
	}
	var region *Region
	if err = errors.Join(unix.Fchmod(fd, 0o600), reserve(fd, size)); err == nil {
		region, err = mapRegion(fd, size)
	}
	if err != nil {
		return nil, Address{}, errors.Join(err, unix.Close(fd))
	}
	a.PID, a.FD = int32(os.Getpid()), int32(fd)
	region.Unlist = func() { _ = unix.Close(fd) }
	return region, a, nil
}

// reserve turns a lack of memory into an error now, not a SIGBUS later.
func reserve(fd, size int) error {
	for {
		if err := unix.Fallocate(fd, 0, 0, int64(size)); !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("fallocate", err)
		}
	}
}

// Attach implements Source.
func (System) Attach(a Address, size int) (*Region, error) {
	// In another PID namespace the path is some other process's file.
	path := fmt.Sprintf("/proc/%d/fd/%d", a.PID, a.FD)
	target, err := os.Readlink(path)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(target, "/memfd:"+a.name()) {
		return nil, fmt.Errorf("%s is not the job's memory", path)
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // the mapping outlives it
	return mapRegion(int(file.Fd()), size)
}

func mapRegion(fd, size int) (*Region, error) {
	memory, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return &Region{Bytes: memory, Unlist: func() {}, Unmap: func() { _ = unix.Munmap(memory) }}, nil
}

const futexWait, futexWake = 0, 1

// Yield implements Source.
func (System) Yield(turn int) { wait.Yield(turn) }

// Sleep implements Source.
func (System) Sleep(word *atomic.Uint32, seen uint32, limit time.Duration) {
	timeout := unix.NsecToTimespec(limit.Nanoseconds())
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, uintptr(seen), uintptr(unsafe.Pointer(&timeout)), 0, 0)
}

// Wake implements Source.
func (System) Wake(word *atomic.Uint32) {
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, 1<<31-1)
}
