package tcp

import (
	"io"
	"sync"
)

// minBuffer is all that a connection holds until it carries a large frame.
const minBuffer = 4 << 10

// An inbox decodes the stream from one peer. It holds at most one message, and
// puts chunks straight into the buffers that await them.
type inbox struct {
	// These belong to the one goroutine that is in receive.
	buffer     []byte // read but not yet decoded
	transferID uint32 // of the chunk under way
	chunkLeft  int

	mu     sync.Mutex // never held in a callback, so that Cancel need not wait for one
	pulls  map[uint32]*pull
	lastID uint32
}

type pull struct {
	inbox      *inbox
	transferID uint32
	rest       []byte
	done       func()
}

func (in *inbox) await(into []byte, done func()) *pull {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.pulls == nil {
		in.pulls = make(map[uint32]*pull)
	}
	for in.lastID++; in.pulls[in.lastID] != nil; {
		in.lastID++
	}
	p := &pull{in, in.lastID, into, done}
	in.pulls[p.transferID] = p
	return p
}

// Cancel lets go of the buffer. What still comes for it is thrown away.
func (p *pull) Cancel() bool {
	p.inbox.mu.Lock()
	defer p.inbox.mu.Unlock()
	delete(p.inbox.pulls, p.transferID)
	return true
}

// receive reads from r once, and gives deliver each whole message but chunks.
func (in *inbox) receive(r io.Reader, deliver func(header, []byte) error) error {
	if in.chunkLeft > 0 {
		if awaited, err := in.fill(r.Read); awaited {
			return err
		}
	}
	if in.buffer == nil {
		in.buffer = make([]byte, 0, minBuffer)
	}
	n, err := r.Read(in.buffer[len(in.buffer):cap(in.buffer)])
	if err != nil {
		return err
	}
	rest, need, err := in.decode(in.buffer[:len(in.buffer)+n], deliver)
	if need > cap(in.buffer) {
		in.buffer = make([]byte, 0, min(2*need, headerSize+maxBody[kindFrame]))
	}
	in.buffer = append(in.buffer[:0], rest...)
	return err
}

// decode returns the start of an incomplete message, and the room that it needs.
func (in *inbox) decode(b []byte, deliver func(header, []byte) error) (rest []byte, need int, err error) {
	for {
		if n := min(in.chunkLeft, len(b)); n > 0 {
			if awaited, _ := in.fill(func(into []byte) (int, error) { return copy(into, b), nil }); !awaited {
				in.chunkLeft -= n
			}
			b = b[n:]
		}
		if len(b) < headerSize {
			return b, headerSize, nil
		}
		h, err := parseHeader(b)
		end := headerSize + h.length
		switch {
		case err != nil || h.kind < kindFrame:
			return nil, 0, h.unexpected()
		case h.kind == kindChunk:
			err, b = in.startChunk(h), b[headerSize:]
		case len(b) < end:
			return b, end, nil
		default:
			err, b = deliver(h, b[headerSize:end:end]), b[end:]
		}
		if err != nil {
			return nil, 0, err
		}
	}
}

func (in *inbox) startChunk(h header) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if p := in.pulls[h.arg]; p != nil && h.length > len(p.rest) {
		return h.unexpected()
	}
	in.transferID, in.chunkLeft = h.arg, h.length
	return nil
}

// fill has read write more of the chunk under way, if anybody awaits it.
func (in *inbox) fill(read func([]byte) (int, error)) (awaited bool, err error) {
	in.mu.Lock()
	p := in.pulls[in.transferID]
	if p == nil || len(p.rest) < in.chunkLeft {
		in.mu.Unlock()
		return false, nil
	}
	n, err := read(p.rest[:in.chunkLeft])
	p.rest, in.chunkLeft = p.rest[n:], in.chunkLeft-n
	complete := len(p.rest) == 0
	if complete {
		delete(in.pulls, p.transferID)
	}
	in.mu.Unlock()
	if complete {
		p.done()
	}
	return true, err
}
