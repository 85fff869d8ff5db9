package testjob

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed hosts.sh
var hostsScript string

// Shm is the state of each pretend host's private /dev/shm.
type Shm string

// The states of /dev/shm.
const (
	ShmRoomy Shm = ""
	Shm64MB  Shm = "64m" // a container's default
	ShmFull  Shm = "full"
)

// Hosts starts an MPI job on pretend hosts named host1, host2 and so on. Each
// has its own network, name and /dev/shm, and Open MPI talks between them over
// TCP; they share files, the environment and process ids. Ranks fill the hosts
// in order. Where Linux namespaces cannot be made, the test is skipped.
type Hosts struct {
	Ranks []int // on each host, such as {2, 1, 3}
	Shm   Shm
}

// Size returns the ranks on all hosts.
func (h Hosts) Size() int {
	total := 0
	for _, n := range h.Ranks {
		total += n
	}
	return total
}

// Launch runs p under mpirun, in namespaces that vanish with the job.
func (h Hosts) Launch(ctx context.Context, p Program) (Result, error) {
	if len(h.Ranks) == 0 || len(h.Ranks) > 250 || slices.Min(h.Ranks) < 1 {
		return Result{}, fmt.Errorf("a job needs 1 to 250 hosts of at least 1 rank, not %v", h.Ranks)
	}
	mpirun, err := FindMpirun()
	if err != nil {
		return Result{}, err
	}
	if mpirun.Flavor == MPICH && h.Shm == ShmFull {
		return Result{}, fmt.Errorf("%w: MPICH itself dies of SIGBUS when /dev/shm is full", ErrUnavailable)
	}
	if err := probeNamespaces(); err != nil {
		return Result{}, err
	}
	counts := make([]string, len(h.Ranks))
	for i, n := range h.Ranks {
		counts[i] = strconv.Itoa(n)
	}
	return Exec(ctx, p.command(nil, isolated(hostsScript,
		mpirun.Path, string(mpirun.Flavor), strings.Join(counts, " "), string(h.Shm))...))
}

// isolated returns the words that run a script in private namespaces. When it
// ends, however it ends, the kernel removes its processes, links and mounts.
func isolated(script string, args ...string) []string {
	words := []string{"setpriv", "--pdeathsig", "KILL",
		"unshare", "--net", "--uts", "--ipc", "--mount", "--pid", "--mount-proc", "--kill-child"}
	if os.Geteuid() != 0 {
		words = append(words, "--map-root-user")
	}
	return append(append(words, "bash", "-c", "PATH=$PATH:/usr/sbin:/sbin\n"+script, "hosts"), args...)
}

var probeNamespaces = sync.OnceValue(func() error {
	words := isolated("mount -t tmpfs tmpfs /run && ip link add mpi0 type bridge && " +
		"ip netns add host1 && ip link add veth1 type veth peer name mpi0 netns host1 && ip netns exec host1 true")
	ctx, cancel := context.WithTimeout(context.Background(), DefaultTimeout)
	defer cancel()
	result, err := Direct{}.Launch(ctx, Program{Path: words[0], Args: words[1:]})
	if err != nil {
		return fmt.Errorf("%w: no namespaces for pretend hosts: %w", ErrUnavailable, err)
	}
	if result.Status != 0 {
		return fmt.Errorf("%w: no namespaces for pretend hosts: %s", ErrUnavailable, result.Stderr)
	}
	return nil
})
