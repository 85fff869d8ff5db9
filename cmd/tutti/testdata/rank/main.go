// Rank is a job for the tests of tutti run. Its argument says what it does.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/tutti-hpc/tutti/collectives"
)

func main() {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		switch os.Args[1] {
		case "size":
			fmt.Printf("a job of %d\n", g.Size())
		case "start": // the rest of the arguments
			child := exec.Command(os.Args[2], os.Args[3:]...)
			child.Stdout, child.Stderr = os.Stdout, os.Stderr
			return errors.Join(child.Run(), g.Barrier(ctx))
		case "save": // rank 1 gives up at a signal, and rank 0 takes its time
			fmt.Println("ready")
			if <-ctx.Done(); g.Rank() == 1 {
				return ctx.Err()
			}
			time.Sleep(3 * time.Second)
			fmt.Println("saved")
			os.Exit(0)
		case "fail": // rank 1 does, and the others follow with a status of their own
			if g.Rank() == 1 {
				return errors.New("bad input")
			}
			_ = g.Barrier(ctx)
			os.Exit(3)
		case "vanish":
			if g.Rank() == 1 {
				os.Exit(0)
			}
			return g.Barrier(ctx)
		}
		return nil
	})
}
