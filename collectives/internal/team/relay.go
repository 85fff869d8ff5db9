package team

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// relayTimeout is how long rank 0 has to answer.
const relayTimeout = 5 * time.Second

// errNotTaken says that rank 0 does not have the data, and never will.
var errNotTaken = errors.New("rank 0 does not answer")

// A relay gets data to a function on rank 0, through a context of its own. That is
// synchronous, so a sender that gives up knows whether rank 0 has taken the data.
type relay struct {
	context *match.Context
	channel *match.Channel
	answers *match.Channel               // which are eager
	handle  func(from Rank, data []byte) // nil on the other ranks
	mu      sync.Mutex                   // held to send or to handle
	stopped chan struct{}
}

func (j *Job) newRelay(id uint64, handle func(from Rank, data []byte)) *relay {
	c := j.Endpoint.Open(id, j.ranks, match.Options{Synchronous: true, Internal: true})
	r := &relay{context: c, channel: c.Channel(match.UserTag), answers: c.Channel(match.CollectiveTag), stopped: make(chan struct{})}
	if j.Net.Rank() == 0 {
		r.handle = handle
		go r.serve()
	} else {
		close(r.stopped)
	}
	return r
}

// send returns once rank 0 has handled data. After an error it must not be called again.
func (r *relay) send(data []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.handle != nil {
		r.handle(0, data)
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), relayTimeout)
	defer cancel()
	var sent, handled match.Request
	r.channel.Send(ctx, &sent, &match.Message{Type: call.Byte, Data: data})
	r.answers.Receive(ctx, &handled, &match.Message{Type: call.Byte})
	sent.Wait(progress.Forever)
	if handled.Wait(progress.Forever); sent.Err() != nil {
		return errNotTaken
	}
	return handled.Err()
}

func (r *relay) serve() {
	defer close(r.stopped)
	for {
		received := match.Request{Nonblocking: true}
		r.channel.Receive(context.Background(), &received, &match.Message{Peer: match.AnySource, Type: call.Byte, Appends: true})
		<-received.Done() // Wait would poll, and keep a core awake
		if received.Wait(progress.Forever); received.Err() != nil {
			return
		}
		r.mu.Lock()
		r.handle(received.Peer, received.Data)
		r.mu.Unlock()
		r.answers.Send(context.Background(), new(match.Request), &match.Message{Peer: received.Peer, Type: call.Byte})
	}
}

func (r *relay) close() {
	r.context.Break(ErrClosed)
	<-r.stopped
}
