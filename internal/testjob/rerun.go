package testjob

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	callVariable = "TUTTI_TEST_CALL" // which call of InRanks a rank is to serve
	dirVariable  = "TUTTI_TEST_DIR"  // where it leaves its log and verdict

	// failGrace is how long a rank runs on after failing, to finish its message.
	failGrace = 200 * time.Millisecond
)

// A verdict is what a rank leaves behind, unless it is killed first.
type verdict string

const (
	passed  verdict = "passed"
	skipped verdict = "skipped"
	failed  verdict = "failed"
)

var (
	startDir, _ = os.Getwd() // before any test changes it

	callsMu sync.Mutex
	calls   = map[*testing.T]int{}
)

// IsRank reports whether this process is a rank that InRanks started.
func IsRank() bool { return os.Getenv(callVariable) != "" }

// InRanks runs body in every rank of a new job, with env added. If it fails in
// one, the job ends promptly and t fails with that rank's output.
//
// Each rank is this test binary, run again for t alone. So whatever precedes
// the call also runs in each rank, where other calls of InRanks do nothing;
// what follows it does not. In a rank, body's t is a subtest, whose cleanups run.
func InRanks(t *testing.T, l Launcher, body func(t *testing.T), env ...string) {
	t.Helper()
	callsMu.Lock()
	calls[t]++
	call := fmt.Sprintf("%d %s", calls[t], t.Name())
	callsMu.Unlock()

	switch os.Getenv(callVariable) {
	case "":
		supervise(t, l, call, env)
	case call:
		serve(t, body)
	}
}

// Self returns a program that runs this test binary again, for t alone.
func Self(t *testing.T) Program {
	t.Helper()
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	p := Program{Path: path, Dir: startDir, Args: []string{"-test.run=" + pattern, "-test.v"}}
	flag.Visit(func(f *flag.Flag) {
		if f.Name == "test.short" || !strings.HasPrefix(f.Name, "test.") {
			p.Args = append(p.Args, "-"+f.Name+"="+f.Value.String())
		}
	})
	// A binary built with -race would otherwise sleep for a second as it exits.
	p.Env = []string{"GORACE=atexit_sleep_ms=0 " + os.Getenv("GORACE")}
	return p
}

// Timeout returns the deadline of a test that runs in ranks.
func Timeout() (time.Duration, error) {
	timeout, err := time.ParseDuration(cmp.Or(os.Getenv("TUTTI_TEST_TIMEOUT"), DefaultTimeout.String()))
	if err != nil {
		return 0, fmt.Errorf("TUTTI_TEST_TIMEOUT: %w", err)
	}
	return timeout, nil
}

func supervise(t *testing.T, l Launcher, call string, env []string) {
	t.Helper()
	dir, err := os.MkdirTemp("", "ranks") //nolint:usetesting // t.TempDir is too long for socket paths
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // only scratch files

	p := Self(t)
	p.Env = append(append(p.Env, callVariable+"="+call, dirVariable+"="+dir, "TMPDIR="+dir), env...)
	if p.Timeout, err = Timeout(); err != nil {
		t.Fatal(err)
	}
	result, err := launch(t, watched{l, dir}, p)

	reports := map[verdict][]string{}
	for rank := range l.Size() {
		v, log := readRank(dir, rank)
		reports[v] = append(reports[v], fmt.Sprintf("rank %d %s:\n%s", rank, cmp.Or(v, "did not finish"), log))
	}
	switch {
	case len(reports[failed]) > 0:
		t.Fatal(strings.Join(reports[failed], "\n"))
	case err != nil:
		t.Fatalf("%v\n%s\n%s", err, strings.Join(reports[""], "\n"), result.Stderr)
	case result.Status != 0 || len(reports[""]) > 0:
		t.Fatalf("the job ended with status %d\n%s\n%s%s",
			result.Status, strings.Join(reports[""], "\n"), result.Stdout, result.Stderr)
	case len(reports[skipped]) > 0:
		t.Skip(reports[skipped][0])
	case testing.Verbose():
		t.Log(strings.Join(reports[passed], "\n"))
	}
}

// chatter matches the lines of go test -v that say nothing went wrong.
var chatter = regexp.MustCompile(`(?m)^\s*(=== (RUN|NAME|PAUSE|CONT)|--- PASS).*\n`)

func readRank(dir string, rank int) (verdict, string) {
	base := filepath.Join(dir, strconv.Itoa(rank))
	v, _ := os.ReadFile(base + ".verdict")
	log, _ := os.ReadFile(base + ".log")
	if verdict(v) == passed || verdict(v) == skipped {
		log = chatter.ReplaceAll(log, nil)
	}
	return verdict(v), string(log)
}

// serve is the rank's side of InRanks. It ends the process.
func serve(t *testing.T, body func(t *testing.T)) {
	rank := cmp.Or(os.Getenv("OMPI_COMM_WORLD_RANK"), os.Getenv("PMI_RANK"), os.Getenv("RANK"), "0")
	base := filepath.Join(os.Getenv(dirVariable), rank)
	if err := redirectOutput(base + ".log"); err != nil {
		t.Fatal(err)
	}
	var ending sync.Mutex
	end := func(v verdict, status int) {
		ending.Lock()
		if err := os.WriteFile(base+".verdict", []byte(v), 0o600); err != nil {
			panic(err)
		}
		os.Exit(status)
	}
	// After t.Error the body goes on, perhaps to wait for ranks that never come.
	go func() {
		for !t.Failed() {
			time.Sleep(failGrace / 4)
		}
		time.Sleep(failGrace)
		end(failed, 1)
	}()

	outcome := passed
	if !t.Run("rank"+rank, func(t *testing.T) {
		defer func() {
			if t.Skipped() {
				outcome = skipped
			}
		}()
		body(t)
	}) {
		end(failed, 1)
	}
	end(outcome, 0)
}

// redirectOutput keeps each rank's output whole, and safe from a launcher that
// drops it when the job fails. The log is locked for as long as the rank lives.
func redirectOutput(path string) error {
	log, err := unix.Open(path+".new", unix.O_WRONLY|unix.O_CREAT|unix.O_APPEND|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(unix.Flock(log, unix.LOCK_EX), os.Rename(path+".new", path),
		unix.Dup2(log, 1), unix.Dup2(log, 2), unix.Close(log))
}
