package testjob

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// stopGrace is how long a launcher gets to clean up after SIGTERM.
const stopGrace = 3 * time.Second

// Exec runs cmd and collects its output. If ctx ends first, it stops cmd and
// all its descendants, and returns the cause with the output so far.
func Exec(ctx context.Context, cmd *exec.Cmd) (Result, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = stopGrace
	cmd.SysProcAttr = ownGroup()

	// The signal on a parent's death follows the thread that forked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	start := time.Now()
	if err := cmd.Start(); err != nil {
		return Result{}, err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // ProcessState has the outcome
	}()
	var err error
	select {
	case <-exited:
	case <-ctx.Done():
		err = context.Cause(ctx)
		stop(cmd.Process, exited)
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // its group is usually empty by now

	result := Result{Stdout: stdout.String(), Stderr: stderr.String(), Elapsed: time.Since(start)}
	if cmd.ProcessState == nil {
		return result, errors.Join(err, errors.New("the job's exit status is unknown"))
	}
	result.Status = cmd.ProcessState.ExitCode()
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		result.Status = 128 + int(status.Signal())
	}
	return result, err
}

// stop ends a process tree. Launchers move ranks to groups and sessions of
// their own, so the tree is listed while it still hangs together.
func stop(root *os.Process, exited <-chan struct{}) {
	tree := descendants(root.Pid)
	_ = root.Signal(syscall.SIGTERM)
	select {
	case <-exited:
	case <-time.After(stopGrace):
	}
	for _, p := range tree {
		_ = p.Kill()
		_ = p.Release()
	}
	_ = root.Kill()
	<-exited
}

// descendants returns handles, which stay true even if a pid is reused.
func descendants(root int) []*os.Process {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent := parentOf(pid)
			children[parent] = append(children[parent], pid)
		}
	}
	var tree []*os.Process
	for queue := children[root]; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		if p, err := os.FindProcess(queue[0]); err == nil {
			tree = append(tree, p)
		}
	}
	return tree
}

// parentOf returns 0 for a process that has gone.
func parentOf(pid int) int {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	afterName := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(afterName) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(afterName[1])
	return parent
}
