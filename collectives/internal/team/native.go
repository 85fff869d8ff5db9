package team

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/msgalgo"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
)

// MinNative is the least payload that goes to the transport's own collectives.
// Below it, the barrier that they need costs more than they could gain.
const MinNative = 256 << 10

// nativeSegment keeps the library's temporary buffers small, and shows whether
// a long call is getting on.
const nativeSegment = 4 << 20

// peers are msgalgo.Peers with native collectives, made on first use.
type peers struct {
	*msgalgo.Peers
	native transport.Native
}

func (p *peers) free() error {
	if p.native == nil {
		return nil
	}
	return p.native.Free()
}

func (t *Team) allReduceAmong(among *peers, c *call.Call, buf []byte) error {
	if !t.reducesNatively(among, c, buf) {
		return among.AllReduce(buf, c.Type.Size, c.Kernel)
	}
	return t.natively(among, buf, func(segment []byte) error {
		return among.native.AllReduce(segment, c.Type.Kind, c.Op.Combiner())
	})
}

func (t *Team) reduceAmong(among *peers, c *call.Call, buf []byte, root int) error {
	if !t.reducesNatively(among, c, buf) {
		return among.Reduce(buf, c.Type.Size, c.Kernel, root)
	}
	return t.natively(among, buf, func(segment []byte) error {
		return among.native.Reduce(segment, c.Type.Kind, c.Op.Combiner(), root)
	})
}

func (t *Team) broadcastAmong(among *peers, buf []byte, root int) error {
	if t.provider(among, buf) == nil {
		return among.Broadcast(buf, root)
	}
	return t.natively(among, buf, func(segment []byte) error { return among.native.Broadcast(segment, root) })
}

// provider returns the transport if it should carry buf by its own collectives.
func (t *Team) provider(among *peers, buf []byte) transport.NativeProvider {
	if len(buf) < MinNative || len(among.Members) == 1 {
		return nil
	}
	provider, _ := t.Job.Net.(transport.NativeProvider)
	return provider
}

func (t *Team) reducesNatively(among *peers, c *call.Call, buf []byte) bool {
	provider := t.provider(among, buf)
	return provider != nil && provider.ReducesRight(c.Type.Kind, c.Op.Combiner())
}

func (t *Team) natively(among *peers, buf []byte, run func(segment []byte) error) error {
	if among.native == nil {
		err := t.create(among, func() (err error) {
			among.native, err = t.provider(among, buf).NewNative(among.Members)
			return err
		})
		if err != nil {
			return err
		}
	}
	// A rank may give up just as the others see its part of the agreement. It
	// never joins this barrier, so they do not enter what they could not leave.
	if err := among.Barrier(); err != nil {
		return err
	}
	for _, segment := range call.Segments(buf, nativeSegment, 1) {
		if err := t.uninterruptibly(func() error { return run(segment) }); err != nil {
			return err
		}
		t.Context.NoteMoved()
	}
	return nil
}

// Create runs a function that makes something native for the whole team. It
// follows a Run, as part of the same call.
func (t *Team) Create(create func() error) error { return t.end(t.create(&t.all, create)) }

// create keeps two creations among the same members apart, which MPI could not
// tell from each other. Their lowest rank lets one through at a time.
func (t *Team) create(among *peers, create func() error) error {
	if t.Job.Net.Rank() == slices.Min(among.Members) {
		t.Job.creatingNative.Lock()
		defer t.Job.creatingNative.Unlock()
	}
	if err := among.Barrier(); err != nil {
		return err
	}
	if err := t.uninterruptibly(create); err != nil {
		return err
	}
	return among.Barrier()
}

// uninterruptibly runs a call of the transport's that cannot be cancelled. If
// it has to end and does not, the job ends instead.
func (t *Team) uninterruptibly(run func() error) error {
	const watchAfter = 100 * time.Millisecond
	var returned atomic.Bool
	watched := make(chan struct{})
	watcher := time.AfterFunc(watchAfter, func() {
		defer close(watched)
		hasReturned := progress.When(&t.Context.Changed, returned.Load)
		if reason := t.waiter.Await(t.Job.Net.Rank(), hasReturned, progress.Passive); reason != nil {
			report := t.fail(reason)
			if !t.Job.Endpoint.Engine.Wait(context.Background(), hasReturned, progress.Passive, match.Grace) {
				t.Job.Net.Abort(fmt.Errorf("%w; MPI cannot give the buffer back", report))
			}
		}
	})
	err := run()
	returned.Store(true)
	if !watcher.Stop() {
		t.Context.Changed.Notify()
		<-watched
	}
	return err
}
