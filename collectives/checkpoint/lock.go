package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/world"
)

const (
	lockName = "tutti.lock"
	// lockGrace is how long a job that is being killed may take to let go.
	lockGrace = 2 * time.Second
	lockRetry = 20 * time.Millisecond
)

// flock is a variable so that tests can play a file system without locks.
var flock = syscall.Flock

// A lock keeps a directory for one job, in two ways. An flock turns a second job
// away, and dies with its process. Where that does not reach across hosts, the
// second job gets in and deletes the first one's job file, which stops the first
// before its next change.
type lock struct {
	g        *collectives.Group
	dir      directory
	file     *os.File
	jobFile  string
	released sync.Once
}

// held is the set of this process's locks. It also keeps the collector from
// closing the file of a store that was dropped.
var held sync.Map

// releaseAbandoned frees the locks of stores that were not closed, but that g is
// about to replace in dir or whose group has gone.
func releaseAbandoned(ctx context.Context, dir directory, g *collectives.Group) {
	for key := range held.Range {
		l := key.(*lock)
		// Sending to no rank does nothing but fail, and says if the group is closed.
		closed := errors.Is(collectives.Send[byte](ctx, l.g, nil, world.NoRank), collectives.ErrClosed)
		if closed || l.g == g && l.dir == dir {
			warnOfLitter(l.release())
		}
	}
}

func acquire(ctx context.Context, dir directory, g *collectives.Group, job id) (*lock, error) {
	releaseAbandoned(ctx, dir, g)
	l := &lock{g: g, dir: dir, jobFile: dir.jobFile(job)}
	var err error
	if err = l.open(); errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		// There is no lock file, so there is no holder to wait for.
		if err = l.makeRoom(); err == nil {
			err = l.open()
		}
	}
	if err != nil {
		return nil, err
	}
	if err = l.wait(ctx); err == nil {
		err = l.takeOver()
	}
	if err != nil {
		return nil, errors.Join(err, l.release())
	}
	held.Store(l, nil)
	return l, nil
}

func (l *lock) open() (err error) {
	l.file, err = os.OpenFile(l.dir.join(lockName), os.O_RDWR|os.O_CREATE, 0o666)
	return err
}

func (l *lock) wait(ctx context.Context) error {
	for deadline := time.Now().Add(lockGrace); ; time.Sleep(lockRetry) {
		switch err := flock(int(l.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
		case err == nil:
			return nil
		case errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.ENOLCK):
			slog.Warn("checkpoint: the file system has no locks, so a second job would take the directory over",
				"directory", l.dir, "error", err)
			return nil
		case !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, syscall.EINTR):
			return &os.PathError{Op: "flock", Path: l.file.Name(), Err: err}
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case time.Now().After(deadline):
			return l.inUse()
		}
	}
}

// inUse names the other job, if its file can be read.
func (l *lock) inUse() error {
	if names, _ := l.dir.matching(jobName); len(names) > 0 {
		if text, _ := os.ReadFile(l.dir.join(names[0])); len(text) > 0 {
			return fmt.Errorf("the directory is %w (%s)", ErrInUse, strings.TrimSpace(string(text)))
		}
	}
	return fmt.Errorf("the directory is %w", ErrInUse)
}

// makeRoom deletes what a job that was killed has left, which may fill the disk. Its
// job file goes first: if it is still alive, it must not commit what is half deleted.
func (l *lock) makeRoom() error {
	err := l.removeOtherJobFiles()
	if err == nil {
		l.dir.sweep()
	}
	return err
}

// takeOver lists again after it writes, so that of two jobs that start at once
// without working locks, at most one keeps its file.
func (l *lock) takeOver() error {
	if err := l.makeRoom(); err != nil {
		return err
	}
	host, _ := os.Hostname() // for messages only
	if err := os.WriteFile(l.jobFile, fmt.Appendf(nil, "process %d on %s\n", os.Getpid(), host), 0o666); err != nil {
		return err
	}
	return l.removeOtherJobFiles()
}

func (l *lock) removeOtherJobFiles() error {
	names, err := l.dir.matching(jobName)
	for _, name := range names {
		if path := l.dir.join(name); path != l.jobFile {
			err = errors.Join(err, unlessAbsent(os.Remove(path)))
		}
	}
	return err
}

// check fails once the directory is no longer this job's.
func (l *lock) check() error {
	// NFS may answer a stat from its cache, but not an open.
	f, err := os.Open(l.jobFile)
	if err == nil {
		return f.Close()
	}
	if !errors.Is(err, os.ErrNotExist) && !errors.Is(err, syscall.ESTALE) {
		return err
	}
	if others, _ := l.dir.matching(jobName); len(others) > 0 {
		return l.inUse()
	}
	return fmt.Errorf("the directory has been emptied or taken over since Open: %w", err)
}

func (l *lock) release() (err error) {
	l.released.Do(func() {
		held.Delete(l)
		err = unlessAbsent(os.Remove(l.jobFile))
		// A child between fork and exec would keep the lock past Close.
		_ = flock(int(l.file.Fd()), syscall.LOCK_UN)
		err = errors.Join(err, l.file.Close())
	})
	return err
}

func unlessAbsent(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}
