package collectives

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/post"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
)

// Printf prints to the job's output, in whole lines that start with this
// rank's number in the job, as in "[rank 3] ". It is not collective.
//
// Rank 0 of the job writes the lines to its standard output, so that no
// launcher can mix them up, and Printf returns when it has. If rank 0 does not
// answer, this rank writes to its own from then on.
func (g *Group) Printf(format string, args ...any) {
	var text []byte
	for line := range strings.SplitSeq(strings.TrimSuffix(fmt.Sprintf(format, args...), "\n"), "\n") {
		text = fmt.Appendf(text, "[rank %d] %s\n", g.job.Net.Rank(), line)
	}
	g.job.printer.print(text)
}

// printTimeout is how long rank 0 has to answer.
const printTimeout = 5 * time.Second

// A printer gets text to rank 0 through a box of its own.
type printer struct {
	box     *post.Box
	output  io.Writer
	stopped chan struct{}

	mu    sync.Mutex
	local bool // this rank writes for itself
}

func newPrinter(j *team.Job, output io.Writer) *printer {
	p := &printer{box: j.Office.Open(team.PrintID, j.Ranks()), output: output, stopped: make(chan struct{})}
	if p.local = j.Net.Rank() == 0; p.local {
		go p.serve()
	} else {
		close(p.stopped)
	}
	return p
}

func (p *printer) print(text []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.local {
		ctx, cancel := context.WithTimeout(context.Background(), printTimeout)
		defer cancel()
		sent := p.box.Send(ctx, 0, post.Label{Size: len(text)}, text)
		written := p.box.Receive(ctx, 0, post.Label{}, nil)
		p.local = errors.Join(sent.Wait(), written.Wait()) != nil
	}
	if p.local {
		_, _ = p.output.Write(text) // as with package log, there is nobody to tell
	}
}

func (p *printer) serve() {
	defer close(p.stopped)
	for {
		m := p.box.Receive(context.Background(), post.Anyone, post.Label{Size: post.AnySize}, nil)
		if <-m.Done(); m.Wait() != nil { // Wait alone would poll, and keep a core awake
			return
		}
		p.print(m.Data)
		p.box.Send(context.Background(), m.Peer, post.Label{}, nil)
	}
}

func (p *printer) close() {
	p.box.Break(ErrClosed)
	<-p.stopped
}
