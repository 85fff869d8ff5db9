//go:build cgo && !nompi

package mpi

// Workarounds for the libraries' files.

/*
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include "shim.h"

// It returns an errno.
static int reserve(int fd, int64_t offset, int64_t bytes) {
#ifdef __linux__
	while (fallocate(fd, FALLOC_FL_KEEP_SIZE, offset, bytes) != 0)
		if (errno != EINTR) return errno;
#endif
	return 0;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// openByName spells a name so that the library takes it for a path. Open MPI's
// ompio cannot open one of a single letter. ROMIO reads what precedes a colon as
// the kind of file system, so a name that fails that way is tried as a plain one.
func openByName(name string, open func(name string) error) error {
	if len(name) == 1 {
		name = "./" + name
	}
	err := open(name)
	if strings.Contains(name, ":") && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrIO)) {
		return open("ufs:" + name)
	}
	return err
}

// A reserver claims disk space ahead of the writes that go wrong on a full disk.
// Open MPI's collective writes then report complete success, and ROMIO's writes
// through a section keep a lock, for which other ranks wait for ever.
type reserver struct{ file *os.File } // nil if the path is one that only MPI can open

func (r *reserver) open(name string) {
	if r.file, _ = os.OpenFile(name, os.O_WRONLY, 0); r.file == nil {
		if _, path, prefixed := strings.Cut(name, ":"); prefixed {
			r.file, _ = os.OpenFile(path, os.O_WRONLY, 0)
		}
	}
}

func (r *reserver) close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}

// reservedGap is the distance between a view's elements below which the bytes
// between them are reserved too. Other ranks nearly always write those.
const reservedGap = 1 << 20

// reserve claims the space of n elements of the view, if their write needs that.
func (f *File) reserve(offset, n int64, collective bool) error {
	s, width := &f.section, int64(f.datatype.width)
	if f.reserver.file == nil || s.run == s.extent && (!collective || !bool(C.tutti_is_open_mpi())) {
		return nil
	}
	gap := max(reservedGap/width, 1)
	for next, last := offset, offset+n; next < last; {
		start := s.position(next)
		end := start
		for next < last && s.position(next) < end+gap {
			next = min(s.countBefore(end+gap), last)
			end = s.position(next-1) + 1
		}
		errno := syscall.Errno(C.reserve(C.int(f.reserver.file.Fd()),
			C.int64_t(f.displacement+start*width), C.int64_t((end-start)*width)))
		switch errno {
		case 0:
		case syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG:
			return fmt.Errorf("%w: %w", ErrIO, errno)
		default: // the file system cannot reserve
			return nil
		}
	}
	return nil
}
