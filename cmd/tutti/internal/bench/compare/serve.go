package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"runtime"

	"github.com/tutti-hpc/tutti/cmd/tutti/internal/bench"
	"github.com/tutti-hpc/tutti/collectives"
)

// serve is tutti's side of the comparison.
func serve(socket string) {
	collectives.Main(func(ctx context.Context, g *collectives.Group) error {
		conn, err := net.Dial("unix", socket)
		if err != nil {
			return err
		}
		type workload struct {
			call  string
			bytes int
		}
		timers := map[workload]bench.Timer{}
		for requests := bufio.NewReader(conn); ; {
			var w workload
			var times int
			if _, err := fmt.Fscanln(requests, &w.call, new(int), &w.bytes, new(int), &times); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if timers[w] == nil {
				maps.DeleteFunc(timers, func(old workload, _ bench.Timer) bool { return w.bytes > 0 && old.bytes > 0 }) // frees its buffers
				if timers[w], err = bench.Alone(ctx, g, plain(w.call), w.bytes); err != nil {
					return err
				}
				runtime.GC() // now, not during a batch
			}
			seconds, err := timers[w](times)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintln(conn, seconds); err != nil {
				return err
			}
		}
	})
}
