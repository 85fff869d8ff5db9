//go:build cgo && !nompi

// Overhead measures what package mpi adds to the same calls made from a C loop
// in the same process, beside what one bare cgo call for each adds. Run it on 2 ranks of an idle machine.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/mpi/internal/plainc"
)

// The contenders alternate in short batches, because the machine's speed drifts.
// Much shorter ones would mislead: after each long C call, the Go runtime's
// monitor thread wakes often for a millisecond, at the expense of the Go loop.
const batches, calls = 21, 10000

type contest struct {
	name string
	inC  func(first, n int)
	inGo func(i int) error
}

func main() { mpi.Main(run) }

func run(c *mpi.Comm) error {
	if c.Size() != 2 {
		return errors.New("run this on 2 ranks")
	}
	me, peer := int(c.Rank()), 1-c.Rank()
	in, out := []float64{0}, []float64{1}
	pingPong := func(i int) error {
		if i%2 == me {
			return mpi.Send(c, out, peer, 0)
		}
		_, err := mpi.Recv(c, in, peer, 0)
		return err
	}
	exchange := func(int) error {
		recv, recvErr := mpi.Irecv(c, in, peer, 0)
		send, sendErr := mpi.Isend(c, out, peer, 0)
		return cmp.Or(recvErr, sendErr, mpi.WaitAll(recv, send))
	}
	for _, k := range []contest{
		{"Allreduce", func(_, n int) { plainc.AllreduceLoop(n) }, func(int) error { return mpi.Allreduce(c, in, out, mpi.Sum) }},
		{"Bcast", plainc.BcastLoop, func(i int) error { return mpi.Bcast(c, out, mpi.Rank(i%2)) }},
		{"Send+Recv, against MPI_Recv", func(first, n int) { plainc.PingPongLoop(first, n, me, false) }, pingPong},
		{"Send+Recv, against MPI_Mrecv", func(first, n int) { plainc.PingPongLoop(first, n, me, true) }, pingPong},
		{"Irecv+Isend+WaitAll", func(_, n int) { plainc.ExchangeLoop(n, me) }, exchange},
	} {
		if err := k.measure(c); err != nil {
			return err
		}
	}
	return nil
}

func (k contest) measure(c *mpi.Comm) error {
	var inC, byCgo, byGo []time.Duration
	for range batches {
		start := time.Now()
		k.inC(0, calls)
		base := time.Since(start)

		start = time.Now()
		for i := range calls {
			k.inC(i, 1)
		}
		bare := time.Since(start)

		start = time.Now()
		for i := range calls {
			if err := k.inGo(i); err != nil {
				return err
			}
		}
		inC, byCgo, byGo = append(inC, base), append(byCgo, bare-base), append(byGo, time.Since(start)-base)
	}
	if c.Rank() == 0 {
		fmt.Printf("%-30s C loop %4d ns, bare cgo %+4d ns, mpi %+4d ns\n",
			k.name, median(inC)/calls, median(byCgo)/calls, median(byGo)/calls)
	}
	return nil
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
