//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/world"
)

// Rank numbers a process within a communicator, from 0.
type Rank = world.Rank

// NoColor leaves the caller of [Comm.Split] out of every part.
const NoColor = -1

// Comm is a communicator: an ordered set of ranks whose messages are separate
// from all others.
type Comm struct {
	handle     C.tutti_handle
	rank, size Rank
	users      gate // calls in progress
	holders    gate // nonblocking collectives in progress, which Open MPI cannot finish on a freed handle
	yielder    yielder
	edges      *edges // nil unless it is a grid or a graph
	borrowed   bool   // the handle is not this package's to free
}

// wrap makes a Comm of handle, and nil of the null handle.
func wrap(handle C.tutti_handle) (*Comm, error) {
	if handle == 0 {
		return nil, nil
	}
	var (
		rank, size C.int
		inter      C.bool
	)
	if err := check(C.tutti_comm_adopt(handle, &rank, &size, &inter)); err != nil {
		return nil, err
	}
	if inter {
		return nil, ErrComm.because("intercommunicators are not supported")
	}
	if rank < 0 || rank >= size {
		return nil, ErrRank.because("MPI calls this process rank %d of %d", rank, size)
	}
	edges, err := edgesOf(handle)
	if err != nil {
		return nil, err
	}
	c := &Comm{handle: handle, rank: Rank(rank), size: Rank(size), edges: edges}
	comms.Store(c, nil)
	return c, nil
}

// Rank returns the rank of this process in c, or world.NoRank if c is nil.
func (c *Comm) Rank() Rank {
	if c == nil {
		return world.NoRank
	}
	return c.rank
}

// Size returns the number of ranks in c, or 0 if c is nil.
func (c *Comm) Size() Rank {
	if c == nil {
		return 0
	}
	return c.size
}

// derive runs create, which makes a communicator from c.
func (c *Comm) derive(call string, create func(out *C.tutti_handle) error) (*Comm, error) {
	if err := c.enter(); err != nil {
		return nil, failure(call, err)
	}
	defer c.leave()
	var handle C.tutti_handle
	if err := create(&handle); err != nil {
		return nil, c.refusal(call, err)
	}
	made, err := wrap(handle)
	return made, failure(call, err)
}

// Dup returns a new communicator with the ranks of c. It is collective.
func (c *Comm) Dup() (*Comm, error) {
	return c.derive("Dup", func(out *C.tutti_handle) error { return check(C.tutti_comm_dup(c.handle, out)) })
}

// Split returns a communicator of the ranks that gave the same color, ordered
// by key and then by rank. It is collective. The color is 0 or more, or else
// [NoColor], for which the result is nil. A bad color or key ends the job,
// unless every rank has one.
func (c *Comm) Split(color, key int) (*Comm, error) {
	return c.derive("Split", func(out *C.tutti_handle) error {
		if color < NoColor || color > math.MaxInt32 {
			return unseenByOthers(ErrArg.because("color %d is neither NoColor nor from 0 to %d", color, math.MaxInt32))
		}
		if key < math.MinInt32 || key > math.MaxInt32 {
			return unseenByOthers(ErrArg.because("key %d does not fit 32 bits", key))
		}
		return check(C.tutti_comm_split(c.handle, C.int(color), C.int(key), out))
	})
}

// SplitByHost returns a communicator of the ranks that can share memory with
// this one, in their order in c (MPI_COMM_TYPE_SHARED). It is collective.
func (c *Comm) SplitByHost() (*Comm, error) {
	return c.derive("SplitByHost", func(out *C.tutti_handle) error {
		return check(C.tutti_comm_split_host(c.handle, out))
	})
}

// CreateGroup returns a communicator of the given ranks of c, in that order
// (MPI_Comm_create_group). It is collective over those ranks alone; any other
// caller gets nil at once. Goroutines may create different groups at once.
//
// MPI sends its own messages on c meanwhile, with a tag above [MaxTag]. So no
// member may be receiving on c with [AnyTag]: if one might, create groups from
// a [Comm.Dup] kept for the purpose.
func (c *Comm) CreateGroup(ranks []Rank) (*Comm, error) { return c.createGroup(ranks, ranks) }

// createGroup takes its tag from key, a slice of numbers that all members share.
func (c *Comm) createGroup(ranks []Rank, key any) (*Comm, error) {
	return c.derive("CreateGroup", func(out *C.tutti_handle) error {
		members, err := c.members(ranks)
		if err != nil || !slices.Contains(ranks, c.rank) {
			return err
		}
		if pending.receivesAnyTag(c) {
			return ErrTag.because("an Irecv with AnyTag is pending, and would take MPI's own messages: " +
				"create the group from a Dup")
		}
		return check(C.tutti_comm_create_group(c.handle, C.int(len(members)), &members[0], groupTag(key), out))
	})
}

func (c *Comm) members(ranks []Rank) ([]C.int, error) {
	members := make([]C.int, len(ranks))
	seen := make(map[Rank]bool, len(ranks))
	for i, r := range ranks {
		if r >= c.size {
			return nil, c.outOfRange(ErrRank, r)
		}
		if seen[r] {
			return nil, ErrRank.because("rank %d is listed twice", r)
		}
		members[i], seen[r] = C.int(r), true
	}
	return members, nil
}

// groupTag picks one of the reserved tags. MPI tells concurrent creations apart
// by tag alone, and members must agree on it without talking, so it is a hash.
func groupTag(key any) C.int {
	hash := fnv.New64a()
	_ = binary.Write(hash, binary.LittleEndian, key) // a hash never fails
	return C.int(tagBound - int(hash.Sum64()%uint64(tagBound-maxTag())))
}

// Free releases c; later calls on it return [ErrFreed]. It is collective. Calls
// and requests already in progress complete as usual. The world communicator
// cannot be freed, and freeing nil does nothing.
func (c *Comm) Free() error {
	if c == nil {
		return nil
	}
	if err := c.enter(); err != nil {
		return failure("Free", err)
	}
	var err error
	if c == worldComm.Load() {
		err = ErrComm.because("the world communicator cannot be freed")
	} else if !c.users.shut() {
		err = ErrFreed
	}
	if c.users.leave() {
		err = errors.Join(err, c.release())
	}
	return failure("Free", err)
}

// release runs once the last call has left a freed communicator.
func (c *Comm) release() error {
	comms.Delete(c)
	c.holders.enter()
	c.holders.shut()
	return c.letGo()
}

// letGo ends one hold on c, and frees the handle after the last on a freed one.
func (c *Comm) letGo() error {
	if !c.holders.leave() || c.borrowed || enterLibrary() != nil {
		return nil
	}
	defer library.leave()
	return check(C.tutti_comm_free(c.handle))
}

// Handle returns the Fortran handle of c, for C, Fortran or Python code in this
// process: MPI_Comm_f2c turns it into an MPI_Comm. It is valid until c is
// freed, and that code must not free it.
func (c *Comm) Handle() (int, error) {
	if err := c.enter(); err != nil {
		return 0, failure("Handle", err)
	}
	defer c.leave()
	return int(C.tutti_comm_to_fortran(c.handle)), nil
}

// Adopt returns a Comm for a communicator that other code in this process made,
// given its Fortran handle (MPI_Comm_c2f). It is local, and sets the error
// handler to MPI_ERRORS_RETURN. That code still owns the communicator, and
// frees it after [Comm.Free], once the requests on it are complete.
func Adopt(handle int) (*Comm, error) {
	var c *Comm
	err := local(func() (err error) {
		if int(C.int(handle)) == handle {
			c, err = wrap(C.tutti_comm_from_fortran(C.int(handle)))
		}
		if err == nil && c == nil {
			return ErrComm.because("%d is not the handle of a communicator", handle)
		}
		return err
	})
	if err != nil {
		return nil, failure("Adopt", err)
	}
	c.borrowed = true
	return c, nil
}

func (c *Comm) outOfRange(class Class, r Rank) error {
	switch r {
	case world.NoRank:
		return class.because("NoRank, which is also Rank(0)-1, is not a rank")
	case AnySource:
		return class.because("AnySource is only for receiving")
	case AllRanks:
		return class.because("AllRanks is only for locking and flushing a window")
	case ProcNull:
		return class.because("ProcNull is only for point-to-point calls")
	}
	return class.because("rank %d is out of range: the communicator has ranks 0 to %d", r, c.size-1)
}
