package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/codec"
)

// An interruptible writer fails once its context has ended.
type interruptible struct {
	ctx context.Context
	io.Writer
	before func()
}

func (w interruptible) Write(p []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	if w.before != nil {
		w.before()
	}
	return w.Writer.Write(p)
}

// writeFile makes a durable file of what encode writes.
func (s *Store) writeFile(ctx context.Context, path string, encode func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err = encode(interruptible{ctx, f, func() { s.reach(stepWriting) }}); err == nil {
		s.reach(stepWritten)
		err = fsync(f)
	}
	// A network file system may report a full disk as late as this.
	return errors.Join(err, f.Close())
}

// A source is a version, and the directory that holds its files.
type source struct {
	dir     directory
	version version
}

// A sizedFile is open for reading. A nil one may be closed.
type sizedFile struct {
	*os.File
	size int64
}

func openSized(path string) (*sizedFile, error) {
	// Without O_NONBLOCK, a named pipe would keep this waiting.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		err = damagef("it is a named pipe")
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &sizedFile{f, info.Size()}, nil
}

func (f *sizedFile) close() {
	if f != nil {
		_ = f.Close() // it was only read
	}
}

// start reads the head of a file of blocks, which must be that of owner in this version.
func (from source) start(file io.Reader, size int64, owner collectives.Rank) (*blockReader, head, error) {
	r := newBlockReader(file, size)
	h, err := readHead(r)
	if size == 0 {
		err = damagef("it is empty")
	}
	if err == nil {
		err = h.belongs(from.version, owner)
	}
	return r, h, err
}

// readBlocks opens one of the version's files of blocks, and shows use what follows its head.
func (from source) readBlocks(name string, owner collectives.Rank, use func(*blockReader, head) error) error {
	f, err := openSized(from.dir.join(name))
	if err != nil {
		return readFailure(name, err)
	}
	defer f.close()
	r, h, err := from.start(f, f.size, owner)
	if err == nil {
		err = use(r, h)
	}
	return readFailure(name, err)
}

// gone reports whether the version has been deleted, as a job does with its old ones.
func (from source) gone() bool {
	// NFS may answer a stat from its cache, but not an open.
	f, err := os.Open(string(from.dir))
	if err == nil {
		_ = f.Close()
	}
	return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ESTALE)
}

// explain keeps the deletion of a version from passing for damage.
func (from source) explain(err error) error {
	if err != nil && from.gone() {
		return fmt.Errorf("it has been deleted: %w", os.ErrNotExist)
	}
	return err
}

// signsOfDamage say that the file is at fault. Any other failure, such as a
// missing permission or a changed type, is no reason to go back a version.
var signsOfDamage = []error{codec.ErrDamaged, os.ErrNotExist, io.EOF, io.ErrUnexpectedEOF, syscall.EIO}

// readFailure words and classifies a failure to read the file called name.
func readFailure(name string, err error) error {
	if err == nil {
		return nil
	}
	for _, sign := range signsOfDamage {
		// A type's own method is given verified bytes, whatever it says of them.
		if errors.Is(err, sign) && !errors.Is(err, codec.ErrOwnMethod) {
			err = damagef("%w", err)
			break
		}
	}
	return fmt.Errorf("file %s: %w", name, err)
}
