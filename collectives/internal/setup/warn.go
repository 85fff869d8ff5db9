package setup

import (
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/world"
)

// warnWhileJoining logs every WarnAfter until stop is called.
func (s *Settings) warnWhileJoining(launch world.Launch) (stop func()) {
	if s.WarnAfter <= 0 {
		return func() {}
	}
	var warning sync.WaitGroup
	joined := make(chan struct{})
	warning.Go(func() {
		for waited := s.WarnAfter; ; waited += s.WarnAfter {
			select {
			case <-joined:
				return
			case <-time.After(s.WarnAfter):
				s.Log().Warn("tutti: Open is still waiting for other ranks, which may be late or have exited",
					"rank", launch.Rank.Value, "transport", s.Transport, "waited", waited)
			}
		}
	})
	return func() {
		close(joined)
		warning.Wait()
	}
}
