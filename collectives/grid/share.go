package grid

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// Neighbours on one host pack their faces straight into memory that both see, and send
// only the stamp. A message would be copied once or twice more.
//
// A link has two buffers, which its ranks trade after each update. So each packs into
// the one that it has just unpacked, whose cache lines it has, and which the other has
// finished with.
const (
	minSharedFace = 1 << 10
	maxRegions    = 4096 // in a process, which has only so many mappings
)

var regions atomic.Int32

// An offer comes from the lower rank of a link. Its address is zero if it has no region.
type offer struct {
	Address shm.Address
	Node    int
}

// shareFaces is collective. A link that cannot have shared memory keeps to messages.
func (a *Array[T]) shareFaces(ctx context.Context) error {
	g := a.grid
	if !g.group.SharedMemory() {
		return nil
	}
	for d := range g.dims {
		var lower, upper *link[T]
		for i := range a.update.links {
			switch l := &a.update.links[i]; {
			case l.dim != d || l.face.outgoing == nil || l.face.size() < minSharedFace:
			case l.upper:
				upper = l
			default:
				lower = l
			}
		}
		if err := a.shareAlong(ctx, lower, upper); err != nil {
			return g.fail(err)
		}
	}
	return nil
}

// shareAlong makes an offer to the upper neighbour, and answers that of the lower.
// Either may be nil.
func (a *Array[T]) shareAlong(ctx context.Context, lower, upper *link[T]) error {
	if upper == nil {
		return a.answer(ctx, lower)
	}
	var region *shm.Region
	mine, taken, halos := offer{Node: a.grid.node}, []bool{false}, a.grid.halos
	if regions.Load() < maxRegions {
		region, mine.Address, _ = shm.System{}.Create(2 * upper.face.size())
	}
	err := collectives.Send(ctx, halos.Tag(offerTag), []offer{mine}, upper.peer)
	if err == nil {
		err = a.answer(ctx, lower)
	}
	if err == nil {
		err = collectives.Recv(ctx, halos.Tag(answerTag), taken, upper.peer)
	}
	if region != nil {
		if region.Unlist(); taken[0] {
			a.use(region, &upper.face, 1)
		} else {
			region.Unmap()
		}
	}
	return err
}

func (a *Array[T]) answer(ctx context.Context, lower *link[T]) error {
	if lower == nil {
		return nil
	}
	theirs, halos := make([]offer, 1), a.grid.halos
	if err := collectives.Recv(ctx, halos.Tag(offerTag), theirs, lower.peer); err != nil {
		return err
	}
	if theirs[0].Node == a.grid.node && theirs[0].Address != (shm.Address{}) {
		if region, err := (shm.System{}).Attach(theirs[0].Address, 2*lower.face.size()); err == nil {
			a.use(region, &lower.face, 0)
		}
	}
	return collectives.Send(ctx, halos.Tag(answerTag), []bool{lower.face.shared}, lower.peer)
}

// size is that of the cells in bytes, in whole cache lines.
func (t *transfer[T]) size() int { return (len(elem.Bytes(t.out.cells)) + 63) &^ 63 }

// use moves a transfer's cells to a region, which lasts as long as the array. Those that
// go out start in the given half.
func (a *Array[T]) use(r *shm.Region, t *transfer[T], half int) {
	regions.Add(1)
	runtime.AddCleanup(a, func(r *shm.Region) {
		r.Unmap()
		regions.Add(-1)
	}, r)
	cells, size := len(t.out.cells), t.size()
	t.out, t.in, t.shared = newPacket[T](0), newPacket[T](0), true
	t.out.cells, t.in.cells = elem.As[T](r.Bytes[half*size:])[:cells], elem.As[T](r.Bytes[(1-half)*size:])[:cells]
}
