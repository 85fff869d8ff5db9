// Command tasks counts the primes below a limit. Rank 0 hands out ranges over a
// command channel, each to the first worker that is free, and adds up the results.
//
//	tutti run -n 4 --transport tcp -- ./tasks -below 10000000
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/command"
)

// A task is the numbers from From up to, but not including, To.
type task struct{ From, To uint64 }

type result struct{ Count, Largest uint64 }

type channel = command.Channel[task, result]

const taskSize = 10_000

func main() {
	limit := flag.Uint64("below", 1_000_000, "count the primes below this number")
	flag.Parse()
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		if g.Size() < 2 {
			return errors.New("a master needs workers: start 2 ranks or more")
		}
		ch, err := command.Open[task, result](ctx, g)
		if err != nil {
			return err
		}
		if g.Rank() != command.Master {
			return work(ctx, ch)
		}
		total, err := direct(ctx, ch, g.Size(), *limit)
		if err != nil {
			return err
		}
		fmt.Printf("%d primes below %d, the largest %d\n", total.Count, *limit, total.Largest)
		return ch.Close()
	})
}

// direct keeps every worker busy with one task until none is left.
func direct(ctx context.Context, ch *channel, ranks collectives.Rank, limit uint64) (total result, err error) {
	var next uint64
	busy := 0
	assign := func(worker collectives.Rank) error {
		if next == limit {
			return nil
		}
		t := task{next, next + min(taskSize, limit-next)}
		next, busy = t.To, busy+1
		return ch.Send(ctx, t, worker)
	}
	for worker := collectives.Rank(1); worker < ranks; worker++ {
		if err := assign(worker); err != nil {
			return total, err
		}
	}
	for ; busy > 0; busy-- {
		r, worker, err := ch.RecvAny(ctx)
		if err != nil {
			return total, err
		}
		total = result{total.Count + r.Count, max(total.Largest, r.Largest)}
		if err := assign(worker); err != nil {
			return total, err
		}
	}
	return total, nil
}

// work does tasks until the master closes the channel.
func work(ctx context.Context, ch *channel) error {
	for {
		t, err := ch.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := ch.Reply(ctx, t.search()); err != nil {
			return err
		}
	}
}

func (t task) search() (r result) {
	for n := t.From; n < t.To; n++ {
		if isPrime(n) {
			r = result{r.Count + 1, n}
		}
	}
	return r
}

func isPrime(n uint64) bool {
	for d := uint64(2); d*d <= n; d++ {
		if n%d == 0 {
			return false
		}
	}
	return n >= 2
}
