//go:build linux

package e2e

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tutti-hpc/tutti/collectives"
)

// roleVariable makes the test binary a rank.
const roleVariable = "TUTTI_E2E_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "":
		_ = flag.Set("test.parallel", "8") // these tests mostly wait; the command line still wins
		os.Exit(m.Run())
	case "puppet":
		collectives.Main(obey)
	case "tidy":
		fmt.Println("leaks:", findLeaks())
	}
}

// obey does what each line of the input says, and answers with one line.
func obey(ctx context.Context, g *collectives.Group) error {
	fmt.Println("open over", g.Transport(), "shared", g.SharedMemory())
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		var verb string
		var n int
		_, _ = fmt.Sscan(input.Text(), &verb, &n) // not every verb has a number
		answer, err := "ok", error(nil)
		switch verb {
		case "sum":
			err = checkedSum(ctx, g, n)
		case "sum-until-error":
			for err = checkedSum(ctx, g, n); err == nil; err = checkedSum(ctx, g, n) {
				continue
			}
			return err
		case "barrier-within-ms":
			brief, cancel := context.WithTimeout(ctx, time.Duration(n)*time.Millisecond)
			if stall, ok := errors.AsType[*collectives.StallError](g.Barrier(brief)); ok {
				answer = fmt.Sprint("missing ", stall.Missing)
			}
			cancel()
		case "barrier-cpu-percent":
			answer, err = cpuPercent(func() error { return g.Barrier(ctx) })
		case "recv-from":
			err = collectives.Recv(ctx, g, make([]int, 1), collectives.Rank(n))
		case "send-to":
			err = collectives.Send(ctx, g, make([]int, 1), collectives.Rank(n))
		case "print":
			g.Printf("hello")
		case "fail":
			return errors.New("the disk is on fire")
		default:
			panic(input.Text())
		}
		if err != nil {
			answer = err.Error()
		}
		fmt.Println(answer)
	}
	return nil
}

func checkedSum(ctx context.Context, g *collectives.Group, length int) error {
	buf := slices.Repeat([]int{int(g.Rank()) + 1}, length)
	if err := collectives.AllReduce(ctx, g, buf, collectives.Sum); err != nil {
		return err
	}
	if want := int(g.Size() * (g.Size() + 1) / 2); slices.Min(buf) != want || slices.Max(buf) != want {
		return fmt.Errorf("the sums run from %d to %d, not %d", slices.Min(buf), slices.Max(buf), want)
	}
	return nil
}

// cpuPercent measures the share of a core that wait uses after its first 100 ms.
func cpuPercent(wait func() error) (string, error) {
	done := make(chan error)
	go func() { done <- wait() }()
	time.Sleep(100 * time.Millisecond)
	began, before := time.Now(), cpuTime()
	fmt.Println("measuring")
	err := <-done
	return fmt.Sprint(100 * float64(cpuTime()-before) / float64(time.Since(began))), err
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// findLeaks opens, uses and closes the job several times on one port.
func findLeaks() error {
	if _, _, err := os.Pipe(); err != nil { // the runtime's poller opens descriptors once
		return err
	}
	before := descriptorsAndMappings()
	for range 3 {
		g, err := collectives.Open(context.Background())
		if err != nil {
			return err
		}
		if err := errors.Join(checkedSum(context.Background(), g, 1<<17), g.Close()); err != nil {
			return err
		}
		for _, held := range descriptorsAndMappings() {
			if !slices.Contains(before, held) {
				return errors.New(held)
			}
		}
	}
	return goleak.Find()
}

func descriptorsAndMappings() (held []string) {
	descriptors, err := os.ReadDir("/proc/self/fd")
	mappings, mapsErr := os.ReadFile("/proc/self/maps")
	if err := errors.Join(err, mapsErr); err != nil {
		panic(err)
	}
	for _, d := range descriptors {
		if target, err := os.Readlink("/proc/self/fd/" + d.Name()); err == nil {
			held = append(held, target)
		}
	}
	for line := range strings.Lines(string(mappings)) {
		if permissions := strings.Fields(line)[1]; strings.HasSuffix(permissions, "s") {
			held = append(held, line)
		}
	}
	return held
}
