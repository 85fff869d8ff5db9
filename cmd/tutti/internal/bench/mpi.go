//go:build cgo && !nompi

package bench

import (
	"cmp"

	"github.com/tutti-hpc/tutti/cmd/tutti/internal/bench/cloop"
	"github.com/tutti-hpc/tutti/mpi"
)

// onMPI returns the call of package mpi, if the case is one, and the C loops.
func (w *workload[T]) onMPI() (entries []entry) {
	inC := func(src []T) Loop {
		return func(times int) error { return cloop.Run(w.Call, w.Type, w.Op, w.dst, src, w.count, times) }
	}
	if w.Binding {
		entries = append(entries, entry{name: "tutti", inPlace: w.hasOneBuffer(), loop: w.binding()})
	} else if w.mayBeInPlace() {
		entries = append(entries, entry{name: "C", inPlace: true, loop: inC(w.dst)})
	}
	return append(entries, entry{name: "C", inPlace: w.hasOneBuffer(), loop: inC(w.src)})
}

func (w *workload[T]) binding() Loop {
	comm, err := mpi.World()
	if err != nil {
		return func(int) error { return err }
	}
	op := map[string]mpi.Op{"sum": mpi.Sum, "min": mpi.Min, "max": mpi.Max}[w.Op]
	dst, src, peer := w.dst, w.src, 1-comm.Rank()
	receive := func() error {
		_, err := mpi.Recv(comm, dst, peer, 0)
		return err
	}
	switch {
	case w.Call == "allreduce":
		return Repeat(func() error { return mpi.Allreduce(comm, dst, src, op) })
	case w.Call == "broadcast":
		return Repeat(func() error { return mpi.Bcast(comm, dst, 0) })
	case w.rank == 0:
		return Repeat(func() error { return cmp.Or(mpi.Send(comm, dst, peer, 0), receive()) })
	case w.rank == 1:
		return Repeat(func() error { return cmp.Or(receive(), mpi.Send(comm, dst, peer, 0)) })
	default:
		return func(int) error { return nil }
	}
}
