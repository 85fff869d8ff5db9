package testjob

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// watchInterval is how often ranks are looked at. A launcher gets as long again
// to end a failed job by itself.
const watchInterval = time.Second

// watched stops a job of InRanks that has lost a rank. Not every launcher does:
// MPICH's overlooks a rank that exits before MPI_Init.
type watched struct {
	Launcher
	dir string
}

func (w watched) Launch(ctx context.Context, p Program) (Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for lost := -1; ; lost = w.lostRank() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(watchInterval):
			}
			if lost >= 0 {
				cancel(fmt.Errorf("the job was stopped because rank %d had died", lost))
			}
		}
	}()
	return w.Launcher.Launch(ctx, p)
}

// lostRank returns a rank that has ended badly, or -1.
func (w watched) lostRank() int {
	for rank := range w.Size() {
		if !unlocked(filepath.Join(w.dir, strconv.Itoa(rank)+".log")) {
			continue
		}
		if v, _ := readRank(w.dir, rank); v != passed && v != skipped {
			return rank
		}
	}
	return -1
}

func unlocked(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // only read
	return unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
}
