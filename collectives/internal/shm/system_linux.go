package shm

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// System is the Source for ranks that are processes. A region is a memfd: it
// has no name to leave behind and does not count against /dev/shm. Peers open
// it through /proc, which admits only the same user.
type System struct{}

func (a Address) name() string { return fmt.Sprintf("tutti-%x", a.Nonce) }

// Create implements Source.
func (System) Create(size int) (*Region, Address, error) {
	return create(size, func(fd int) error { return reserve(fd, 0, size) })
}

// CreateSparse implements Source.
func (System) CreateSparse(size int) (*Region, Address, error) {
	return create(size, func(fd int) error { return os.NewSyscallError("ftruncate", unix.Ftruncate(fd, int64(size))) })
}

func create(size int, grow func(fd int) error) (*Region, Address, error) {
	a := newAddress()
	fd, err := unix.MemfdCreate(a.name(), unix.MFD_CLOEXEC)
	if err != nil {
		return nil, Address{}, os.NewSyscallError("memfd_create", err)
	}
	var region *Region
	if err = errors.Join(unix.Fchmod(fd, 0o600), grow(fd)); err == nil {
		region, err = mapRegion(fd, size)
	}
	if err != nil {
		return nil, Address{}, errors.Join(err, unix.Close(fd))
	}
	a.PID, a.FD = int32(os.Getpid()), int32(fd)
	region.Unlist = func() { _ = unix.Close(fd) }
	return region, a, nil
}

// Reserve implements Source.
func (System) Reserve(a Address, offset, size int) error {
	fd, err := a.open("/memfd:"+a.name(), "memory")
	if err != nil {
		return err
	}
	return errors.Join(reserve(fd, offset, size), unix.Close(fd))
}

// reserve turns a lack of memory into an error now, not a SIGBUS later.
func reserve(fd, offset, size int) error {
	for {
		if err := unix.Fallocate(fd, 0, int64(offset), int64(size)); !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("fallocate", err)
		}
	}
}

// Attach implements Source.
func (System) Attach(a Address, size int) (*Region, error) {
	fd, err := a.open("/memfd:"+a.name(), "memory")
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }() // the mapping outlives it
	return mapRegion(fd, size)
}

// open opens another process's descriptor, if it is the one that is meant. In
// another PID namespace, the path would lead to some stranger's.
func (a Address) open(target, what string) (fd int, err error) {
	path := fmt.Sprintf("/proc/%d/fd/%d", a.PID, a.FD)
	found, err := os.Readlink(path)
	if err != nil {
		return -1, err
	}
	if !strings.HasPrefix(found, target) {
		return -1, fmt.Errorf("%s is not the job's %s", path, what)
	}
	if fd, err = unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err != nil {
		return -1, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

// maxMapped is a quarter of the mappings that Linux allows a process by default. Go's
// runtime dies if it cannot have one.
const maxMapped = 16_384

var mapped atomic.Int32

func mapRegion(fd, size int) (*Region, error) {
	if mapped.Add(1) > maxMapped {
		mapped.Add(-1)
		return nil, fmt.Errorf("this process has %d regions of shared memory already: close the groups that it no longer uses", maxMapped)
	}
	start, err := unix.MmapPtr(fd, 0, nil, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		mapped.Add(-1)
		return nil, os.NewSyscallError("mmap", err)
	}
	return &Region{
		Bytes:  unsafe.Slice((*byte)(start), size),
		Unlist: nothing,
		Detach: func() { // if it fails, the memory stays until Unmap
			_, _ = unix.MmapPtr(-1, 0, start, uintptr(size), unix.PROT_READ, unix.MAP_FIXED|unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		},
		Unmap: func() {
			_ = unix.MunmapPtr(start, uintptr(size))
			mapped.Add(-1)
		},
	}, nil
}
