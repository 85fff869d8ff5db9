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
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/tutti-hpc/tutti/internal/inherit"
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
	Grace     time.Duration // how long ranks may run after a signal
	Transport string
	Profile   bool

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
		return programError{err}.status(), err
	}
	if os.Getenv(supervisorMark) == "" {
		inherit.Forget()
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
	case j.Grace < 0:
		return fmt.Errorf("--grace must be 0 or more, not %v", j.Grace)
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
	s, err := becomeSupervisor(j)
	if err != nil {
		return 1, err
	}
	newRanks := func(a *attempt) ranks { return &localRanks{attempt: a, lostBy: map[int]int{}} }
	if j.Transport == MPI {
		launcher, err := findMpirun(j.Mpirun)
		if err != nil {
			return 1, err
		}
		newRanks = func(a *attempt) ranks {
			return &mpiRanks{attempt: a, mpirun: launcher, flags: j.MpirunFlags, groups: map[int]int{}, ended: map[int]bool{}}
		}
	}
	if j.Profile {
		_ = os.Setenv("TUTTI_PROFILE", "1") // fails only on a bad name
	}
	for number := 1; ; number++ {
		a := s.newAttempt(append(os.Environ(), "TUTTI_ATTEMPT="+strconv.Itoa(number)))
		failure, err := a.run(newRanks(a))
		if bad, ok := errors.AsType[programError](err); ok {
			return bad.status(), err
		}
		switch {
		case err != nil:
			return 1, err
		case failure == nil:
			return 0, nil
		case s.interrupt == syscall.SIGKILL: // nobody is listening
		case s.interrupt != 0:
			s.output.sayWithin(killGrace, "%v", failure)
		case j.Restarts == 0:
			s.output.say("%v", failure)
		case number > j.Restarts:
			s.output.say("attempt %d of %d failed: %v; giving up", number, j.Restarts+1, failure)
		case s.input.lost != nil:
			s.output.say("attempt %d of %d failed: %v; giving up, since the standard input cannot be given again: %v",
				number, j.Restarts+1, failure, s.input.lost)
		default:
			s.output.say("attempt %d of %d failed: %v; starting attempt %d", number, j.Restarts+1, failure, number+1)
			continue
		}
		return failure.status, nil
	}
}
