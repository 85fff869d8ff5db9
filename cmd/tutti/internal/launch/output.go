package launch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxLine is the longest line that is sure to stay whole.
	maxLine = 1 << 20

	// promptDelay is the silence after which an unfinished line is taken for a prompt.
	promptDelay = 200 * time.Millisecond

	// promptHold is how long other ranks' lines wait for the end of a prompt.
	promptHold = 2 * time.Second
)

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
	midLine *relay // whose line is unfinished

	prompting bool // that line may yet be finished
	waiting   []piece
	waitBytes int
	timer     *time.Timer // ends the waiting
}

// A piece is whole lines, or a part of one.
type piece struct {
	from   *relay
	text   []byte
	prompt bool
}

func newOutput(stdout, stderr io.Writer) *output {
	o := &output{}
	o.stdout, o.stderr = &stream{output: o, to: stdout}, &stream{output: o, to: stderr}
	return o
}

// say prints a line of the supervisor's own.
func (o *output) say(format string, args ...any) {
	o.stderr.write(piece{text: fmt.Appendf(nil, "tutti run: "+format+"\n", args...)})
}

// sayWithin is say for when the job must end even if nobody reads its output.
func (o *output) sayWithin(limit time.Duration, format string, args ...any) {
	said := make(chan struct{})
	go func() {
		defer close(said)
		o.say(format, args...)
	}()
	select {
	case <-said:
	case <-time.After(limit):
	}
}

// flush ends all waiting for prompts.
func (o *output) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stdout.release()
	o.stderr.release()
}

// A relay copies one process's lines to a stream.
type relay struct {
	to      *stream
	prompts bool
	filter  func(lines []byte) []byte // may be nil
}

func (r *relay) copy(from io.Reader) {
	pipe, _ := from.(*os.File)
	var held []byte
	for {
		if r.prompts && pipe != nil {
			var deadline time.Time
			if len(held) > 0 {
				deadline = time.Now().Add(promptDelay)
			}
			_ = pipe.SetReadDeadline(deadline) // at worst a prompt stays hidden
		}
		held = slices.Grow(held, 16<<10)
		n, err := from.Read(held[len(held):cap(held)])
		held = held[:len(held)+n]
		paused := errors.Is(err, os.ErrDeadlineExceeded)
		ready := len(held)
		if end := lineEnd(held, n); err == nil && (end > 0 || len(held) <= maxLine) {
			ready = end
		}
		text := held[:ready]
		if r.filter != nil {
			text = r.filter(text)
		}
		r.to.write(piece{r, text, paused})
		if held = slices.Delete(held, 0, ready); err != nil && !paused {
			return
		}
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

// write keeps p back while another rank may be about to finish a line. It never
// makes the caller wait for that rank, which may be waiting for the caller.
func (s *stream) write(p piece) {
	if len(p.text) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.prompting || s.midLine == p.from {
		if s.emit(p); !s.prompting {
			s.release()
		}
		return
	}
	p.text = slices.Clone(p.text)
	s.waiting, s.waitBytes = append(s.waiting, p), s.waitBytes+len(p.text)
	if s.waitBytes > maxLine {
		s.release()
	} else if s.timer == nil {
		s.timer = time.AfterFunc(promptHold, s.flush)
	}
}

func (s *stream) release() {
	if s.timer != nil {
		s.timer.Stop()
	}
	s.prompting = false
	for _, p := range s.waiting {
		s.emit(p)
	}
	s.waiting, s.waitBytes, s.timer = nil, 0, nil
}

func (s *stream) emit(p piece) {
	if s.midLine != nil && s.midLine != p.from {
		p.text = append([]byte{'\n'}, p.text...)
	}
	s.midLine = p.from
	if last := p.text[len(p.text)-1]; last == '\n' || last == '\r' {
		s.midLine = nil
	}
	s.prompting = p.prompt && s.midLine != nil
	if _, err := s.to.Write(p.text); err != nil {
		s.failure.Store(&err)
	}
}
