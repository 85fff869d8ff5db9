package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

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
		var buf []float64
		for requests := bufio.NewReader(conn); ; {
			var kind, bytes, times int
			if _, err := fmt.Fscanln(requests, &kind, &bytes, &times); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if bytes/8 > len(buf) {
				buf = slices.Repeat([]float64{0}, bytes/8)
			}
			buf := buf[:bytes/8]
			call := func() error { return collectives.AllReduce(ctx, g, buf, collectives.Sum) }
			if kind == barrier {
				call = func() error { return g.Barrier(ctx) }
			}
			seconds, err := bench.Repeat(call).Time(ctx, g, times)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintln(conn, seconds); err != nil {
				return err
			}
		}
	})
}
