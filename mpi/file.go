//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
)

// File is a file that the ranks of a communicator have open together. Each rank
// sees it through a view of its own: see [SetView]. Read and write it with
// [ReadAt], [WriteAt], [ReadAtAll] and [WriteAtAll].
//
// What one rank writes is sure to reach another's reads only after Sync, a
// barrier and Sync again, or after Close. So is what it writes with WriteAtAll
// to reach its own ReadAt, since MPI may leave the work to another rank. Calls on one File take turns.
type File struct {
	name               string
	readable, writable bool

	mu           sync.Mutex
	handle       C.tutti_handle // 0 once closed
	displacement int64          // of the view, in bytes
	section      Section
	datatype     datatype
	reserver     reserver
	promised     int64 // where this rank's collective writes end, until the file is seen to be that long
}

var byteType = datatype{C.TUTTI_BYTE, 1, 1}

// OpenFile opens a file on every rank of c (MPI_File_open). It is collective,
// with the same arguments on all. The flag is [os.O_RDONLY], [os.O_WRONLY] or
// [os.O_RDWR], and to write any of [os.O_CREATE], [os.O_EXCL] and [os.O_TRUNC].
// Errors match [fs.ErrNotExist], [fs.ErrExist] and [fs.ErrPermission].
func OpenFile(c *Comm, name string, flag int, info Info) (*File, error) {
	if err := c.enter(); err != nil {
		return nil, failure("OpenFile", err)
	}
	defer c.leave()
	f := &File{name: name, datatype: byteType}
	if err := f.open(c, flag, info); err != nil {
		return nil, f.failure("OpenFile", err)
	}
	return f, nil
}

func (f *File) open(c *Comm, flag int, info Info) error {
	mode, modeErr := modeOf(flag)
	hints, hintsErr := withoutSieving(info).encode()
	if err := cmp.Or(modeErr, hintsErr, checkFileName(f.name)); err != nil {
		return err
	}
	prepareForFiles()
	var handle C.tutti_handle
	err := openByName(f.name, func(name string) error {
		return check(C.tutti_file_open(c.handle, address([]byte(name+"\x00")), mode, hints, &handle))
	})
	if err != nil {
		return err
	}
	f.handle, f.readable, f.writable = handle, mode&C.TUTTI_READ != 0, mode&C.TUTTI_WRITE != 0
	if flag&os.O_TRUNC != 0 {
		if err := check(C.tutti_file_set_size(handle, 0)); err != nil {
			return errors.Join(err, check(C.tutti_file_close(handle)))
		}
	}
	if f.writable {
		f.reserver.open(f.name)
	}
	return nil
}

func modeOf(flag int) (mode C.int, err error) {
	switch flag &^ (os.O_CREATE | os.O_EXCL | os.O_TRUNC) {
	case os.O_RDONLY:
		if flag != os.O_RDONLY {
			return 0, ErrArg.because("O_CREATE, O_EXCL and O_TRUNC need O_WRONLY or O_RDWR")
		}
		mode = C.TUTTI_READ
	case os.O_WRONLY:
		mode = C.TUTTI_WRITE
	case os.O_RDWR:
		mode = C.TUTTI_READ | C.TUTTI_WRITE
	default:
		return 0, ErrArg.because("flag %#x is not one access mode with O_CREATE, O_EXCL or O_TRUNC", flag)
	}
	if flag&os.O_CREATE != 0 {
		mode |= C.TUTTI_CREATE
	}
	if flag&os.O_EXCL != 0 {
		mode |= C.TUTTI_EXCLUSIVE
	}
	return mode, nil
}

func checkFileName(name string) error {
	if name == "" || strings.ContainsRune(name, 0) {
		return ErrArg.because("the name is empty, or has a NUL")
	}
	return nil
}

// SetView makes this rank see f as elements of type T: those that s picks, over
// and over, from the byte at displacement on (MPI_File_set_view). Offsets then
// count those elements; before any SetView they count bytes. It is collective,
// with one T on all ranks. A rank whose arguments are refused still takes part,
// and is left with an empty view.
func SetView[T any](f *File, displacement int64, s Section) error {
	t, err := typeOf[T]()
	switch {
	case err != nil:
		t = byteType
	case t.width == 0:
		t, err = byteType, ErrType.because("the elements of a file need a size")
	case s.err != nil:
		err = s.err
	case displacement < 0 || displacement > maxExtent || s.start+s.extent > maxExtent/t.width:
		err = ErrArg.because("a view at displacement %d lies outside any file", displacement)
	}
	if err != nil {
		displacement, s = 0, Section{partial: true}
	}
	return f.call("SetView", func() error {
		extent := s.extent * t.width
		if s.run == 0 || s.run == s.extent { // MPI's view can have every element
			extent = 0
		}
		code := C.tutti_file_set_view(f.handle, C.int64_t(displacement+int64(s.start*t.width)), t.code,
			&s.encode(nil, t)[0], C.int64_t(extent))
		if f.displacement, f.section, f.datatype = displacement, s, t; code != 0 {
			f.section = Section{partial: true}
		}
		return cmp.Or(err, check(code))
	})
}

// Size returns the length of the file in bytes (MPI_File_get_size). It is local.
func (f *File) Size() (size int64, err error) {
	err = f.call("Size", func() error {
		size, err = f.size()
		size = max(size, f.promised)
		return err
	})
	return size, err
}

func (f *File) size() (int64, error) {
	var size C.int64_t
	err := check(C.tutti_file_size(f.handle, &size))
	if int64(size) >= f.promised {
		f.promised = 0
	}
	return int64(size), err
}

// Truncate cuts or extends the file to size bytes (MPI_File_set_size). It is
// collective, with the same size on all ranks.
func (f *File) Truncate(size int64) error {
	return f.call("Truncate", func() error {
		if size < 0 {
			return ErrArg.because("a file cannot have %d bytes", size)
		}
		if !f.writable {
			return errReadOnly
		}
		f.promised = 0
		return check(C.tutti_file_set_size(f.handle, C.int64_t(size)))
	})
}

// Sync sends this rank's writes to the storage device (MPI_File_sync). It is collective.
func (f *File) Sync() error {
	return f.call("Sync", func() error {
		if !f.writable { // the libraries refuse it, though there is nothing to do
			return nil
		}
		return check(C.tutti_file_sync(f.handle))
	})
}

// Close closes the file (MPI_File_close), even if it returns an error; later
// calls give [fs.ErrClosed]. It is collective, and closing nil does nothing.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	return f.call("Close", func() error {
		err := check(C.tutti_file_close(f.handle))
		f.handle = 0
		return cmp.Or(err, f.reserver.close())
	})
}

var (
	errReadOnly  = Class("MPI_ERR_READ_ONLY").because("the file is not open for writing")
	errWriteOnly = Class("MPI_ERR_ACCESS").because("the file is not open for reading")
)

// call runs body if f is open, and in its turn.
func (f *File) call(name string, body func() error) error {
	if f == nil {
		return failure(name, ErrFile.because("the file is nil"))
	}
	if err := enterLibrary(); err != nil {
		return f.failure(name, err)
	}
	defer library.leave()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handle == 0 {
		return f.failure(name, fmt.Errorf("%w: %w", ErrFile, fs.ErrClosed))
	}
	return f.failure(name, body())
}

func (f *File) failure(call string, cause error) error {
	if cause == nil {
		return nil
	}
	return failure(call, fmt.Errorf("%s: %w", f.name, cause))
}
