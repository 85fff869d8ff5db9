package checkpoint

import (
	"context"
	"errors"
	"io"

	"github.com/tutti-hpc/tutti/collectives"
)

// A relay lets all ranks read one file while only the coordinator touches it, since
// a file server serves a thousand readers far slower than a broadcast does.
// When the coordinator cannot read, the others get zeros, which fail their checksum.
type relay struct {
	ctx           context.Context
	g             *collectives.Group
	file          *sizedFile // on the coordinator
	fileErr       error
	left          int64
	block, unread []byte
}

// newRelay is called by all ranks, and all must finish what it returns.
func newRelay(ctx context.Context, g *collectives.Group, file *sizedFile, size int64) *relay {
	return &relay{ctx: ctx, g: g, file: file, left: size, block: make([]byte, min(size, blockSize))}
}

func (r *relay) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if err := r.nextBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *relay) nextBlock() error {
	if r.left == 0 {
		return io.EOF
	}
	block := r.block[:min(r.left, blockSize)]
	if r.file != nil && r.fileErr == nil {
		_, r.fileErr = io.ReadFull(r.file, block)
	}
	if r.fileErr != nil {
		clear(block)
	}
	if err := collectives.Broadcast(r.ctx, r.g, block, coordinator); err != nil {
		return err
	}
	r.left, r.unread = r.left-int64(len(block)), block
	return nil
}

// finish takes part in the remaining broadcasts, as other ranks may still be
// reading. On the coordinator it returns what went wrong with the file.
func (r *relay) finish() (err error) {
	for r.left > 0 && err == nil {
		err = r.nextBlock()
	}
	return errors.Join(r.fileErr, err)
}
