package match

import (
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// PollHost implements progress.Source.
func (e *Endpoint) PollHost() bool {
	host := e.host.Load()
	return host != nil && (host.Ready() || e.copying.Load()) && e.workOnHost()
}

func (e *Endpoint) workOnHost() (worked bool) {
	e.mu.Lock()
	if host := e.host.Load(); host != nil {
		e.polling = true
		worked = host.Poll(e.fromHost)
		worked = e.copying.Load() && e.copySome(host) || worked
		e.polling = false
	}
	e.unlockAndDispatch()
	return worked
}

// PollNetwork implements progress.Source.
func (e *Endpoint) PollNetwork() bool { return e.net.Poll() }

// Streaming implements progress.Source.
func (e *Endpoint) Streaming() bool { return e.moving.Load() > 0 }

// NetworkPatience implements progress.Source. MPI moves a transfer at full speed
// only while it is polled, and does not say how far it has got.
func (e *Endpoint) NetworkPatience() time.Duration {
	if e.transfers.Load() > 0 {
		return max(e.net.Patience(), Grace)
	}
	return e.net.Patience()
}

// Arm implements progress.Source.
func (e *Endpoint) Arm() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if host := e.host.Load(); host != nil {
		host.Arm(e.copying.Load())
	}
}

// Nap implements progress.Source. It grows with the time without work, so that
// oversleeping adds little to a wait, and a long wait costs little.
func (e *Endpoint) Nap(idle time.Duration) time.Duration {
	switch {
	case !e.net.NeedsPolling():
		return progress.Forever
	case e.transfers.Load() > 0:
		return time.Millisecond
	}
	return min(max(idle/48, time.Millisecond), 20*time.Millisecond)
}

// mode returns how to wait for a peer, or with none for any.
func (e *Endpoint) mode(p *pair) progress.Mode {
	switch {
	case p != nil:
		return p.mode()
	case e.oneHost:
		return progress.Host
	}
	return progress.Network
}

func (r *route) mode() progress.Mode {
	if r.hostRank != otherHost {
		return progress.Host
	}
	return progress.Network
}
