package grid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/internal/npy"
)

// WriteNPY writes the global array, without halos, as one NumPy file on a file system
// that all ranks share. It is collective. T is a number or bool. The bytes are the same
// on any number of ranks, and the file appears whole or not at all. After an error
// path is as it was, unless the group broke just as the file was put in place.
func (a *Array[T]) WriteNPY(ctx context.Context, path string) error {
	return report("WriteNPY", a.writeNPY(ctx, path))
}

func (a *Array[T]) writeNPY(ctx context.Context, path string) error {
	g, claim := a.grid.group, fmt.Sprintf("to write %s to %s", a.describe(), path)
	dtype, failure := npy.DType(reflect.TypeFor[T]())
	failure = cmp.Or(failure, a.checkData())
	var pending *renameio.PendingFile
	var temporary string
	if g.Rank() == 0 && failure == nil {
		if pending, failure = createPending(path); failure == nil {
			defer pending.Cleanup() //nolint:errcheck // an error of the call says more
			temporary = pending.Name()
		}
	}
	if err := g.Agree(ctx, claim, failure); err != nil {
		return err
	}
	if err := collectives.BroadcastValue(ctx, g, &temporary, 0); err != nil {
		return err
	}

	// A rank that fails goes on with the exchange, and says so at the end.
	file, failure := os.OpenFile(temporary, os.O_WRONLY, 0)
	if errors.Is(failure, fs.ErrNotExist) {
		failure = fmt.Errorf("this rank does not share the directory with rank 0: %w", failure)
	}
	write := func(data []byte, offset int) {
		if failure == nil {
			_, failure = file.WriteAt(data, int64(offset))
		}
	}
	header, size := npy.Encode(dtype, a.shape), elementSize[T]()
	if g.Rank() == 0 {
		write(header, 0)
	}
	err := a.eachChunk(len(header)/size, func(chunk cut[T], first int) error {
		err := move(ctx, g, chunk, a.cut())
		write(elem.Bytes(chunk.data), len(header)+first*size)
		return err
	})
	if file != nil {
		failure = cmp.Or(failure, file.Sync(), file.Close())
	}
	if err == nil {
		err = g.Agree(ctx, claim, failure)
	}
	if err != nil {
		return err
	}
	if pending != nil {
		failure = pending.CloseAtomicallyReplace()
	}
	return g.Agree(ctx, claim, failure)
}

// createPending makes the file that will replace path, or what that links to.
func createPending(path string) (*renameio.PendingFile, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
}

// ReadNPY fills the blocks from a NumPy file, and leaves the halos alone. It is
// collective. A file of another shape or dtype, in Fortran order, or too short, is an
// error on every rank that changes nothing. After any other the blocks are undefined.
func (a *Array[T]) ReadNPY(ctx context.Context, path string) error {
	return report("ReadNPY", a.readNPY(ctx, path))
}

func (a *Array[T]) readNPY(ctx context.Context, path string) error {
	g, claim := a.grid.group, fmt.Sprintf("to read %s from %s", a.describe(), path)
	var start int
	file, failure := os.Open(path)
	if failure == nil {
		defer file.Close() //nolint:errcheck // it was only read
		if start, failure = a.checkFile(file); failure != nil {
			failure = fmt.Errorf("%s: %w", path, failure)
		}
	}
	if err := g.Agree(ctx, claim, cmp.Or(failure, a.checkData())); err != nil {
		return err
	}
	err := a.eachChunk(0, func(chunk cut[T], first int) error {
		if failure == nil {
			_, failure = file.ReadAt(elem.Bytes(chunk.data), int64(start+first*elementSize[T]()))
		}
		return move(ctx, g, a.cut(), chunk)
	})
	if err != nil {
		return err
	}
	return g.Agree(ctx, claim, failure)
}

// checkFile returns where the data starts, if the file holds an array like a.
func (a *Array[T]) checkFile(file *os.File) (start int, err error) {
	dtype, err := npy.DType(reflect.TypeFor[T]())
	if err != nil {
		return 0, err
	}
	h, start, err := npy.Decode(file)
	if err != nil {
		return 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	switch need := start + a.whole().cells()*elementSize[T](); {
	case h.DType != dtype:
		return 0, fmt.Errorf("its dtype is %s, but an array of %v needs %s", h.DType, reflect.TypeFor[T](), dtype)
	case h.Fortran:
		return 0, errors.New("it is in Fortran order: save numpy.ascontiguousarray of it")
	case !slices.Equal(h.Shape, a.shape):
		return 0, fmt.Errorf("its shape is %v, but the array's is %v", h.Shape, a.shape)
	case info.Size() < int64(need):
		return 0, fmt.Errorf("it is too short: it has %d bytes, and its header promises %d", info.Size(), need)
	}
	return start, nil
}

// NPYShape returns the shape of the array in a NumPy file, for [NewArray]. It is local.
func NPYShape(path string) ([]int, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, report("NPYShape", err)
	}
	defer file.Close() //nolint:errcheck // it was only read
	h, _, err := npy.Decode(file)
	if err != nil {
		return nil, report("NPYShape", fmt.Errorf("%s: %w", path, err))
	}
	return h.Shape, nil
}
