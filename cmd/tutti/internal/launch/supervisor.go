package launch

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// failureGrace is how long ranks have to notice a failure and say so.
	failureGrace = 2 * time.Second

	// killGrace is how long SIGKILL follows a SIGTERM of our own.
	killGrace = 2 * time.Second

	// interruptGrace is how long SIGKILL follows the user's signal.
	interruptGrace = 30 * time.Second

	// echoWindow tells a second interrupt from the first one arriving by two ways.
	echoWindow = time.Second
)

// A supervisor is the process that is parent to a job, and to its orphans.
type supervisor struct {
	signals    chan os.Signal // SIGKILL stands for the death of the front
	childEnded chan os.Signal
	output     *output

	interrupt     syscall.Signal // 0 until one comes
	interruptedAt time.Time
}

func becomeSupervisor() (*supervisor, error) {
	s := &supervisor{signals: make(chan os.Signal, 16), childEnded: make(chan os.Signal, 1), output: newOutput(os.Stdout, os.Stderr)}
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

// An attempt is one run of a job.
type attempt struct {
	*supervisor
	env     []string
	running map[int]string // names by process id
	pipes   []*os.File     // the writing ends of the relays
	relays  sync.WaitGroup

	failure    *exit
	ending     bool             // the supervisor has told the processes to end
	term, kill <-chan time.Time // when it will
}

func (s *supervisor) newAttempt(env []string) *attempt {
	return &attempt{supervisor: s, env: env, running: map[int]string{}}
}

// run returns when no process of the attempt is left, with the exit that failed it, if any.
func (a *attempt) run(start func(*attempt) error) (*exit, error) {
	err := start(a)
	if err != nil {
		a.broadcast(syscall.SIGKILL)
	}
	a.supervise()
	killChildren(nil)
	a.awaitOutput()
	if lost := a.output.failure.Load(); lost != nil && err == nil {
		err = fmt.Errorf("the job's output was lost: %w", *lost)
	}
	return a.failure, err
}

// spawn starts cmd as a process group of its own. It gets lastResort if the
// supervisor and the front are killed together.
func (a *attempt) spawn(name string, cmd *exec.Cmd, lastResort syscall.Signal) error {
	stdout, stderr, err := a.openRelays()
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout, stderr, groupAttributes(lastResort)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", name, err)
	}
	a.running[cmd.Process.Pid] = name
	return cmd.Process.Release() // reap waits for it
}

// openRelays returns pipes whose lines go to the job's output until the attempt ends.
func (a *attempt) openRelays() (stdout, stderr *os.File, err error) {
	for _, s := range []*stream{a.output.stdout, a.output.stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, nil, err
		}
		a.pipes = append(a.pipes, w)
		a.relays.Go(func() {
			defer drop(r)
			s.relay(r)
		})
	}
	return a.pipes[len(a.pipes)-2], a.pipes[len(a.pipes)-1], nil
}

// awaitOutput waits for the reader of the job's output, who may be a pager.
func (a *attempt) awaitOutput() {
	for _, w := range a.pipes {
		drop(w)
	}
	written := make(chan struct{})
	go func() {
		a.relays.Wait()
		close(written)
	}()
	var giveUp <-chan time.Time
	for {
		if a.interrupt != 0 && giveUp == nil {
			giveUp = time.After(killGrace)
		}
		select {
		case s := <-a.signals:
			a.forward(s.(syscall.Signal))
		case <-written:
			return
		case <-giveUp:
			return
		}
	}
}

func (a *attempt) supervise() {
	for len(a.running) > 0 {
		select {
		case <-a.childEnded:
			a.reap()
		case s := <-a.signals:
			a.forward(s.(syscall.Signal))
		case <-a.term:
			a.terminate()
		case <-a.kill:
			a.ending = true
			a.broadcast(syscall.SIGKILL)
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
		if name, ok := a.running[pid]; ok {
			delete(a.running, pid)
			if !adoptsOrphans {
				_ = syscall.Kill(-pid, syscall.SIGKILL)
			}
			a.judge(exit{name, how})
		}
	}
}

// judge keeps the exit that best explains a failure. That is the first, except
// that ranks exit with 1 when they lose a peer, and may be quicker than it.
func (a *attempt) judge(e exit) {
	switch {
	case e.status() == 0:
	case a.failure == nil:
		a.failure = &e
		if a.interrupt == 0 {
			a.term = time.After(failureGrace)
		}
	case a.failure.status() == 1 && e.status() != 1 && !a.ending:
		a.failure = &e
	}
}

func (a *attempt) forward(s syscall.Signal) {
	switch {
	case slices.Contains([]syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT}, s):
		a.broadcast(s)
	case s == syscall.SIGKILL:
		a.interrupt = s
		a.terminate()
	case a.interrupt == 0:
		a.interrupt, a.interruptedAt = s, time.Now()
		a.broadcast(s)
		if !a.ending {
			a.term, a.kill = nil, time.After(interruptGrace)
		}
	case time.Since(a.interruptedAt) > echoWindow:
		a.kill = time.After(0)
	}
}

func (a *attempt) terminate() {
	a.broadcast(syscall.SIGTERM)
	a.ending, a.kill = true, time.After(killGrace)
}

func (a *attempt) broadcast(s syscall.Signal) {
	for pid := range a.running {
		if syscall.Kill(-pid, s) != nil {
			_ = syscall.Kill(pid, s) // it has left its group
		}
	}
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
