package match

import "context"

// A watcher cancels the nonblocking requests of one context when that ends.
// Sharing it, and keeping it while it is idle, spares each request the
// allocations of context.AfterFunc.
type watcher struct {
	done     <-chan struct{}
	stop     func() bool
	requests list[Request]
}

type watchers struct {
	byDone  map[<-chan struct{}]*watcher
	recent  *watcher
	sweepAt int // how many there may be before the idle ones go
}

func (e *Endpoint) watch(r *Request) {
	done, ws := r.ctx.Done(), &e.watchers
	if done == nil {
		return
	}
	if ws.recent == nil || ws.recent.done != done {
		if ws.recent = ws.byDone[done]; ws.recent == nil {
			ws.recent = e.newWatcher(r.ctx)
		}
	}
	ws.recent.requests.push(&r.watched, r)
}

func (e *Endpoint) newWatcher(ctx context.Context) *watcher {
	if len(e.watchers.byDone) >= e.watchers.sweepAt {
		e.watchers.sweep()
	}
	w := &watcher{done: ctx.Done()}
	w.stop = context.AfterFunc(ctx, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		for r := w.requests.first(); r != nil; r = w.requests.first() {
			r.watched.remove()
			r.cancel(r.ctx.Err())
		}
		e.watchers.drop(w)
	})
	e.watchers.byDone[w.done] = w
	return w
}

// sweep runs whenever their number has doubled, so each costs a constant.
func (ws *watchers) sweep() {
	for _, w := range ws.byDone {
		if w.requests.first() == nil {
			ws.drop(w)
		}
	}
	ws.sweepAt = max(16, 2*len(ws.byDone))
}

func (ws *watchers) drop(w *watcher) {
	w.stop()
	if ws.byDone[w.done] == w {
		delete(ws.byDone, w.done)
	}
	ws.recent = nil
}
