package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tutti-hpc/tutti/cmd/tutti/internal/bench"
)

// patience is how long a job may take to start, or to answer.
const patience = time.Minute

// A job is an entrant that is running.
type job struct {
	entrant
	launcher *exec.Cmd
	conns    []net.Conn
	answers  []*bufio.Reader
}

func start(ctx context.Context, dir string, e entrant, ranks int) (*job, error) {
	socket := filepath.Join(dir, "socket")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	defer listener.Close() //nolint:errcheck // it has served its purpose

	j := &job{entrant: e, launcher: exec.CommandContext(ctx, e.command[0], append(e.command[1:], socket)...)}
	j.launcher.Env, j.launcher.Stderr = append(os.Environ(), e.env...), os.Stderr
	j.launcher.Cancel = func() error { return j.launcher.Process.Signal(syscall.SIGTERM) }
	if err := j.launcher.Start(); err != nil {
		return nil, err
	}
	_ = listener.SetDeadline(time.Now().Add(patience)) // fails only when closed
	for range ranks {
		conn, err := listener.Accept()
		if err != nil {
			_ = j.launcher.Cancel() // it may have ended already
			j.stop()
			return nil, err
		}
		j.conns, j.answers = append(j.conns, conn), append(j.answers, bufio.NewReader(conn))
	}
	return j, nil
}

// stop hangs up, which the ranks take as the end.
func (j *job) stop() {
	for _, conn := range j.conns {
		_ = conn.Close()
	}
	defer time.AfterFunc(patience, func() { _ = j.launcher.Cancel() }).Stop()
	_ = j.launcher.Wait() // the figures stand however it ends
}

func (j *job) timer(c bench.Case, kind, bytes int) bench.Timer {
	return func(times int) (slowest float64, err error) {
		for _, conn := range j.conns {
			_ = conn.SetDeadline(time.Now().Add(patience)) // a closed one fails below
			if _, err := fmt.Fprintln(conn, c.Call, kind, bytes, c.Rewritten(bytes, len(j.conns)), times); err != nil {
				return 0, fmt.Errorf("%s: %w", j.name, err)
			}
		}
		for _, answer := range j.answers {
			var seconds float64
			if _, err := fmt.Fscanln(answer, &seconds); err != nil {
				return 0, fmt.Errorf("%s: %w", j.name, err)
			}
			slowest = max(slowest, seconds)
		}
		return slowest, nil
	}
}
