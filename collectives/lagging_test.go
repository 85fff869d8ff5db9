package collectives_test

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/setup"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
)

// lagging delays frames by lags[from][to].
func lagging(lags map[Rank]map[Rank]time.Duration) collectives.Option {
	return func(s *setup.Settings) {
		s.Net = &laggingNet{Transport: s.Net, lag: lags[s.Net.Rank()], sent: map[Rank]chan struct{}{}}
	}
}

// A laggingNet delays frames to some ranks, and keeps their order.
type laggingNet struct {
	transport.Transport
	lag  map[Rank]time.Duration
	mu   sync.Mutex
	sent map[Rank]chan struct{} // closed once the last frame has gone
}

func (n *laggingNet) Send(to Rank, head, body []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	frame, before, sent := slices.Concat(head, body), n.sent[to], make(chan struct{})
	n.sent[to] = sent
	time.AfterFunc(n.lag[to], func() {
		if before != nil {
			<-before
		}
		n.Transport.Send(to, frame, nil)
		close(sent)
	})
}

// Close does not overtake the last frames.
func (n *laggingNet) Close(hurry bool) error {
	n.mu.Lock()
	last := maps.Clone(n.sent)
	n.mu.Unlock()
	for _, sent := range last {
		<-sent
	}
	return n.Transport.Close(hurry)
}
