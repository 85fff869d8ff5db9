//go:build cgo && !nompi

// Overhead measures what package mpi adds to the same calls made from a C loop
// in the same process. Run it on 2 ranks of an idle machine.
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
const batches, calls = 301, 1000

type contest struct {
	name string
	inC  func()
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
		{"Allreduce", func() { plainc.AllreduceLoop(calls) }, func(int) error { return mpi.Allreduce(c, in, out, mpi.Sum) }},
		{"Bcast", func() { plainc.BcastLoop(calls) }, func(i int) error { return mpi.Bcast(c, out, mpi.Rank(i%2)) }},
		{"Send+Recv, against MPI_Recv", func() { plainc.PingPongLoop(calls, me, false) }, pingPong},
		{"Send+Recv, against MPI_Mrecv", func() { plainc.PingPongLoop(calls, me, true) }, pingPong},
		{"Irecv+Isend+WaitAll", func() { plainc.ExchangeLoop(calls, me) }, exchange},
	} {
		if err := k.measure(c); err != nil {
			return err
		}
	}
	return nil
}

func (k contest) measure(c *mpi.Comm) error {
	var base, extra []time.Duration
	for range batches {
		start := time.Now()
		k.inC()
		middle := time.Now()
		for i := range calls {
			if err := k.inGo(i); err != nil {
				return err
			}
		}
		base, extra = append(base, middle.Sub(start)), append(extra, time.Since(middle)-middle.Sub(start))
	}
	if c.Rank() == 0 {
		fmt.Printf("%-30s C %4d ns, Go %+4d ns\n", k.name, median(base)/calls, median(extra)/calls)
	}
	return nil
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
