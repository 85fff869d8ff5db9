package tcp

import (
	"bytes"
	"errors"
	"slices"
	"sync"
)

// maxIdleQueue is the most memory that an empty queue keeps.
const maxIdleQueue = 256 << 10

// An outbox writes the stream to one peer: the rest of the chunk under way,
// then the queued messages, then a chunk of the next transfer in turn.
type outbox struct {
	mu       sync.Mutex // never held in a callback
	socket   *socket    // nil until the peer is connected
	failure  error      // why nothing more can be written
	wake     chan struct{}
	pollMode *pollMode // set while Poll does the work

	queue      bytes.Buffer
	pushes     []*push // the chunk under way is of the first
	chunkHead  []byte  // what is left of its header
	chunkLeft  int
	chunkSpace [headerSize]byte

	refusing bool // frames and transfers are dropped
	leaving  bool // say goodbye after the last transfer, and end the stream
	saidBye  bool
}

var (
	errIdle   = errors.New("nothing to write")
	errHungUp = errors.New("hung up")
)

type push struct {
	outbox     *outbox
	transferID uint32
	rest       []byte
	done       func()
}

// post writes a message at once as far as the socket takes it, and queues the
// rest. The caller holds mu.
func (o *outbox) post(parts ...[]byte) {
	if o.failure != nil {
		return
	}
	written := 0
	if o.socket != nil && o.chunkLeft == 0 && o.queue.Len() == 0 {
		written, _ = o.write(parts...)
	}
	for _, part := range parts {
		skip := min(written, len(part))
		o.queue.Write(part[skip:])
		written -= skip
	}
	if o.queue.Len() > 0 {
		signal(o.wake)
	}
}

func (o *outbox) write(parts ...[]byte) (int, error) {
	n, err := o.socket.write(parts)
	if err != nil && !errors.Is(err, errWouldBlock) {
		o.failure = err
		_ = o.socket.conn.CloseRead() // the reader reports it, even if the connection is sound
	}
	return n, err
}

// advance writes once, and reports a transfer that this completes.
func (o *outbox) advance() error {
	o.mu.Lock()
	completed, err := o.step()
	o.mu.Unlock()
	if completed != nil {
		completed.done()
	}
	return err
}

func (o *outbox) step() (completed *push, err error) {
	switch {
	case o.failure != nil:
		return nil, o.failure
	case o.chunkLeft > 0:
		return o.writeChunk()
	case o.queue.Len() > 0:
		n, err := o.write(o.queue.Bytes())
		if o.queue.Next(n); o.queue.Len() == 0 && o.queue.Cap() > maxIdleQueue {
			o.queue = bytes.Buffer{}
		}
		return nil, err
	case len(o.pushes) > 0:
		o.chunkLeft = min(len(o.pushes[0].rest), maxChunk)
		o.chunkHead = header{kindChunk, o.chunkLeft, o.pushes[0].transferID}.appendTo(o.chunkSpace[:0])
		return o.writeChunk()
	case o.leaving && !o.saidBye:
		o.saidBye, o.refusing = true, true
		o.queue.Write(message(kindGoodbye, 0, ""))
		return nil, nil
	case o.leaving:
		o.failure = errHungUp
		return nil, o.socket.conn.CloseWrite()
	}
	return nil, errIdle
}

func (o *outbox) writeChunk() (completed *push, err error) {
	p := o.pushes[0]
	n, err := o.write(o.chunkHead, p.rest[:o.chunkLeft])
	ofHead := min(n, len(o.chunkHead))
	o.chunkHead, p.rest, o.chunkLeft = o.chunkHead[ofHead:], p.rest[n-ofHead:], o.chunkLeft-(n-ofHead)
	if o.chunkLeft > 0 || err != nil {
		return nil, err
	}
	if o.pushes = slices.Delete(o.pushes, 0, 1); len(p.rest) == 0 {
		return p, nil
	}
	o.pushes = append(o.pushes, p)
	return nil, nil
}

// Cancel lets go of the buffer.
func (p *push) Cancel() bool {
	o := p.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.Index(o.pushes, p); i >= 0 {
		if i == 0 {
			o.detachChunk()
		}
		o.pushes = slices.Delete(o.pushes, i, i+1)
	}
	return true
}

// detachChunk copies what a header has promised to the front of the queue.
func (o *outbox) detachChunk() {
	if o.chunkLeft > 0 {
		o.queue = *bytes.NewBuffer(slices.Concat(o.chunkHead, o.pushes[0].rest[:o.chunkLeft], o.queue.Bytes()))
		o.chunkLeft = 0
	}
}

// refuse drops the transfers, and from now on all but notices.
func (o *outbox) refuse() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.detachChunk()
	o.pushes, o.refusing = nil, true
}

// signal wakes the goroutine that waits on c, which has room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
