// Package testjob runs real multi-process jobs from plain go test.
//
// A [Launcher] knows how ranks are started: [MPI], [Hosts] or [Direct]. [Run]
// runs a program with one, and [InRanks] runs the current test with one.
// Every job has a deadline, and leaves no process behind.
package testjob

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"
)

// DefaultTimeout is the deadline of a job that does not set its own.
const DefaultTimeout = 2 * time.Minute

// ErrUnavailable from a Launcher skips the test instead of failing it.
var ErrUnavailable = errors.New("this machine cannot run the job")

// Program is what each rank runs.
type Program struct {
	Path    string
	Args    []string
	Env     []string      // NAME=value, over the test's environment and the launcher's settings
	Dir     string        // the test's, if empty
	Timeout time.Duration // DefaultTimeout, if zero
}

// Result is how a job went.
type Result struct {
	Stdout, Stderr string
	Status         int // 128 plus the signal, if one killed the launcher
	Elapsed        time.Duration
}

// A Launcher starts the ranks of a job.
type Launcher interface {
	// Size returns the number of ranks.
	Size() int
	// Launch runs p on each until the job or ctx ends. A job that ran and failed
	// is a Result, not an error.
	Launch(ctx context.Context, p Program) (Result, error)
}

// Run runs p to its end, whatever its exit status. It fails the test if the
// job cannot start or passes its deadline.
func Run(t testing.TB, l Launcher, p Program) Result {
	t.Helper()
	result, err := launch(t, l, p)
	if err != nil {
		t.Fatalf("%s on %d ranks: %v\n%s%s", p.Path, l.Size(), err, result.Stdout, result.Stderr)
	}
	return result
}

func launch(t testing.TB, l Launcher, p Program) (Result, error) {
	t.Helper()
	if p.Timeout == 0 {
		p.Timeout = DefaultTimeout
	}
	ctx, cancel := context.WithTimeoutCause(t.Context(), p.Timeout,
		errors.New("the job was stopped at its deadline of "+p.Timeout.String()))
	defer cancel()
	result, err := l.Launch(ctx, p)
	if errors.Is(err, ErrUnavailable) {
		t.Skip(err)
	}
	return result, err
}

// Direct starts one process, with no launcher.
type Direct struct{}

// Size returns 1.
func (Direct) Size() int { return 1 }

// Launch runs p.
func (Direct) Launch(ctx context.Context, p Program) (Result, error) {
	return Exec(ctx, p.command(nil))
}

// command returns p behind the words of a launcher, with that one's settings.
func (p Program) command(settings []string, launcher ...string) *exec.Cmd {
	words := append(append(launcher, p.Path), p.Args...)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = append(append(os.Environ(), settings...), p.Env...)
	cmd.Dir = p.Dir
	return cmd
}
