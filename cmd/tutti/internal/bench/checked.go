package bench

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tutti-hpc/tutti/collectives"
)

// checked returns the workload's call of package collectives.
func (w *workload[T]) checked(ctx context.Context, g *collectives.Group) entry {
	op := map[string]collectives.Op{"sum": collectives.Sum, "min": collectives.Min, "max": collectives.Max}[w.Op]
	dst, src := w.dst, w.src
	previous, next, step := g.Rank().Shift(-1, g.Size()), g.Rank().Shift(1, g.Size()), 0
	dstParts, srcParts := w.parts(dst), w.parts(src)
	call := map[string]func() error{
		"allreduce":     func() error { return collectives.AllReduce(ctx, g, dst, op) },
		"iallreduce":    func() error { return collectives.IAllReduce(ctx, g, dst, op).Wait() },
		"reduce":        func() error { return collectives.Reduce(ctx, g, dst, op, 0) },
		"reducescatter": func() error { return collectives.ReduceScatter(ctx, g, dst, src, op) },
		"broadcast":     func() error { return collectives.Broadcast(ctx, g, dst, 0) },
		"allgather":     func() error { return collectives.AllGather(ctx, g, dst, src) },
		"alltoall":      func() error { return collectives.AllToAll(ctx, g, dst, src) },
		"allgatherv":    func() error { return collectives.AllGatherVInto(ctx, g, dstParts, src) },
		"alltoallv":     func() error { return collectives.AllToAllVInto(ctx, g, dstParts, srcParts) },
		"barrier":       func() error { return g.Barrier(ctx) },
		"pingpong": w.betweenTwo(
			func() error { return cmp.Or(collectives.Send(ctx, g, dst, 1), collectives.Recv(ctx, g, dst, 1)) },
			func() error { return cmp.Or(collectives.Recv(ctx, g, dst, 0), collectives.Send(ctx, g, dst, 0)) }),
		"halo": func() error {
			receiving, sending := collectives.IRecv(ctx, g, dst, previous), collectives.ISend(ctx, g, src, next)
			return cmp.Or(receiving.Wait(), sending.Wait())
		},
		"late": func() error {
			if step++; step%w.size == w.rank {
				compute(time.Millisecond)
			}
			return collectives.AllReduce(ctx, g, dst, op)
		},
		"overlap": w.betweenTwo(
			func() error {
				sending := collectives.ISend(ctx, g, dst, 1)
				compute(100 * time.Millisecond)
				return sending.Wait()
			},
			func() error { return collectives.Recv(ctx, g, dst, 0) }),
	}[w.Call]
	return entry{name: "tutti", inPlace: w.HasOneBuffer() || w.MayBeInPlace(), loop: Repeat(call)}
}

func (w *workload[T]) parts(buf []T) [][]T { return slices.Collect(slices.Chunk(buf, max(w.count, 1))) }

// betweenTwo returns this rank's part in a call of the first two.
func (w *workload[T]) betweenTwo(first, second func() error) func() error {
	return []func() error{first, second, func() error { return nil }}[min(w.rank, 2)]
}

func compute(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
		continue
	}
}
