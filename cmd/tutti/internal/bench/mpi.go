//go:build cgo && !nompi

package bench

import (
	"cmp"

	"github.com/tutti-hpc/tutti/cmd/tutti/internal/bench/cloop"
	"github.com/tutti-hpc/tutti/mpi"
)

// onMPI returns the call of package mpi, if the case is one, and the C loops.
func (w *workload[T]) onMPI() (entries []entry) {
	inC := func(src []T) Loop { return cloop.New(w.Call, w.Type, w.Op, w.dst, src, w.count) }
	if w.Binding {
		entries = append(entries, entry{name: "tutti", inPlace: w.HasOneBuffer(), loop: w.binding()})
	} else if w.MayBeInPlace() {
		entries = append(entries, entry{name: "C", inPlace: true, loop: inC(w.dst)})
	}
	return append(entries, entry{name: "C", inPlace: w.HasOneBuffer(), loop: inC(w.src)})
}

func halosInC(axis, side int, block []float64) []Loop {
	return []Loop{cloop.Halo(axis, side, false, block), cloop.Halo(axis, side, true, block)}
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
	switch w.Call {
	case "allreduce":
		return Repeat(func() error { return mpi.Allreduce(comm, dst, src, op) })
	case "broadcast":
		return Repeat(func() error { return mpi.Bcast(comm, dst, 0) })
	default:
		return Repeat(w.betweenTwo(
			func() error { return cmp.Or(mpi.Send(comm, dst, peer, 0), receive()) },
			func() error { return cmp.Or(receive(), mpi.Send(comm, dst, peer, 0)) }))
	}
}
