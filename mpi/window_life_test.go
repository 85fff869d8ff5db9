//go:build cgo && !nompi

package mpi_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/mpitest"
)

func TestAWindowKeepsBuffersUntilMPIIsDone(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		memory, memoryCollected := watched()
		w := must(mpi.CreateWindow(c, memory, nil))
		require.NoError(t, w.Lock(mpi.AllRanks, mpi.LockShared))
		dst, dstCollected := watched()
		require.NoError(t, cmp.Or(mpi.Get(w, dst, 1, 0), mpi.Get(w, []int64{0}, 1, 0), w.Flush(0)))
		require.False(t, dstCollected(), "another rank was flushed")
		require.NoError(t, w.Flush(1))
		require.Eventually(t, dstCollected, time.Minute, time.Millisecond)

		require.False(t, memoryCollected())
		require.NoError(t, w.Free())
		require.Eventually(t, memoryCollected, time.Minute, time.Millisecond)

		memory, memoryCollected = watched()
		must(mpi.CreateWindow(c, memory, nil))
		require.False(t, memoryCollected(), "a dropped window is still open")
	})
}

func TestWindowsAndFilesAfterFinalize(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		alone := must(c.Split(int(c.Rank()), 0))
		windows := []*mpi.Window[int]{newWindow[int](c, fromMPI, 1), newWindow[int](alone, fromMPI, 1), newWindow[int](c, fromGo, 1)}
		require.NoError(t, windows[0].Lock(0, mpi.LockShared))
		f := must(mpi.OpenFile(c, scratch("open"), os.O_RDWR|os.O_CREATE, nil))
		require.NoError(t, mpi.Finalize())
		for _, w := range windows {
			require.Nil(t, w.Local())
			for _, err := range append(everyWindowCall(w), w.Free(), f.Close()) {
				require.ErrorIs(t, err, mpi.ErrFinalized)
			}
		}
	})
}

func TestFinalizeRacesWithWindowsAndPersistentRequests(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		w := newWindow[int](c, fromMPI, 1)
		pair := []*mpi.Request{must(mpi.RecvInit(c, []int{0}, 0, 0)), must(mpi.SendInit(c, []int{1}, 0, 0))}
		add := func() error { return errOf(mpi.FetchAndOp(w, 1, 0, 0, mpi.Sum)) }
		var running, stopped sync.WaitGroup
		for _, round := range []func() error{
			func() error { return w.WithLock(0, mpi.LockShared, add) },
			func() error { return cmp.Or(mpi.StartAll(pair...), mpi.WaitAll(pair...)) },
		} {
			running.Add(1)
			stopped.Go(func() {
				err := round()
				for running.Done(); err == nil; {
					err = round()
				}
				assert.ErrorIs(t, err, mpi.ErrFinalized)
			})
		}
		running.Wait()
		require.NoError(t, mpi.Finalize())
		stopped.Wait()
	})
}

// Rank 0 stays out of MPI until rank 1 has been served.
func TestATargetNeedNotCallMPI(t *testing.T) {
	for name, l := range map[string]testjob.Launcher{"one host": testjob.MPI{Ranks: 2}, "two": testjob.Hosts{Ranks: []int{1, 1}}} {
		t.Run(name, func(t *testing.T) {
			inJob(t, l, func(t *testing.T, c *mpi.Comm) {
				for _, m := range []memory{fromMPI, fromGo} {
					w, left, served := newWindow[int](c, m, 1), scratch("left "+string(m)), scratch("served "+string(m))
					if c.Rank() == 0 {
						require.NoError(t, os.WriteFile(left, nil, 0o600))
						require.Eventually(t, exists(served), time.Minute, time.Millisecond)
					} else {
						require.Eventually(t, exists(left), time.Minute, time.Millisecond)
						require.NoError(t, w.WithLock(0, mpi.LockExclusive, func() error { return errOf(mpi.FetchAndOp(w, 1, 0, 0, mpi.Sum)) }))
						require.NoError(t, os.WriteFile(served, nil, 0o600))
					}
					require.NoError(t, w.Free())
				}
			})
		})
	}
}

// UCX can flush all its peers at once, and then overlooks calls that wait for room in a target's queue.
func TestCompletionWaitsForQueuedCalls(t *testing.T) {
	lockAll := func(w *mpi.Window[int64]) error { return w.Lock(mpi.AllRanks, mpi.LockShared) }
	checks := namedChecks{}
	for name, e := range map[string]epoch{
		"Fence":  {(*mpi.Window[int64]).Fence, (*mpi.Window[int64]).Fence},
		"Flush":  {lockAll, func(w *mpi.Window[int64]) error { return w.Flush(mpi.AllRanks) }},
		"Unlock": {lockAll, func(w *mpi.Window[int64]) error { return w.Unlock(mpi.AllRanks) }},
	} {
		checks["Get and "+name] = func(t *testing.T, c *mpi.Comm) {
			part, got := stamps(queuedCalls[2], 0, 1), make([]int64, queuedCalls[c.Rank()])
			w := must(mpi.CreateWindow(c, part, nil))
			e.runOnFullQueue(t, c, w, func(i int) error { return mpi.Get(w, got[i:i+1], 0, i) })
			same(t, part[:len(got)], got)
			require.NoError(t, w.Free())
		}
		checks["Put and "+name] = func(t *testing.T, c *mpi.Comm) {
			want := stamps(queuedCalls[1]+queuedCalls[2], 1, 0)
			part, src := make([]int64, len(want)), slices.Clone(want)
			w := must(mpi.CreateWindow(c, part, nil))
			e.runOnFullQueue(t, c, w, func(i int) error {
				i += queuedCalls[c.Rank()-1]
				return mpi.Put(w, src[i:i+1], 0, i)
			})
			clear(src) // it is the caller's again
			if require.NoError(t, w.Free()); c.Rank() == 0 {
				same(t, want, part)
			}
		}
	}
	inJob(t, testjob.Hosts{Ranks: []int{1, 1, 1}}, checks.run)
}

// queuedCalls are those of each rank to rank 0, whose queue has room for 64.
var queuedCalls = [...]int{0, 500, 5000}

type epoch struct {
	open, complete func(*mpi.Window[int64]) error
}

// runOnFullQueue has rank 1 and then rank 2 make their calls while only
// its progress thread serves rank 0, a few calls each millisecond.
func (e epoch) runOnFullQueue(t *testing.T, c *mpi.Comm, w *mpi.Window[int64], call func(i int) error) {
	done := func(r mpi.Rank) string { return scratch(fmt.Sprint(filepath.Base(t.Name()), r)) }
	require.NoError(t, cmp.Or(e.open(w), c.Barrier()))
	if c.Rank() > 0 {
		require.Eventually(t, exists(done(c.Rank()-1)), time.Minute, time.Millisecond)
	}
	for i := range queuedCalls[c.Rank()] {
		require.NoError(t, call(i))
	}
	require.NoError(t, os.WriteFile(done(c.Rank()), nil, 0o600))
	if c.Rank() == 0 { // at long intervals, so that rank 2 usually starts to complete first
		require.Eventually(t, exists(done(2)), time.Minute, 20*time.Millisecond)
	}
	require.NoError(t, e.complete(w))
}

// In this mode, Open MPI never releases the locks that it takes under MPI_MODE_NOCHECK.
func TestAFenceLeavesNoLockBehind(t *testing.T) {
	inJob(t, testjob.MPI{Ranks: 2}, func(t *testing.T, c *mpi.Comm) {
		w, other := newWindow[int](c, fromGo, 1), 1-c.Rank()
		require.NoError(t, cmp.Or(w.Fence(), mpi.Put(w, []int{7}, other, 0), w.Fence()))
		require.NoError(t, w.WithLock(other, mpi.LockExclusive, func() error {
			require.Equal(t, 7, must(mpi.FetchAndOp(w, 0, other, 0, mpi.NoOp)))
			return nil
		}))
		require.NoError(t, w.Free())
	}, "OMPI_MCA_osc_rdma_locking_mode=on_demand")
}

// The ucx component of Open MPI 5 refuses a lock on a window that has the hint.
func TestFencesWithNoLocksOverUCX(t *testing.T) {
	testjob.InRanks(t, testjob.Hosts{Ranks: []int{1, 1}}, func(t *testing.T) {
		t.Setenv("OMPI_MCA_osc", "ucx") // here, since Hosts sets it too
		require.NoError(t, mpi.Init())
		checkFencesWithNoLocks(t, must(mpi.World()))
		require.NoError(t, mpi.Finalize())
	}, "OMPI_MCA_opal_common_ucx_tls=any", "OMPI_MCA_opal_common_ucx_devices=any", "UCX_TLS=self,sm,tcp")
}

// scratch names a file in the directory that a job's ranks share.
func scratch(name string) string { return filepath.Join(os.TempDir(), name) }

func exists(path string) func() bool { return func() bool { return errOf(os.Stat(path)) == nil } }

func TestAWindowAcrossHostsWorksOrNamesTheSetting(t *testing.T) {
	job := runMain(t, testjob.Hosts{Ranks: []int{1, 1}}, func(c *mpi.Comm) error {
		w, err := mpi.AllocateWindow[int](c, 1, nil)
		return cmp.Or(err, w.Free())
	})
	if linkedOpenMPI4() {
		require.Contains(t, job.Stderr, "set OMPI_MCA_osc=sm,ucx")
	} else {
		require.Zero(t, job.Status, job.Stderr)
	}
}

func TestAWindowTooLargeForSharedMemory(t *testing.T) {
	inJob(t, testjob.Hosts{Ranks: []int{2}, Shm: testjob.Shm64MB}, func(t *testing.T, c *mpi.Comm) {
		refused(t, errOf(mpi.AllocateSharedWindow[byte](c, 40<<20, nil)), mpi.ErrNoMem, "/dev/shm")
		first := must(mpi.AllocateSharedWindow[byte](c, 17<<20, nil))
		refused(t, errOf(mpi.AllocateWindow[byte](c, 17<<20, nil)), mpi.ErrNoMem, "--shm-size")
		require.NoError(t, first.Free())
	})
}
