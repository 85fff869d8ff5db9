//go:build cgo && !nompi

package overmpi

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/world"
)

const (
	serialSize = 8 // a frame ends with its number among its sender's
	// maxFramesPerPoll keeps a flood from holding up the rank that polls.
	maxFramesPerPoll = 64
)

// An inbox receives frames from any rank, usually with one receive. That one
// sticks if its sender stops in the middle of a frame; then another is added,
// and serial numbers keep each sender's frames in order.
type inbox struct {
	comm      *mpi.Comm
	receives  []*receive
	made      time.Time
	polled    time.Duration
	next      []uint64 // each rank's next serial number
	early     map[serial][]byte
	delivered uint64
}

type receive struct {
	buf     []byte
	request *mpi.Request // nil until it is posted
}

type serial struct {
	from   world.Rank
	number uint64
}

func newInbox(comm *mpi.Comm) *inbox {
	in := &inbox{comm: comm, made: time.Now(), next: make([]uint64, comm.Size()), early: map[serial][]byte{}}
	in.addReceive()
	return in
}

func (in *inbox) addReceive() {
	in.receives = append(in.receives, &receive{buf: make([]byte, transport.MaxFrame+serialSize)})
}

// deliver stops at the first frame for a rank that polls all the time: it has
// work to do, and looking for another costs MPI a round of system calls.
func (in *inbox) deliver(h transport.Handler) error {
	last := in.polled
	if in.polled = time.Since(in.made); in.polled-last < time.Millisecond/2 {
		_, err := in.deliverOne(h)
		return err
	}
	for range maxFramesPerPoll {
		found, err := in.deliverOne(h)
		if !found && err == nil {
			// A frame can only be waiting if every receive is stuck.
			if _, found, err = mpi.Iprobe[byte](in.comm, mpi.AnySource, frameTag); found {
				in.addReceive()
			}
		}
		if !found || err != nil {
			return err
		}
	}
	return nil
}

func (in *inbox) deliverOne(h transport.Handler) (found bool, err error) {
	for i, r := range in.receives {
		if r.request == nil {
			if r.request, err = mpi.Irecv(in.comm, r.buf, mpi.AnySource, frameTag); err != nil {
				return false, err
			}
		}
		status, done, err := r.request.Test()
		if err != nil {
			return false, err
		}
		if done {
			if r.request = nil; len(in.receives) > 1 {
				in.receives = slices.Delete(in.receives, i, i+1)
			}
			end := status.Bytes - serialSize
			in.arrive(h, serial{status.Source, binary.LittleEndian.Uint64(r.buf[end:])}, r.buf[:end])
			return true, nil
		}
	}
	return false, nil
}

func (in *inbox) arrive(h transport.Handler, s serial, frame []byte) {
	if s.number != in.next[s.from] {
		in.early[s] = slices.Clone(frame)
		return
	}
	for ok := true; ok; {
		h.Frame(s.from, frame)
		in.delivered++
		s.number++
		frame, ok = in.early[s]
		delete(in.early, s)
	}
	in.next[s.from] = s.number
}

func (in *inbox) close() (err error) {
	for _, r := range in.receives {
		if r.request != nil {
			_, failure := r.request.Cancel()
			err = errors.Join(err, failure)
		}
	}
	return err
}
