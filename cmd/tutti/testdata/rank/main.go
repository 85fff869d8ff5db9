// Rank is a job for the tests of tutti run. Its argument says what it does.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/tutti-hpc/tutti/collectives"
)

// giveUp opens the job twice under a deadline, while rank 1 stays away.
func giveUp() {
	for range 2 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		_, err := collectives.Open(ctx, collectives.WithStallWarning(50*time.Millisecond),
			collectives.WithLogger(slog.New(slog.NewTextHandler(os.Stdout, nil))))
		cancel()
		fmt.Println("deadline:", errors.Is(err, context.DeadlineExceeded))
	}
	os.Exit(4)
}

func main() {
	if os.Args[1] == "give-up" {
		giveUp()
	}
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		switch os.Args[1] {
		case "size":
			fmt.Printf("a job of %d\n", g.Size())
		case "trace":
			fmt.Printf("[%s]\n", os.Getenv("TUTTI_TRACE"))
		case "exec": // the rest of the arguments
			return syscall.Exec(os.Args[2], os.Args[2:], os.Environ())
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
		case "close": // rank 1 does, and is slow to give its status
			if g.Rank() == 1 {
				_ = g.Close()
				_ = os.WriteFile("closed", nil, 0o600)
				time.Sleep(500 * time.Millisecond)
				os.Exit(42)
			}
			for _, err := os.Stat("closed"); err != nil; _, err = os.Stat("closed") {
				time.Sleep(time.Millisecond)
			}
			return g.Barrier(ctx)
		case "vanish":
			if g.Rank() == 1 {
				os.Exit(0)
			}
			return g.Barrier(ctx)
		}
		return nil
	})
}
