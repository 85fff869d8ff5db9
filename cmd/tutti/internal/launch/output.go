package launch

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
)

// maxLine is the longest line that is sure to stay whole.
const maxLine = 1 << 20

// An output merges what the ranks print. One lock guards both streams, which
// often lead to the same place.
type output struct {
	mu             sync.Mutex
	stdout, stderr *stream
	failure        atomic.Pointer[error]
}

type stream struct {
	*output
	to      io.Writer
	midLine bool // a rank has ended without ending its line
}

func newOutput(stdout, stderr io.Writer) *output {
	o := &output{}
	o.stdout, o.stderr = &stream{output: o, to: stdout}, &stream{output: o, to: stderr}
	return o
}

// say prints a line of the supervisor's own.
func (o *output) say(format string, args ...any) {
	o.stderr.write(fmt.Appendf(nil, "tutti run: "+format+"\n", args...), false)
}

// relay copies r to the stream in whole lines.
func (s *stream) relay(r io.Reader) {
	var held []byte
	for {
		held = slices.Grow(held, 16<<10)
		n, err := r.Read(held[len(held):cap(held)])
		held = held[:len(held)+n]
		if err != nil {
			s.write(held, true)
			return
		}
		ready := len(held)
		if end := lineEnd(held, n); end > 0 || len(held) <= maxLine {
			ready = end
		}
		s.write(held[:ready], false)
		held = slices.Delete(held, 0, ready)
	}
}

// lineEnd returns the length of b's whole lines, of which only the fresh bytes
// at its end can have made one. A carriage return that is known not to begin
// "\r\n" ends a line too, so that progress bars show.
func lineEnd(b []byte, fresh int) int {
	from := max(len(b)-fresh-1, 0)
	if i := bytes.LastIndexByte(b[from:], '\n'); i >= 0 {
		return from + i + 1
	}
	if i := bytes.LastIndexByte(b[from:max(len(b)-1, from)], '\r'); i >= 0 {
		return from + i + 1
	}
	return 0
}

func (s *stream) write(text []byte, last bool) {
	if len(text) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.midLine {
		text = append([]byte{'\n'}, text...)
	}
	s.midLine = last
	if _, err := s.to.Write(text); err != nil {
		s.failure.Store(&err)
	}
}
