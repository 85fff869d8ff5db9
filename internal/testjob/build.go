package testjob

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// buildTimeout allows for a cold build cache on a loaded machine.
const buildTimeout = 10 * time.Minute

var builds sync.Map // package to func() (string, error)

// Build compiles a main package, such as ".", with the build tags of the test
// and returns the executable. It builds once in a process, into the user's
// cache directory, where a later run finds it up to date.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatalf("building %s: %v", pkg, err)
	}
	return path
}

func build(pkg string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	// One file for each caller and configuration, so that test binaries that
	// run at once never write the same one.
	tags := buildSetting("-tags")
	key := sha256.Sum256([]byte(strings.Join([]string{startDir, pkg, tags, os.Getenv("GOCACHE"), os.Getenv("CC"),
		buildSetting("-race"), buildSetting("CGO_ENABLED"), buildSetting("CGO_CFLAGS")}, "\x00")))
	path := filepath.Join(cache, "tutti-test", fmt.Sprintf("%x", key[:8]), filepath.Base(filepath.Join(startDir, pkg)))

	ctx, cancel := context.WithTimeout(context.Background(), buildTimeout)
	defer cancel()
	result, err := Direct{}.Launch(ctx, Program{Path: "go", Dir: startDir,
		Args: []string{"build", "-buildvcs=false", "-tags", tags, "-o", path, pkg}})
	if err == nil && result.Status != 0 {
		err = fmt.Errorf("%s", result.Stderr)
	}
	if err != nil {
		return "", err
	}
	return exec.LookPath(path)
}
