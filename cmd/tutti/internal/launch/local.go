package launch

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/tutti-hpc/tutti/internal/loopback"
	"github.com/tutti-hpc/tutti/internal/runreport"
)

// localRanks are the ranks of an attempt on this host, which meet over TCP.
type localRanks struct {
	*attempt
	lostBy map[int]int // the first rank that each has lost
	closed []int       // those that closed before any loss, in order
}

func (l *localRanks) start() error {
	master, err := loopback.Reserve()
	if err != nil {
		return fmt.Errorf("finding a free port: %w", err)
	}
	reports, err := l.openReports()
	if err != nil {
		return err
	}
	stdin, ok := l.input.rewound()
	if !ok {
		var feed func()
		if stdin, feed, err = l.openInput(); err != nil {
			return err
		}
		feed()
	}
	// What an enclosing torchrun said, or another job advertises, is not about this one.
	env := slices.DeleteFunc(l.env, func(v string) bool {
		return strings.HasPrefix(v, "TORCHELASTIC_") || strings.HasPrefix(v, "TUTTI_ADVERTISE=")
	})
	size := l.job.Ranks
	env = append(env,
		"TUTTI_TRANSPORT=tcp", "TUTTI_LAUNCHER=plain", "TUTTI_TOKEN="+rand.Text(), runreport.PipeVariable+"="+pathOf(reports),
		fmt.Sprint("MASTER_ADDR=", master.Addr()), fmt.Sprint("MASTER_PORT=", master.Port()),
		fmt.Sprint("WORLD_SIZE=", size), fmt.Sprint("LOCAL_WORLD_SIZE=", size))
	if os.Getenv("GOMAXPROCS") == "" {
		env = append(env, fmt.Sprint("GOMAXPROCS=", max(runtime.GOMAXPROCS(0)/size, 1)))
	}
	for rank := range size {
		cmd := exec.Command(l.job.Command[0], l.job.Command[1:]...)
		cmd.Env = append(slices.Clip(env), fmt.Sprint("RANK=", rank), fmt.Sprint("LOCAL_RANK=", rank))
		if rank == 0 {
			cmd.Stdin = stdin
		}
		if err := l.spawn(rankProcess(rank), cmd, syscall.SIGKILL); err != nil {
			return explainExec(err, cmd.Path)
		}
	}
	return nil
}

func (l *localRanks) hear(r report) {
	switch r.event {
	case runreport.Lost:
		l.lostBy[r.rank] = r.number
	case runreport.Closing:
		if _, followed := l.lostBy[r.rank]; !followed {
			l.closed = append(l.closed, r.rank)
		}
	}
}

func (l *localRanks) signal(s syscall.Signal) { l.broadcast(s) }

// failure takes a rank that closed and then failed to have failed as it closed:
// those that missed it may well exit sooner.
func (l *localRanks) failure() *exit {
	first := firstFailure(l.exits, l.lostBy)
	if first == nil || first.status != 1 && !slices.Contains(l.closed, first.rank) {
		return first
	}
	for _, rank := range l.closed {
		if i := slices.IndexFunc(l.exits, func(e exit) bool { return e.rank == rank && e.status != 0 && !e.forced }); i >= 0 {
			return &l.exits[i]
		}
	}
	return first
}
