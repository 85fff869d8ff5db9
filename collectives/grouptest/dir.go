package grouptest

import (
	"net/url"
	"os"
	"sync"
	"testing"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

const dirsVariable = "TUTTI_TEST_SHARED_DIRS"

var (
	mu     sync.Mutex
	dirs   = url.Values{}          // by test, in the order of its calls
	bodies = map[*testing.T]bool{} // that are running
)

// TempDir is t.TempDir, but the same directory in the test and in every rank of every
// job that it launches afterwards. Call it outside the bodies.
func TempDir(t *testing.T) string {
	t.Helper()
	mu.Lock()
	defer mu.Unlock()
	name := t.Name()
	launchers, _ := url.ParseQuery(os.Getenv(dirsVariable)) // sharedDirs wrote it
	var dir string
	switch n := len(dirs[name]); {
	case bodies[t]:
		t.Fatal("grouptest: call TempDir before the job, not in its body, where each rank would get its own")
	case testjob.IsRank() && n < len(launchers[name]):
		dir = launchers[name][n]
	default:
		dir = t.TempDir()
	}
	dirs.Add(name, dir)
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		dirs.Del(name)
	})
	return dir
}

// sharedDirs is the variable that tells ranks what TempDir has returned.
func sharedDirs() string {
	mu.Lock()
	defer mu.Unlock()
	return dirsVariable + "=" + dirs.Encode()
}

// marked lets TempDir tell that it is called in a body.
func marked(body func(*testing.T, *collectives.Group)) func(*testing.T, *collectives.Group) {
	return func(t *testing.T, g *collectives.Group) {
		mu.Lock()
		bodies[t] = true
		mu.Unlock()
		defer func() {
			mu.Lock()
			defer mu.Unlock()
			delete(bodies, t)
		}()
		body(t, g)
	}
}
