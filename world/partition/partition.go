package partition

import (
	"errors"
	"fmt"
	"iter"

	"github.com/tutti-hpc/tutti/world"
	"github.com/tutti-hpc/tutti/world/mesh"
)

// Partition is one worker's share of what is left of an epoch. It is immutable,
// and its iterators may run any number of times, at once too.
//
// Each global batch is split among the ranks. Within a rank, whole batches go
// to the workers in turn: worker i of n has steps i, i+n, i+2n and so on.
type Partition struct {
	state   State
	order   order
	lanes   uint64
	inLanes dealt // the epoch's samples

	rank, ranks     uint64
	worker, workers uint64
}

// New returns the share of w's worker, with every rank of w reading different
// samples. For adjacent ranks that should read the same ones, pass the result of
// [world.World.Replicate].
func New(s State, w world.World) (*Partition, error) {
	return newPartition(s, w, w.Rank(), w.Size())
}

// OnMesh returns the share of w's worker when samples are split along the named
// dimensions of m only. Ranks that differ just along the others, such as the
// pipeline and tensor ranks of one model replica, read the same samples.
func OnMesh(s State, w world.World, m *mesh.Mesh, dims ...string) (*Partition, error) {
	if m == nil {
		return nil, errors.New("partition: the mesh is nil")
	}
	rank, ranks, err := m.GroupRank(w.Rank(), dims...)
	if err != nil {
		return nil, fmt.Errorf("partition: %w", err)
	}
	return newPartition(s, w, rank, ranks)
}

func newPartition(s State, w world.World, rank, ranks world.Rank) (*Partition, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	lanes := uint64(max(s.Lanes, 1))
	return &Partition{
		state: s, order: newOrder(s),
		lanes: lanes, inLanes: deal(uint64(s.Samples), lanes),
		rank: uint64(rank), ranks: uint64(ranks),
		worker: uint64(w.WorkerOfRank()), workers: uint64(w.WorkersPerRank()),
	}, nil
}

// Steps is the number of global batches left in the epoch. Every rank takes
// that many steps, shared among its workers.
func (p *Partition) Steps() int64 {
	left := p.state.Samples - p.state.Consumed
	steps := left / p.state.GlobalBatch
	if left%p.state.GlobalBatch != 0 && !p.state.DropTail {
		steps++
	}
	return steps
}

// Batches yields this worker's batches, in order. None is empty.
func (p *Partition) Batches() iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		size, steps := uint64(p.state.GlobalBatch), uint64(p.Steps())
		for step := p.worker; step < steps; step += p.workers {
			start := uint64(p.state.Consumed) + step*size
			if !yield(Batch{p, step, start, min(start+size, uint64(p.state.Samples))}) {
				return
			}
		}
	}
}

// Samples yields the entries of this worker's batches, one after another.
func (p *Partition) Samples() iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		for b := range p.Batches() {
			if !b.each(yield) {
				return
			}
		}
	}
}
