package team

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// printTimeout is how long rank 0 has to answer.
const printTimeout = 5 * time.Second

// A printer gets text to rank 0 through a context of its own.
type printer struct {
	context *match.Context
	channel *match.Channel
	output  io.Writer
	stopped chan struct{}

	mu    sync.Mutex
	local bool // this rank writes for itself
}

// Print returns once rank 0 has written text, or else writes it here.
func (j *Job) Print(text []byte) { j.printer.print(text) }

func newPrinter(c *match.Context, me Rank, output io.Writer) *printer {
	p := &printer{context: c, channel: c.Channel(match.UserTag), output: output, stopped: make(chan struct{})}
	if p.local = me == 0; p.local {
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
		var sent, written match.Request
		p.channel.Send(ctx, &sent, &match.Message{Type: call.Byte, Data: text})
		p.channel.Receive(ctx, &written, &match.Message{Type: call.Byte})
		sent.Wait(progress.Forever)
		written.Wait(progress.Forever)
		p.local = sent.Err() != nil || written.Err() != nil
	}
	if p.local {
		_, _ = p.output.Write(text) // as with package log, there is nobody to tell
	}
}

func (p *printer) serve() {
	defer close(p.stopped)
	for {
		var r match.Request
		p.channel.Receive(context.Background(), &r, &match.Message{Peer: match.AnySource, Type: call.Byte, Appends: true})
		<-r.Done() // Wait would poll, and keep a core awake
		r.Wait(progress.Forever)
		if r.Err() != nil {
			return
		}
		p.print(r.Data)
		p.channel.Send(context.Background(), new(match.Request), &match.Message{Peer: r.Peer, Type: call.Byte})
	}
}

func (p *printer) close() {
	p.context.Break(ErrClosed)
	<-p.stopped
}
