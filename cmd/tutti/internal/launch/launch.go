// Package launch starts a job, starts it again if it fails, and sees to it that
// none of its processes outlives it.
//
// Two processes share the work. The front is the one that the user started. It
// runs its own command line again as the supervisor, which runs the job. If either
// is killed, the other ends what is left.
package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// The ways in which ranks can be started.
const (
	MPI = "mpi"
	TCP = "tcp"
)

// maxLocalRanks refuses a slip of the finger before it fills the process table.
const maxLocalRanks = 4096

// A Job is what to run, and how.
type Job struct {
	Command   []string // the program and its arguments
	Ranks     int
	Restarts  int
	Transport string

	Mpirun      string // the launcher's name or path
	MpirunFlags []string
}

// Run runs the job on this process's standard streams and returns its exit
// status. It takes over the process's signals and children, and runs the
// process's command line again, which must lead to the same call.
func (j Job) Run() (status int, err error) {
	if err := j.validate(); err != nil {
		return 1, err
	}
	// Flags may send the ranks to another directory or host.
	if _, err := exec.LookPath(j.Command[0]); err != nil && len(j.MpirunFlags) == 0 {
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return 127, err // as a shell does
		}
		return 126, err
	}
	if os.Getenv(supervisorMark) == "" {
		return runFront()
	}
	return j.runSupervisor()
}

func (j Job) validate() error {
	switch {
	case len(j.Command) == 0:
		return errors.New("no program to run: put it after --")
	case j.Ranks < 1:
		return errors.New("-n must give the number of ranks, 1 or more")
	case j.Restarts < 0:
		return fmt.Errorf("--restarts must be 0 or more, not %d", j.Restarts)
	case j.Transport != MPI && j.Transport != TCP:
		return fmt.Errorf("--transport must be %s or %s, not %q", MPI, TCP, j.Transport)
	case j.Transport == TCP && len(j.MpirunFlags) > 0:
		return fmt.Errorf("unknown flag %s: with --transport tcp there is no mpirun to pass it to", j.MpirunFlags[0])
	case j.Transport == TCP && j.Ranks > maxLocalRanks:
		return fmt.Errorf("--transport tcp starts at most %d ranks, not %d", maxLocalRanks, j.Ranks)
	}
	return nil
}

func (j Job) runSupervisor() (int, error) {
	s, err := becomeSupervisor()
	if err != nil {
		return 1, err
	}
	start := j.startLocal
	if j.Transport == MPI {
		launcher, err := findMpirun(j.Mpirun)
		if err != nil {
			return 1, err
		}
		start = func(a *attempt) error { return launcher.start(a, j) }
	}
	for number := 1; ; number++ {
		a := s.newAttempt(append(os.Environ(), "TUTTI_ATTEMPT="+strconv.Itoa(number)))
		failure, err := a.run(start)
		switch {
		case err != nil:
			return 1, err
		case s.interrupt != 0 && failure == nil && j.Transport == MPI:
			// Some launchers report success for a job that they cut short.
			return 128 + int(s.interrupt), nil
		case failure == nil:
			return 0, nil
		case s.interrupt != 0:
			return failure.status(), nil
		case j.Restarts == 0:
			s.output.say("%v", failure)
			return failure.status(), nil
		case number > j.Restarts:
			s.output.say("attempt %d of %d failed: %v; giving up", number, j.Restarts+1, failure)
			return failure.status(), nil
		}
		s.output.say("attempt %d of %d failed: %v; starting attempt %d", number, j.Restarts+1, failure, number+1)
	}
}

// An exit is how a process ended.
type exit struct {
	name string // such as "rank 3"
	how  syscall.WaitStatus
}

func (e exit) status() int {
	if e.how.Signaled() {
		return 128 + int(e.how.Signal())
	}
	return e.how.ExitStatus()
}

func (e exit) String() string {
	if e.how.Signaled() {
		return fmt.Sprintf("%s was ended by signal %d (%[2]v)", e.name, e.how.Signal())
	}
	return fmt.Sprintf("%s exited with status %d", e.name, e.status())
}
