package launch

import (
	"fmt"
	"slices"
	"syscall"
)

const noRank = -1

// A process is a rank, or the launcher.
type process struct {
	name string
	rank int
}

func rankProcess(rank int) process { return process{fmt.Sprint("rank ", rank), rank} }

// An exit is how a process ended.
type exit struct {
	process
	status int
	signal syscall.Signal // if one ended it
	forced bool           // the job was being ended already
	fault  string         // why a status of 0 counts as 1
}

func exitOf(p process, how syscall.WaitStatus, forced bool) exit {
	if how.Signaled() {
		return killed(p, how.Signal(), forced)
	}
	return exit{process: p, status: how.ExitStatus(), forced: forced}
}

func killed(p process, s syscall.Signal, forced bool) exit {
	return exit{process: p, status: 128 + int(s), signal: s, forced: forced}
}

// signalOf reads a status as a shell gives it, for the signals that all systems number alike.
func signalOf(status int) syscall.Signal {
	if s := syscall.Signal(status - 128); s > 0 && s <= syscall.SIGTERM {
		return s
	}
	return 0
}

func (e exit) String() string {
	if e.fault != "" {
		return fmt.Sprintf("%s exited with status 0 %s", e.name, e.fault)
	}
	if e.signal != 0 {
		return fmt.Sprintf("%s was ended by signal %d (%[2]v)", e.name, e.signal)
	}
	return fmt.Sprintf("%s exited with status %d", e.name, e.status)
}

// firstFailure picks the exit that explains the others, or nil if all succeeded. A
// rank may be slower to exit than those that fail for losing it. So the first to
// exit yields to the rank that it reported lost, or, if its status is 1, to one
// that was killed from outside.
func firstFailure(exits []exit, lostBy map[int]int) *exit {
	find := func(wanted func(exit) bool) *exit {
		if i := slices.IndexFunc(exits, func(e exit) bool { return e.status != 0 && wanted(e) }); i >= 0 {
			return &exits[i]
		}
		return nil
	}
	first := find(func(e exit) bool { return !e.forced })
	if first == nil {
		return find(func(exit) bool { return true })
	}
	if lost, ok := lostBy[first.rank]; ok {
		if cause := find(func(e exit) bool { return e.rank == lost && (!e.forced || e.signal == 0) }); cause != nil {
			return cause
		}
	}
	if victim := find(func(e exit) bool { return e.signal == syscall.SIGKILL && !e.forced }); victim != nil && first.status == 1 {
		return victim
	}
	return first
}
