package team

import (
	"runtime/metrics"
	"syscall"
	"time"
)

// A load tells whether the process has computed since some time.
type load struct {
	used     time.Duration // processor time, at the start
	seenIdle bool          // a look has found no other goroutine that wants a core
}

func (l *load) look() {
	if !l.seenIdle {
		s := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
		metrics.Read(s)
		l.seenIdle = s[0].Value.Uint64()+s[1].Value.Uint64() <= 1
	}
}

// busy also holds for a process that always wants a core, but has to share it with many.
func (l *load) busy(during time.Duration) bool {
	used := processorTime() - l.used
	return used > during/3 || !l.seenIdle && used > during/40
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // its arguments are right
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
