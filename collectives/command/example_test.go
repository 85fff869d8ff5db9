package command_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/command"
)

// The master greets each worker, and prints the answers as they come.
func Example() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		ch, err := command.Open[string, []string](ctx, g)
		if err != nil {
			return err
		}
		if g.Rank() != command.Master {
			return serve(ctx, ch)
		}
		for worker := collectives.Rank(1); worker < g.Size(); worker++ {
			if err := ch.Send(ctx, "split these words", worker); err != nil {
				return err
			}
		}
		for range g.Size() - 1 {
			words, worker, err := ch.RecvAny(ctx)
			if err != nil {
				return err
			}
			fmt.Println("rank", worker, "says", words)
		}
		fmt.Println(g.Size()-1, "workers have answered")
		return ch.Close()
	})
	// Output: 0 workers have answered
}

func serve(ctx context.Context, ch *command.Channel[string, []string]) error {
	for {
		text, err := ch.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil // the master has closed the channel
		}
		if err != nil {
			return err
		}
		if err := ch.Reply(ctx, strings.Fields(text)); err != nil {
			return err
		}
	}
}
