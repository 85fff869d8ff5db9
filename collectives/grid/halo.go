package grid

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tutti-hpc/tutti/collectives"
)

// A Stencil says how much of the halo an update fills.
type Stencil uint8

// The stencils. Corners takes a further round of short messages for each dimension
// after the first.
const (
	Faces   Stencil = iota + 1 // the cells beside the block, along one dimension at a time
	Corners                    // all of it: faces, edges and corners
)

func (s Stencil) String() string {
	switch s {
	case Faces:
		return "Faces"
	case Corners:
		return "Corners"
	}
	return fmt.Sprintf("Stencil(%d)", s)
}

// A haloUpdate is an array's update under way, and the memory for the next.
type haloUpdate[T any] struct {
	links   []link[T]
	ctx     context.Context
	data    []T
	stamp   stamp
	failure error // a mismatch or a bad argument
}

// UpdateHalo fills the halo with the cells of the neighbouring blocks. Halo cells beyond
// an edge that is not periodic are left alone, for the caller's boundary condition.
//
// It is collective, but ranks wait for their neighbours only. So only those that needed
// the cells of a rank that updates another array, or with another stencil, get
// [collectives.ErrMismatch]. Any other error, the end of ctx included, closes the grid
// on this rank, which in turn ends its neighbours' updates with [collectives.ErrBroken].
// After an error the block is unchanged, and the halo undefined.
func (a *Array[T]) UpdateHalo(ctx context.Context, s Stencil) error {
	err := a.startHalo(ctx, s)
	if err == nil {
		err = a.waitHalo()
	}
	return report("UpdateHalo", err)
}

// StartHalo starts an [Array.UpdateHalo] with the cells as they are now. Until
// [Array.WaitHalo] the halo stays as it is, and the caller may read all of Data and
// write the block. Several arrays may be under way at once, started in the same order
// on every rank. After an error there is nothing to wait for.
func (a *Array[T]) StartHalo(ctx context.Context, s Stencil) error {
	return report("StartHalo", a.startHalo(ctx, s))
}

// WaitHalo ends the update that [Array.StartHalo] started.
func (a *Array[T]) WaitHalo() error { return report("WaitHalo", a.waitHalo()) }

func (a *Array[T]) startHalo(ctx context.Context, s Stencil) error {
	u := &a.update
	switch {
	case u.ctx != nil:
		return errors.New("the array's last update has not been waited for")
	case a.grid.ended != nil:
		return a.grid.ended
	case ctx.Err() != nil: // a rank that is its own neighbour would never notice
		return a.grid.fail(ctx.Err())
	}
	u.ctx, u.data, u.stamp, u.failure = ctx, a.Data, stamp{a.number, s}, a.checkData()
	if s != Faces && s != Corners {
		u.failure = fmt.Errorf("%v is neither Faces nor Corners", s)
	}
	for i := range u.links {
		u.start(&u.links[i].face, u.links[i].peer)
	}
	if u.failure != nil {
		return a.waitHalo() // the neighbours hear of it
	}
	return nil
}

func (a *Array[T]) waitHalo() error {
	u := &a.update
	if u.ctx == nil {
		return errors.New("no update of the array has been started")
	}
	err := cmp.Or(a.grid.ended, u.finishFaces())
	for d := 1; d < len(a.shape) && u.stamp.stencil == Corners && err == nil; d++ {
		err = u.exchangeRims(d)
	}
	if u.ctx, u.data = nil, nil; err != nil {
		return a.grid.fail(err)
	}
	return u.failure
}

// fail closes the grid, whose messages are now out of step. That ends those under way.
func (g *Grid) fail(cause error) error {
	if g.ended == nil {
		if g.ended = cause; !errors.Is(cause, collectives.ErrBroken) && !errors.Is(cause, collectives.ErrClosed) {
			g.ended = fmt.Errorf("%w: %w", collectives.ErrBroken, cause)
		}
		g.ended = errors.Join(g.ended, g.halos.Close())
	}
	return g.ended
}

func (u *haloUpdate[T]) start(t *transfer[T], peer collectives.Rank) {
	if t.incoming != nil {
		t.receiving = *collectives.IRecv(u.ctx, t.incoming, t.in.bytes, peer)
	}
	if *t.out.stamp = (stamp{}); u.failure == nil {
		pack(t.out.cells, u.data, t.from)
		*t.out.stamp = u.stamp
	}
	if t.outgoing != nil {
		t.sending = *collectives.ISend(u.ctx, t.outgoing, t.out.bytes, peer)
	}
}

// finish reports whether both ranks stamped the transfer alike, which both see.
func (u *haloUpdate[T]) finish(t *transfer[T], peer collectives.Rank) (agreed bool, err error) {
	received, sent := t.receiving.Wait(), t.sending.Wait()
	misfit := errors.Is(received, collectives.ErrMismatch)
	switch {
	case sent != nil || received != nil && !misfit:
		return false, cmp.Or(sent, received)
	case u.failure != nil:
	case misfit:
		u.failure = u.mismatch(peer, "updates another array")
	case *t.in.stamp == stamp{}:
		u.failure = u.mismatch(peer, "has failed")
	case *t.in.stamp != u.stamp:
		u.failure = u.mismatch(peer, fmt.Sprintf("updates array %d with %v", t.in.stamp.array, t.in.stamp.stencil))
	default:
		unpack(t.in.cells, u.data, t.into)
	}
	if agreed = !misfit && *t.in.stamp == *t.out.stamp && *t.in.stamp != (stamp{}); agreed && t.shared {
		t.in.cells, t.out.cells = t.out.cells, t.in.cells
	}
	return agreed, nil
}

func (u *haloUpdate[T]) mismatch(peer collectives.Rank, does string) error {
	return fmt.Errorf("%w: this rank updates the grid's array %d with %v, but its neighbour, rank %d, %s",
		collectives.ErrMismatch, u.stamp.array, u.stamp.stencil, peer, does)
}

// finishFaces goes on after a mismatch, so that the grid stays in step.
func (u *haloUpdate[T]) finishFaces() (err error) {
	for i := 0; i < len(u.links) && err == nil; i++ {
		l := &u.links[i]
		l.agreed, err = u.finish(&l.face, l.peer)
	}
	return err
}

func (u *haloUpdate[T]) exchangeRims(dim int) (err error) {
	for i := range u.links {
		if l := &u.links[i]; l.hasRim(dim) {
			u.start(&l.rim, l.peer)
		}
	}
	for i := 0; i < len(u.links) && err == nil; i++ {
		if l := &u.links[i]; l.hasRim(dim) {
			_, err = u.finish(&l.rim, l.peer)
		}
	}
	return err
}

func (l *link[T]) hasRim(dim int) bool { return l.dim == dim && l.agreed && len(l.rim.from) > 0 }
