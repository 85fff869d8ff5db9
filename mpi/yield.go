//go:build cgo && !nompi

package mpi

import (
	"runtime"
	"sync/atomic"
	"time"
)

// A yielder has a loop of calls pass through Go's scheduler now and then. After
// 10 ms without that, the runtime's monitor thread takes the processor from the
// call in progress and goes back to waking every 20 µs, which costs a rank that
// is bound to one core a tenth of its time.
type yielder struct {
	calls atomic.Uint32
	last  atomic.Int64
}

var loaded = time.Now()

func (y *yielder) yield() {
	if y.calls.Add(1)%32 == 0 {
		y.yieldIfDue()
	}
}

func (y *yielder) yieldIfDue() {
	if now := time.Since(loaded); now-time.Duration(y.last.Load()) > 7*time.Millisecond {
		runtime.Gosched()
		y.last.Store(int64(time.Since(loaded)))
	}
}
