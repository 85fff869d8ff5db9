package bench

import (
	"context"
	"fmt"
	"unsafe"

	"github.com/tutti-hpc/tutti/collectives"
)

type element interface {
	float64 | float32 | int64 | int32
}

// enter returns a case's contenders, by element type, once each has given the
// right result.
var enter = map[string]func(ctx context.Context, g *collectives.Group, c Case, bytes int, besideC bool) ([]Contender, error){
	"float64": contenders[float64], "float32": contenders[float32], "int64": contenders[int64], "int32": contenders[int32],
}

// A workload is a case with its buffers.
type workload[T element] struct {
	Case
	rank, size int
	count      int // in one block
	dst, src   []T
}

// An entry is a way to run a workload.
type entry struct {
	name    string
	inPlace bool // its input is in dst
	loop    Loop
}

func contenders[T element](ctx context.Context, g *collectives.Group, c Case, bytes int, besideC bool) (all []Contender, err error) {
	if c.UpdatesHalo() {
		return haloContenders(ctx, g, c, bytes, besideC)
	}
	w := workload[T]{Case: c, rank: int(g.Rank()), size: int(g.Size()), count: bytes / int(unsafe.Sizeof(T(0)))}
	dstBlocks, srcBlocks := c.blocks(w.size)
	w.dst, w.src = make([]T, dstBlocks*w.count), make([]T, srcBlocks*w.count)

	var entries []entry
	if !c.Binding {
		entries = append(entries, w.checked(ctx, g))
	}
	if besideC {
		entries = append(entries, w.onMPI()...)
	}
	for _, e := range entries {
		if err := g.Agree(ctx, "on the result of "+e.name, w.verify(e)); err != nil {
			return nil, err
		}
		all = append(all, Contender{Name: e.name, Time: w.timer(ctx, g, e, bytes)})
	}
	// Zeros stay zeros, however often they are summed in place.
	clear(w.dst)
	clear(w.src)
	return all, nil
}

// timer returns this rank's times alone.
func (w *workload[T]) timer(ctx context.Context, g *collectives.Group, e entry, bytes int) Timer {
	if w.Call == "overlap" {
		// One message is a whole batch, and only its receiver's time counts.
		return func(int) (float64, error) {
			seconds, err := e.loop.together(ctx, g, 1)
			if w.rank != 1 {
				seconds = 0
			}
			return seconds, err
		}
	}
	var rewrite func()
	if w.Rewritten(bytes, w.size) > 0 {
		rewrite = func() { clear(w.inputOf(e)) }
	}
	return func(times int) (float64, error) { return e.loop.Time(ctx, g, rewrite, times) }
}

func (w *workload[T]) inputOf(e entry) []T {
	if e.inPlace {
		return w.dst
	}
	return w.src
}

// input is element i of a rank's input: small, so that sums are exact.
func input[T element](rank, i int) T { return T((i*7 + rank*13) & 63) }

// verify makes one call on known input, and checks a spread of the output.
func (w *workload[T]) verify(e entry) error {
	clear(w.dst)
	in := w.inputOf(e)
	for i := range in {
		in[i] = input[T](w.rank, i)
	}
	if err := e.loop(1); err != nil {
		return err
	}
	if w.Call == "reduce" && w.rank > 0 || (w.Call == "pingpong" || w.Call == "overlap") && w.rank > 1 {
		return nil
	}
	for i := len(w.dst) - 1; i >= 0; i -= 1 + len(w.dst)/100_003 {
		if want := w.output(i); w.dst[i] != want {
			return fmt.Errorf("element %d is %v, not %v", i, w.dst[i], want)
		}
	}
	return nil
}

func (w *workload[T]) output(i int) T {
	switch w.Call {
	case "broadcast", "pingpong", "overlap":
		return input[T](0, i)
	case "halo":
		return input[T]((w.rank+w.size-1)%w.size, i)
	case "allgather", "allgatherv":
		return input[T](i/w.count, i%w.count)
	case "alltoall", "alltoallv":
		return input[T](i/w.count, w.rank*w.count+i%w.count)
	case "reducescatter":
		i += w.rank * w.count
	}
	result := input[T](0, i)
	for rank := 1; rank < w.size; rank++ {
		switch v := input[T](rank, i); w.Op {
		case "sum":
			result += v
		case "min":
			result = min(result, v)
		case "max":
			result = max(result, v)
		}
	}
	return result
}
