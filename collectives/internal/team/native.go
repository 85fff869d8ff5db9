package team

import (
	"fmt"
	"slices"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/post"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/collectives/internal/wire"
)

// MinNative is the least payload that goes to the transport's own collectives.
// Below it, the barrier that they need costs more than they could gain.
const MinNative = 256 << 10

// nativeSegment keeps the library's temporary buffers small, and shows whether
// a long call is getting on.
const nativeSegment = 4 << 20

// A circle is a wire.Circle with native collectives, made on first use.
type circle struct {
	wire.Circle
	native transport.Native
}

func (c *circle) free() error {
	if c.native == nil {
		return nil
	}
	return c.native.Free()
}

func (t *Team) allReduceOver(over *circle, c *call.Call) error {
	if !t.reducesNatively(over, c, c.Dst.Data) {
		return over.AllReduce(c.Dst.Data, c.Type.Size, c.Kernel)
	}
	return t.natively(over, c.Dst.Data, func(segment []byte) error {
		return over.native.AllReduce(segment, c.Type.Kind, c.Op)
	})
}

func (t *Team) reduceOver(over *circle, c *call.Call, buf []byte, root int) error {
	if !t.reducesNatively(over, c, buf) {
		return over.Reduce(buf, c.Type.Size, c.Kernel, root)
	}
	return t.natively(over, buf, func(segment []byte) error {
		return over.native.Reduce(segment, c.Type.Kind, c.Op, root)
	})
}

func (t *Team) broadcastOver(over *circle, buf []byte, root int) error {
	if t.provider(over, buf) == nil {
		return over.Broadcast(buf, root)
	}
	return t.natively(over, buf, func(segment []byte) error { return over.native.Broadcast(segment, root) })
}

// provider returns the transport if it should carry buf by its own collectives.
func (t *Team) provider(over *circle, buf []byte) transport.NativeProvider {
	if len(buf) < MinNative || len(over.Members) == 1 {
		return nil
	}
	provider, _ := t.Job.Net.(transport.NativeProvider)
	return provider
}

func (t *Team) reducesNatively(over *circle, c *call.Call, buf []byte) bool {
	provider := t.provider(over, buf)
	return provider != nil && provider.ReducesRight(c.Type.Kind, c.Op)
}

func (t *Team) natively(over *circle, buf []byte, run func(segment []byte) error) error {
	if over.native == nil {
		err := t.create(over, func() (err error) {
			over.native, err = t.provider(over, buf).NewNative(over.Members)
			return err
		})
		if err != nil {
			return err
		}
	}
	// A rank may give up just as the others see its part of the agreement. It
	// never joins this barrier, so they do not enter what they could not leave.
	if err := over.Barrier(); err != nil {
		return err
	}
	for _, segment := range call.Segments(buf, nativeSegment, 1) {
		if err := t.uninterruptibly(func() error { return run(segment) }); err != nil {
			return err
		}
	}
	return nil
}

// Create runs a function that makes something native for the whole team. It
// follows a Run, as part of the same call.
func (t *Team) Create(create func() error) error { return t.create(&t.all, create) }

// create keeps two creations among the same members apart, which MPI could not
// tell from each other. Their lowest rank lets one through at a time.
func (t *Team) create(over *circle, create func() error) error {
	if t.Job.Net.Rank() == slices.Min(over.Members) {
		t.Job.creating.Lock()
		defer t.Job.creating.Unlock()
	}
	if err := over.Barrier(); err != nil {
		return err
	}
	if err := t.uninterruptibly(create); err != nil {
		return err
	}
	return over.Barrier()
}

// uninterruptibly runs a call of the transport's that cannot be cancelled. If
// it has to end and does not, the job ends instead.
func (t *Team) uninterruptibly(run func() error) error {
	const interval = 100 * time.Millisecond
	start := time.Now()
	returned, watched := make(chan struct{}), make(chan struct{})
	returnsWithin := func(d time.Duration) bool {
		select {
		case <-returned:
			return true
		case <-time.After(d):
			return false
		}
	}
	watchdog := time.AfterFunc(interval, func() {
		defer close(watched)
		for !returnsWithin(interval) {
			if reason := t.Check(t.Job.Net.Rank(), time.Since(start)); reason != nil {
				if report := t.Fail(reason); !returnsWithin(post.Grace) {
					t.Job.Net.Abort(fmt.Errorf("%w; MPI cannot give the buffer back", report))
				}
			}
		}
	})
	err := run()
	if close(returned); !watchdog.Stop() {
		<-watched
	}
	if err != nil {
		return t.Fail(err)
	}
	return nil
}
