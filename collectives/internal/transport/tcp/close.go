package tcp

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tutti-hpc/tutti/internal/runreport"
	"github.com/tutti-hpc/tutti/world"
)

// hurriedWait is how long a rank in a hurry waits for its last words to arrive.
const hurriedWait = time.Second

// Close says goodbye and waits, for at most the peer timeout, until what was
// sent has arrived. First, rank 0 stays on to serve the others until they have
// all closed, unless hurry is set or a rank is lost.
func (t *Transport) Close(hurry bool) error {
	t.closing.Do(func() { t.closeErr = t.leave(hurry) })
	return t.closeErr
}

func (t *Transport) leave(hurry bool) error {
	runreport.Tell(runreport.Closing)
	t.Start(deaf{})
	defer t.release()
	master, workers := t.peers[:1], t.peers[1:]
	if t.Rank() == 0 && !hurry {
		t.linger(workers)
	}
	err := t.hangUp(workers, hurry)
	// Rank 0 comes last, since it will tell everyone that nothing more is coming.
	return errors.Join(err, t.hangUp(master, hurry))
}

// release frees everything, whatever is still under way.
func (t *Transport) release() {
	close(t.closed)
	for _, p := range t.peers {
		p.end()
	}
	if t.listener != nil {
		t.listener.close()
	}
	t.running.Wait()
}

func (t *Transport) linger(peers []*peer) {
	for _, p := range peers {
		select {
		case <-p.ended:
		case <-t.anyLost:
		}
	}
}

// hangUp says goodbye to peers, ends their streams, and waits until these have
// arrived. To close a socket any sooner could reset it, which throws away what
// is still unsent.
func (t *Transport) hangUp(peers []*peer, hurry bool) error {
	for _, p := range peers {
		p.out.mu.Lock()
		p.out.leaving = true
		p.out.refusing = p.out.refusing || !p.wanted()
		signal(p.out.wake)
		p.out.mu.Unlock()
	}
	began := time.Now()
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for _, p := range peers {
		for !p.hasEverything() {
			switch waited := time.Since(began); {
			case waited > hurriedWait && (hurry || isClosed(t.anyLost)):
				return nil
			case waited > t.settings.peerTimeout:
				return fmt.Errorf("tcp: rank %d did not take the last messages of rank %d within %v (TUTTI_PEER_TIMEOUT)",
					p.rank, t.Rank(), t.settings.peerTimeout)
			}
			select {
			case <-p.ended:
			case <-ticker.C:
			}
		}
	}
	return nil
}

// hasEverything reports whether the peer has hung up too, or, as it may be
// stopped, whether its host holds the whole stream for it.
func (p *peer) hasEverything() bool {
	p.out.mu.Lock()
	defer p.out.mu.Unlock()
	return !p.wanted() || isClosed(p.ended) || errors.Is(p.out.failure, errHungUp) && p.out.socket.acknowledged()
}

// Abort prints cause, tells it to the other ranks, and exits with status 1.
func (t *Transport) Abort(cause error) {
	// First, or a launcher might end this rank for the failure of those it told.
	fmt.Fprintf(os.Stderr, "tutti: rank %d: %v\n", t.Rank(), cause)
	t.Start(deaf{})
	for _, p := range t.peers {
		p.out.refuse()
		p.out.mu.Lock()
		p.out.saidBye = true // this is no leaving in good order
		p.out.mu.Unlock()
	}
	notice := message(kindLost, t.Rank(), fmt.Sprint("it aborted: ", cause))
	t.eachConnected(func(o *outbox) { o.post(notice) })
	_ = t.hangUp(t.peers, true) // in a hurry it does not fail
	os.Exit(1)
}

// deaf is the handler of a transport that ends before it was started.
type deaf struct{}

func (deaf) Frame(world.Rank, []byte) {}
func (deaf) Gone(world.Rank, error)   {}
