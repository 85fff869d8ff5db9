package team

import (
	"errors"
	"sync"
)

// A printer has rank 0 write the job's output.
type printer struct {
	*relay
	mu    sync.Mutex
	local bool // this rank writes for itself
}

// Print has text written once: by rank 0, or else here.
func (j *Job) Print(text []byte) {
	p := &j.printer
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.local {
		err := p.send(text)
		if p.local = err != nil; !errors.Is(err, errNotTaken) {
			return
		}
	}
	j.write(j.Net.Rank(), text)
}

func (j *Job) write(_ Rank, text []byte) {
	_, _ = j.Output.Write(text) // as with package log, there is nobody to tell
}
