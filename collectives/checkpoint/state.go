package checkpoint

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/tutti-hpc/tutti/collectives/internal/codec"
)

// encodeState passes emit the blocks of a file that holds *value, and returns
// their last checksum.
func encodeState(ctx context.Context, emit func(block []byte) error, l label, value any) (sum uint32, err error) {
	w := &blockWriter{emit: func(block []byte) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return emit(block)
	}}
	if w.block, err = binary.Append(preamble(formatVersion), order, l); err != nil {
		return 0, err
	}
	if err := codec.Encode(w, value); err != nil {
		return 0, err
	}
	err = w.endBlock()
	return w.sum, err
}

// writeState makes a durable file that holds *value.
func (s *Store) writeState(ctx context.Context, path string, l label, value any) (sum uint32, err error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return 0, err
	}
	sum, err = encodeState(ctx, func(block []byte) error {
		s.reach(stepWriting)
		_, err := f.Write(block)
		return err
	}, l, value)
	if err == nil {
		s.reach(stepWritten)
		err = fsync(f)
	}
	// A network file system may report a full disk as late as this.
	return sum, errors.Join(err, f.Close())
}

// decodeState replaces *dst with the value in a file of size bytes, if accept
// has nothing against its label.
func decodeState(dst any, file io.Reader, size int64, accept func(label) error) error {
	if size == 0 {
		return damagef("it is empty")
	}
	r := newBlockReader(file, size)
	var head struct {
		_     [preambleSize]byte
		Label label
	}
	if err := binary.Read(r, order, &head); err != nil {
		return err
	}
	if err := accept(head.Label); err != nil {
		return err
	}
	if err := codec.Decode(dst, r, r.dataLeft()); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, r) // the last block may be just a checksum
	return err
}

func openSized(path string) (*os.File, int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, info.Size(), nil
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
