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
	"maps"
	"os"
	"strings"
	"sync"
	"syscall"
)

// The ompio of Open MPI 4.1.4 returns wrong data from a collective read whose
// ranks overlap, unless it reads each piece by itself. It looks at this setting
// when the first file is opened.
var prepareForFiles = sync.OnceFunc(func() {
	const sieving = "OMPI_MCA_fbtl_posix_read_datasieving"
	var patch int
	if _, err := fmt.Sscanf(LibraryVersion(), "Open MPI v4.1.%d", &patch); err == nil && patch <= 4 && os.Getenv(sieving) == "" {
		_ = os.Setenv(sieving, "0")
	}
})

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

// withoutSieving turns off ROMIO's read-modify-write of a section's gaps, unless
// info asks for it. When that fails, as on a full disk, it keeps a lock for which
// other ranks wait for ever.
func withoutSieving(info Info) Info {
	hints := Info{"romio_ds_write": "disable"}
	maps.Copy(hints, info)
	return hints
}

// writeOutcome makes an error of what Open MPI says about a failed write:
// a short count in version 4, and MPI_ERR_OTHER in version 5.
func writeOutcome(written, wanted int, cause error) error {
	switch {
	case cause == nil && written != wanted:
		return ErrIO.because("only %d of %d bytes were written: the disk may be full", written, wanted)
	case errors.Is(cause, Class("MPI_ERR_OTHER")):
		return fmt.Errorf("%w: the write failed (%w): the disk may be full", ErrIO, cause)
	case errors.Is(cause, ErrIO): // ROMIO gives the reason to some ranks only
		return fmt.Errorf("%w: the disk may be full", cause)
	}
	return cause
}

// A reserver claims disk space ahead of Open MPI's collective writes, which
// report complete success on a full disk.
type reserver struct{ file *os.File } // nil with other libraries, or if only MPI can open the path

func (r *reserver) open(name string) {
	if !C.tutti_is_open_mpi() {
		return
	}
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

// reserve claims the space of n elements of the view.
func (f *File) reserve(offset, n int64) error {
	s, width := &f.section, int64(f.datatype.width)
	if f.reserver.file == nil {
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
