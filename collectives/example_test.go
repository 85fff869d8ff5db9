package collectives_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/tutti-hpc/tutti/collectives"
)

// With no launcher, as here, a program is a job of one rank.
func ExampleMain() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		totals := []float64{1, float64(g.Rank())}
		if err := collectives.AllReduce(ctx, g, totals, collectives.Sum); err != nil {
			return err
		}
		g.Printf("%v ranks, whose numbers add up to %v", totals[0], totals[1])
		return nil
	})
	// Output: [rank 0] 1 ranks, whose numbers add up to 0
}

func ExampleOpen() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	g, err := collectives.Open(ctx)
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(g.Size(), g.Transport(), g.Close())
	// Output: 1 in-process <nil>
}

func ExampleIAllReduce() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		gradients := []float32{0.5, 0.25}
		summing := collectives.IAllReduce(ctx, g, gradients, collectives.Sum)
		fmt.Println("work that leaves gradients alone")
		if err := summing.Wait(); err != nil {
			return err
		}
		fmt.Println(gradients)
		return nil
	})
	// Output:
	// work that leaves gradients alone
	// [0.5 0.25]
}

func ExampleAllReduceFunc() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		type candidate struct {
			Loss float64
			Rank collectives.Rank
		}
		best := []candidate{{Loss: 0.125, Rank: g.Rank()}}
		err := collectives.AllReduceFunc(ctx, g, best, func(a, b candidate) candidate {
			if b.Loss < a.Loss {
				return b
			}
			return a
		})
		fmt.Printf("%+v\n", best[0])
		return err
	})
	// Output: {Loss:0.125 Rank:0}
}

func ExampleGroup_NewGroup() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		var evens []collectives.Rank
		for rank := collectives.Rank(0); rank < g.Size(); rank += 2 {
			evens = append(evens, rank)
		}
		sub, err := g.NewGroup(ctx, evens)
		if err != nil || !sub.Member() {
			return err
		}
		fmt.Println("rank", sub.Rank(), "of", sub.Size())
		return sub.Close()
	})
	// Output: rank 0 of 1
}

func ExampleGroup_Agree() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		err := errors.New("shard 7 is missing") // on any one rank
		fmt.Println(g.Agree(ctx, "to load the data", err))
		return nil
	})
	// Output: collectives: Agree: on every rank: shard 7 is missing
}

func ExampleStallError() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		err := g.Barrier(ctx)
		if stall, ok := errors.AsType[*collectives.StallError](err); ok {
			log.Println("late:", stall.Missing)
		}
		fmt.Println(err)
		return err
	})
	// Output: <nil>
}

func ExampleSendRecvAppend() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		type particle struct{ X, Y float64 }
		moving := []particle{{1, 2}, {3, 4}}
		previous, next := g.Rank().Shift(-1, g.Size()), g.Rank().Shift(+1, g.Size())
		moving, err := collectives.SendRecvAppend(ctx, g, moving[:0], previous, moving, next)
		fmt.Println(moving)
		return err
	})
	// Output: [{1 2} {3 4}]
}

func ExampleGroup_Tag() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		line := []int{0, 10, 11, 12, 0}
		below, bottom, top, above := line[:1], line[1:2], line[3:4], line[4:]
		previous, next := g.Rank().Shift(-1, g.Size()), g.Rank().Shift(+1, g.Size())
		up, down := g.Tag(1), g.Tag(2)
		err := collectives.WaitAll(
			collectives.IRecv(ctx, up, below, previous), collectives.IRecv(ctx, down, above, next),
			collectives.ISend(ctx, down, bottom, previous), collectives.ISend(ctx, up, top, next))
		fmt.Println(line)
		return err
	})
	// Output: [12 10 11 12 10]
}

// A server answers until its last client has closed the group.
func ExampleRecvAnyAppend() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		if g.Rank() > 0 {
			return collectives.Send(ctx, g, make([]float64, g.Rank()), 0)
		}
		for {
			request, from, err := collectives.RecvAnyAppend[float64](ctx, g, nil)
			if errors.Is(err, collectives.ErrPeerClosed) {
				return nil
			}
			if err != nil {
				return err
			}
			fmt.Println(len(request), "numbers from rank", from)
		}
	})
}
