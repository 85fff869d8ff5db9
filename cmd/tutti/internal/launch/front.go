package launch

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

// supervisorMark is set in the supervisor's environment. Its descriptor 3 is then a
// pipe that carries a byte for each signal, and ends when the front does.
const supervisorMark = "TUTTI_RUN_SUPERVISOR"

// notify relays the signals that end a job, and more.
func notify(c chan<- os.Signal, more ...os.Signal) {
	signal.Notify(c, append(more, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)...)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(c, syscall.SIGHUP)
	}
}

func runFront() (int, error) {
	signals := make(chan os.Signal, 16)
	notify(signals, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT)
	adoptOrphans()
	inherited := children() // from a shell that exec'd this program

	supervisor, lifeline, err := startSupervisor()
	if err != nil {
		return 1, fmt.Errorf("starting the job's supervisor: %w", err)
	}
	go func() {
		for s := range signals {
			_, _ = lifeline.Write([]byte{byte(s.(syscall.Signal))}) // fails once the job is over
			if s == syscall.SIGTSTP {
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			}
		}
	}()
	if err := supervisor.Wait(); supervisor.ProcessState == nil {
		return 1, err
	}
	end := exitOf(process{}, supervisor.ProcessState.Sys().(syscall.WaitStatus), false)
	if end.signal != 0 {
		killChildren(inherited)
	}
	return end.status, nil
}

func startSupervisor() (supervisor *exec.Cmd, lifeline *os.File, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	farEnd, lifeline, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer drop(farEnd)
	supervisor = exec.Command(self, os.Args[1:]...)
	supervisor.Env = append(os.Environ(), supervisorMark+"=1")
	supervisor.Stdout, supervisor.Stderr, supervisor.ExtraFiles = os.Stdout, os.Stderr, []*os.File{farEnd}
	// In a session of its own the job gets each signal once, from the front,
	// and the supervisor survives a kill of the front's process group.
	supervisor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		supervisor.Stdin = os.Stdin
		return supervisor, lifeline, supervisor.Start()
	}

	// mpirun does not read a terminal that belongs to another session.
	typed, err := supervisor.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	if err := supervisor.Start(); err != nil {
		return nil, nil, err
	}
	signal.Ignore(syscall.SIGTTIN) // in the background, the input ends instead
	go func() {
		_, _ = io.Copy(typed, os.Stdin)
		drop(typed)
	}()
	return supervisor, lifeline, nil
}

// drop closes something whose failure to close would change nothing.
func drop(c io.Closer) { _ = c.Close() }
