//go:build cgo && !nompi

package mpi_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/internal/plainc"
)

// twoCalls returns a round of each benchmark, which is two calls, for a job of two ranks.
func twoCalls(c *mpi.Comm) (putAndFlush, exchangeHalo func() error) {
	peer, value := 1-c.Rank(), []float64{1}
	w := must(mpi.AllocateWindow[float64](c, 1, nil))
	if err := w.Lock(peer, mpi.LockShared); err != nil {
		panic(err)
	}
	halo := make([]*mpi.Request, 4)
	for side := range 2 {
		halo[side] = must(mpi.RecvInit(c, []float64{0}, peer, 2+side))
		halo[2+side] = must(mpi.SendInit(c, []float64{1}, peer, 2+side))
	}
	return func() error { return cmp.Or(mpi.Put(w, value, peer, 0), w.Flush(peer)) },
		func() error { return cmp.Or(mpi.StartAll(halo...), mpi.WaitAll(halo...)) }
}

// BenchmarkAgainstC takes turns with C loops in the same job, and prints medians.
//
//	go test -exec 'mpirun -n 2' -run '^$' -bench AgainstC -benchtime 1x ./mpi
func BenchmarkAgainstC(b *testing.B) {
	if cmp.Or(os.Getenv("OMPI_COMM_WORLD_SIZE"), os.Getenv("PMI_SIZE")) != "2" {
		b.Skip("it needs -exec 'mpirun -n 2'")
	}
	require.NoError(b, mpi.Init())
	c := must(mpi.World())
	plainc.OpenLoops()
	putAndFlush, exchangeHalo := twoCalls(c)
	race(b, c, "two empty cgo calls", func(int) {}, func() error { plainc.Nothing(); plainc.Nothing(); return nil })
	race(b, c, "Put and Flush", plainc.PutAndFlush, putAndFlush)
	race(b, c, "StartAll and WaitAll", plainc.ExchangeHalo, exchangeHalo)
	plainc.CloseLoops()
	require.NoError(b, mpi.Finalize())
}

func race(b *testing.B, c *mpi.Comm, name string, inC func(times int), round func() error) {
	const turns, times = 1001, 300
	timed := func(loop func(times int)) float64 {
		require.NoError(b, c.Barrier())
		start := time.Now()
		loop(times)
		return float64(time.Since(start)) / times
	}
	inGo := func(times int) {
		for range times {
			if err := round(); err != nil {
				b.Fatal(err)
			}
		}
	}
	var base, added []float64
	for range turns {
		ns := timed(inC)
		base, added = append(base, ns), append(added, (timed(inGo)-ns)/2)
	}
	slices.Sort(base)
	slices.Sort(added)
	if c.Rank() == 0 {
		fmt.Printf("\n%-22s C %5.0f ns a round; Go adds %4.0f ns a call (quartiles %.0f and %.0f)\n",
			name, base[turns/2], added[turns/2], added[turns/4], added[3*turns/4])
	}
}
