package launch

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

// pipes connect an attempt's processes to the job's input and output.
type pipes struct {
	ends    []*os.File     // to be closed when the processes have ended
	running sync.WaitGroup // the relays
	feeding sync.WaitGroup
	stop    chan struct{}
	unread  error // why the input was cut short; belongs to the feed
}

// pathOf is how another process of this host can open one of the supervisor's files.
func pathOf(f *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), f.Fd()) }

// openRelays returns pipes whose lines go to the job's output until the attempt ends.
func (a *attempt) openRelays(rank int) (stdout, stderr *os.File, err error) {
	prompts := rank == 0 || rank == noRank // who else could be answered?
	if stdout, err = a.openRelay(&relay{to: a.output.stdout, prompts: prompts}); err != nil {
		return nil, nil, err
	}
	toStderr := &relay{to: a.output.stderr, prompts: prompts}
	if rank == noRank {
		toStderr.filter = a.reports.fromLauncher
	}
	stderr, err = a.openRelay(toStderr)
	return stdout, stderr, err
}

// openReports returns the pipe for the reports of this host.
func (a *attempt) openReports() (*os.File, error) {
	return a.openRelay(&relay{to: a.output.stderr, filter: a.reports.fromHere})
}

func (a *attempt) openRelay(to *relay) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	a.pipes.ends = append(a.pipes.ends, w)
	a.pipes.running.Go(func() {
		defer drop(r)
		to.copy(r)
	})
	return w, nil
}

// openInput returns a pipe, and a function that starts writing the job's input to
// it. An attempt calls at most one such.
func (a *attempt) openInput() (r *os.File, feed func(), err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	a.pipes.ends = append(a.pipes.ends, w, r)
	return r, func() {
		select {
		case <-a.pipes.stop:
			return
		default:
		}
		a.pipes.feeding.Go(func() {
			defer drop(w)
			a.pipes.unread = a.input.feed(w, a.pipes.stop)
		})
	}, nil
}

// closePipes waits for the reader of the job's output, who may be a pager.
func (a *attempt) closePipes() error {
	close(a.pipes.stop)
	for _, end := range a.pipes.ends {
		drop(end)
	}
	a.pipes.feeding.Wait()
	written := make(chan struct{})
	go func() {
		a.pipes.running.Wait()
		a.output.flush()
		close(written)
	}()
	var giveUp <-chan time.Time
	for waiting := true; waiting; {
		if a.interrupt != 0 && giveUp == nil {
			giveUp = time.After(killGrace)
		}
		select {
		case s := <-a.signals:
			if s := s.(syscall.Signal); isInterrupt(s) || s == syscall.SIGKILL {
				a.interrupt = s
			}
		case <-written:
			waiting = false
		case <-giveUp:
			waiting = false
		}
	}
	if lost := a.output.failure.Load(); lost != nil {
		return fmt.Errorf("the job's output was lost: %w", *lost)
	}
	if a.pipes.unread != nil {
		return fmt.Errorf("the job's input was cut short: %w", a.pipes.unread)
	}
	return nil
}
