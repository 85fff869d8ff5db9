package progress

import (
	"sync"
	"sync/atomic"
)

// A Signal wakes the goroutines that sleep on it. Its zero value is ready.
//
// A sleeper enlists and then checks its condition. A notifier makes the
// condition true, with an atomic or under a lock, and then notifies. So at least
// one of them sees the other.
type Signal struct {
	mu    sync.Mutex
	first atomic.Pointer[sleeper]
}

// Notify wakes the sleepers. It is one load if there are none.
func (s *Signal) Notify() {
	if s.first.Load() != nil {
		s.wakeAll()
	}
}

func (s *Signal) wakeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for each := s.first.Load(); each != nil; each = each.next {
		post(each.woken)
	}
}

func (s *Signal) enlist(added *sleeper) {
	s.mu.Lock()
	defer s.mu.Unlock()
	added.next = s.first.Load()
	s.first.Store(added)
}

func (s *Signal) dismiss(gone *sleeper) {
	s.mu.Lock()
	if before := s.first.Load(); before == gone {
		s.first.Store(gone.next)
	} else {
		for before.next != gone {
			before = before.next
		}
		before.next = gone.next
	}
	s.mu.Unlock()
	select {
	case <-gone.woken:
	default:
	}
	gone.timer.Stop()
}

// post wakes the goroutine that receives from c, which has room for one.
func post(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
