package launch

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"syscall"
)

// maxKeptInput bounds the temporary file that keeps a stream for further attempts.
const maxKeptInput = 4 << 30

// An input gives each attempt the job's standard input from its start.
type input struct {
	source *os.File
	offset int64 // where a regular file began, or -1 for a stream

	// The rest is about a stream, and belongs to the one feed that runs.
	chunks  func() <-chan []byte // closed at its end
	keep    int64                // how much of it may be kept
	kept    *os.File
	length  int64 // of kept
	lost    error // why kept is not all that was read
	readErr error // set before chunks is closed
}

func newInput(source *os.File, keep int64) *input {
	in := &input{source: source, offset: -1, keep: keep}
	if info, err := source.Stat(); err == nil && info.Mode().IsRegular() {
		if offset, err := source.Seek(0, io.SeekCurrent); err == nil {
			in.offset = offset
		}
	}
	// A read cannot be cancelled, so one reader serves every attempt.
	in.chunks = sync.OnceValue(func() <-chan []byte {
		chunks := make(chan []byte)
		go in.read(chunks)
		return chunks
	})
	return in
}

func (in *input) read(chunks chan<- []byte) {
	defer close(chunks)
	for in.readErr == nil {
		chunk := make([]byte, 64<<10)
		n, err := in.source.Read(chunk)
		if errors.Is(err, syscall.EBADF) {
			err = io.EOF // nohup takes the terminal away by leaving an input that cannot be read
		}
		if in.readErr = err; n > 0 {
			chunks <- chunk[:n]
		}
	}
}

// rewound returns the source itself, if a child can read that from its start.
func (in *input) rewound() (*os.File, bool) {
	if in.offset < 0 {
		return in.source, in.keep == 0
	}
	_, err := in.source.Seek(in.offset, io.SeekStart)
	return in.source, err == nil
}

// feed writes the input to w until either ends, or stop is closed. It returns an
// error if the input could not be read.
func (in *input) feed(w io.Writer, stop <-chan struct{}) error {
	if in.offset >= 0 {
		return replay(w, io.NewSectionReader(in.source, in.offset, math.MaxInt64-in.offset))
	}
	if err := replay(w, io.NewSectionReader(in.kept, 0, in.length)); err != nil {
		return err
	}
	for {
		select {
		case chunk, ok := <-in.chunks():
			if !ok && errors.Is(in.readErr, io.EOF) {
				return nil
			} else if !ok {
				return in.readErr
			}
			if in.lost == nil {
				in.lost = in.save(chunk)
			}
			if _, err := w.Write(chunk); err != nil {
				return nil // the attempt is over
			}
		case <-stop:
			return nil
		}
	}
}

func replay(w io.Writer, r io.Reader) error {
	_, err := io.Copy(w, r)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok && pathErr.Op == "write" {
		return nil // the attempt is over
	}
	return err
}

func (in *input) save(chunk []byte) (err error) {
	if in.length+int64(len(chunk)) > in.keep {
		return fmt.Errorf("it is a stream of more than %d bytes: redirect it from a file", in.keep)
	}
	if in.kept == nil {
		if in.kept, err = os.CreateTemp("", "tutti-input"); err != nil {
			return err
		}
		_ = os.Remove(in.kept.Name()) // at worst it stays behind
	}
	n, err := in.kept.Write(chunk)
	in.length += int64(n)
	return err
}
