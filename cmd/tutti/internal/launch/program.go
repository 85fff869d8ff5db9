package launch

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// A programError says that the job's program cannot be run.
type programError struct{ error }

// status is the one that a shell would give.
func (e programError) status() int {
	if errors.Is(e.error, exec.ErrNotFound) || errors.Is(e.error, fs.ErrNotExist) {
		return 127
	}
	return 126
}

// explainExec blames the program for a failure to start it, unless the system is
// short of something. The kernel's error about a script is usually about its interpreter.
func explainExec(err error, path string) error {
	pathErr, ok := errors.AsType[*fs.PathError](err)
	if !ok || errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EMFILE) {
		return err
	}
	if file, err := os.Open(path); err == nil {
		defer drop(file)
		line, _ := bufio.NewReader(file).ReadSlice('\n') // a part of it will do
		if first := strings.TrimSuffix(string(line), "\n"); strings.HasPrefix(first, "#!") {
			return programError{fmt.Errorf("%s: bad interpreter in %q: %w", path, first, pathErr.Err)}
		}
	}
	return programError{fmt.Errorf("%s: %w", path, pathErr.Err)}
}
