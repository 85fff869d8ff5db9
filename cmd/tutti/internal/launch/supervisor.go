package launch

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/tutti-hpc/tutti/internal/runreport"
)

const (
	// failureGrace is how long ranks have to notice a failure and say so.
	failureGrace = 2 * time.Second

	// killGrace is how long SIGKILL follows a SIGTERM of our own.
	killGrace = 2 * time.Second

	// echoWindow tells a second interrupt from the first one arriving by two ways.
	echoWindow = time.Second
)

// A supervisor is the process that is parent to a job, and to its orphans.
type supervisor struct {
	job        Job
	signals    chan os.Signal // SIGKILL stands for the death of the front
	childEnded chan os.Signal
	input      *input
	output     *output

	interrupt     syscall.Signal // 0 until one comes
	interruptedAt time.Time
}

func becomeSupervisor(j Job) (*supervisor, error) {
	s := &supervisor{job: j, signals: make(chan os.Signal, 16), childEnded: make(chan os.Signal, 1), output: newOutput(os.Stdout, os.Stderr)}
	s.input = newInput(os.Stdin, int64(min(j.Restarts, 1))*maxKeptInput)
	runtime.LockOSThread() // a child's parent-death signal is tied to the thread that started it
	adoptOrphans()
	notify(s.signals)
	signal.Notify(s.childEnded, syscall.SIGCHLD)

	const lifelineFD = 3
	syscall.CloseOnExec(lifelineFD)
	go func() {
		lifeline := os.NewFile(lifelineFD, "lifeline")
		for b := make([]byte, 1); ; s.signals <- syscall.Signal(b[0]) {
			if _, err := lifeline.Read(b); err != nil {
				s.signals <- syscall.SIGKILL
				return
			}
		}
	}()
	return s, os.Unsetenv(supervisorMark)
}

// ranks are those of one attempt, started in one of the two ways.
type ranks interface {
	start() error
	hear(report)
	signal(syscall.Signal)
	failure() *exit // once all have ended; nil if they succeeded
}

// An attempt is one run of a job.
type attempt struct {
	*supervisor
	env     []string
	running map[int]process // the supervisor's own children, by process id
	exits   []exit          // in the order in which they became known
	pipes   pipes
	reports reports
	members membership

	absent  *exit // of the rank for whose absence the supervisor ended the job
	ending  bool  // the supervisor has told the processes to end
	overdue bool  // the ranks outlasted an interrupt's grace

	// When to send SIGTERM, to end the grace, to send SIGKILL, and to kill the ranks' daemons.
	term, expire, kill, sweep <-chan time.Time

	// When to look for an absent rank: after a pause, since reports and exits overtake each other.
	check <-chan time.Time
}

func (s *supervisor) newAttempt(env []string) *attempt {
	a := &attempt{supervisor: s, env: env, running: map[int]process{}, members: newMembership(s.job.Ranks)}
	a.pipes.stop, a.reports.arrived = make(chan struct{}), make(chan struct{}, 1)
	return a
}

// run returns when no process of the attempt is left, with the exit that failed it, if any.
func (a *attempt) run(r ranks) (*exit, error) {
	err := r.start()
	if err != nil {
		a.broadcast(syscall.SIGKILL)
	}
	a.supervise(r)
	killChildren(nil)
	err = cmp.Or(err, a.closePipes())
	a.hearReports(r)
	return cmp.Or(a.absent, r.failure()), err
}

func (a *attempt) hearReports(r ranks) {
	for _, next := range a.reports.take() {
		a.members.hear(next)
		r.hear(next)
	}
}

// spawn starts cmd as a process group of its own. It gets lastResort if the
// supervisor and the front are killed together.
func (a *attempt) spawn(p process, cmd *exec.Cmd, lastResort syscall.Signal) error {
	stdout, stderr, err := a.openRelays(p.rank)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout, stderr, groupAttributes(lastResort)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", p.name, err)
	}
	a.running[cmd.Process.Pid] = p
	return cmd.Process.Release() // reap waits for it
}

func (a *attempt) supervise(r ranks) {
	for len(a.running) > 0 {
		select {
		case <-a.childEnded:
			a.reap()
			a.check = time.After(failureGrace)
		case <-a.reports.arrived:
			a.hearReports(r)
			a.check = time.After(failureGrace)
		case <-a.check:
			a.endIfStranded()
		case s := <-a.signals:
			a.forward(r, s.(syscall.Signal))
		case <-a.term:
			a.terminate()
		case <-a.expire:
			a.ending, a.overdue = true, true
			r.signal(syscall.SIGKILL)
		case <-a.kill:
			a.broadcast(syscall.SIGKILL)
		case <-a.sweep:
			a.killDaemons()
		}
	}
}

func (a *attempt) reap() {
	for {
		var how syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &how, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		p, ok := a.running[pid]
		if !ok {
			continue
		}
		delete(a.running, pid)
		if !adoptsOrphans {
			_ = syscall.Kill(-pid, syscall.SIGKILL)
		}
		e := exitOf(p, how, a.ending)
		a.exits = append(a.exits, e)
		if e.status != 0 && a.interrupt == 0 && a.term == nil {
			a.term = time.After(failureGrace)
		}
	}
}

// endIfStranded ends a job whose ranks wait for one that has exited, unless it is ending anyway.
func (a *attempt) endIfStranded() {
	if a.ending || a.interrupt != 0 || firstFailure(a.exits, nil) != nil {
		return
	}
	if a.absent = a.members.neverJoined(a.exits); a.absent != nil {
		a.terminate()
	}
}

func isInterrupt(s syscall.Signal) bool {
	return slices.Contains([]syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}, s)
}

func (a *attempt) forward(r ranks, s syscall.Signal) {
	switch {
	case s == syscall.SIGKILL:
		a.interrupt = s
		a.terminate()
	case !isInterrupt(s):
		r.signal(s)
	case a.interrupt == 0:
		a.interrupt, a.interruptedAt = s, time.Now()
		a.term, a.expire = nil, time.After(a.job.Grace)
		r.signal(s)
	case time.Since(a.interruptedAt) > echoWindow && !a.overdue:
		a.expire = time.After(0)
	}
}

func (a *attempt) terminate() {
	a.broadcast(syscall.SIGTERM)
	a.ending, a.kill = true, time.After(killGrace)
}

// broadcast signals the supervisor's own children: the ranks, or the launcher.
func (a *attempt) broadcast(s syscall.Signal) {
	for pid := range a.running {
		signalGroup(pid, s)
	}
}

// signalGroup signals the process group that pid began. It does nothing for 0 or less.
func signalGroup(pid int, s syscall.Signal) {
	if pid > 1 && syscall.Kill(-pid, s) != nil {
		_ = syscall.Kill(pid, s) // it has left its group
	}
}

// killDaemons kills what the ranks have left running. A launcher would wait for any
// that holds one of its descriptors. The launcher's own daemons are spared.
func (a *attempt) killDaemons() {
	for _, pid := range children() {
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		if _, launcher := a.running[pid]; !launcher && bytes.Contains(env, []byte(runreport.ShellVariable+"=")) {
			signalGroup(pid, syscall.SIGKILL)
		}
	}
	a.sweep = time.After(killGrace) // their children are next
}

// killChildren kills all children but the spared. Their children then pass to
// this process, and are next.
func killChildren(spared []int) {
	const limit = 5 * time.Second // a process in a dead file system never ends
	for began := time.Now(); time.Since(began) < limit; time.Sleep(time.Millisecond) {
		doomed := slices.DeleteFunc(children(), func(pid int) bool { return slices.Contains(spared, pid) })
		if len(doomed) == 0 {
			return
		}
		for _, pid := range doomed {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
		}
	}
}
