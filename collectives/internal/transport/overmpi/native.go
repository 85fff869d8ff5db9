//go:build cgo && !nompi

package overmpi

import (
	"reflect"

	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/mpi"
	"github.com/tutti-hpc/tutti/world"
)

// NewComm returns a communicator of members, under the rules of NewNative.
func (t *Transport) NewComm(members []world.Rank) (*mpi.Comm, error) {
	return t.frames.CreateGroup(members)
}

// NewNative implements transport.NativeProvider.
func (t *Transport) NewNative(members []world.Rank) (transport.Native, error) {
	comm, err := t.NewComm(members)
	if err != nil {
		return nil, err
	}
	return native{comm}, nil
}

// ReducesRight implements transport.NativeProvider. MPI libraries saturate
// narrow sums, and lose NaN and -0 in Min and Max; C multiplies complex
// infinities in its own way.
func (*Transport) ReducesRight(kind reflect.Kind, op kernel.Op) bool {
	switch kind {
	case reflect.Float32, reflect.Float64:
		return op == kernel.Sum || op == kernel.Prod
	case reflect.Complex64, reflect.Complex128:
		return op == kernel.Sum
	default:
		return reducers[kind] != nil && op != 0
	}
}

// everyone, as a root, turns Reduce into Allreduce.
const everyone = world.NoRank

var reducers = map[reflect.Kind]func(*mpi.Comm, []byte, mpi.Op, world.Rank) error{
	reflect.Int: reduce[int], reflect.Int32: reduce[int32], reflect.Int64: reduce[int64],
	reflect.Uint: reduce[uint], reflect.Uint32: reduce[uint32], reflect.Uint64: reduce[uint64],
	reflect.Float32: reduce[float32], reflect.Float64: reduce[float64],
	reflect.Complex64: reduce[float32], reflect.Complex128: reduce[float64],
}

var ops = [...]mpi.Op{
	kernel.Sum: mpi.Sum, kernel.Prod: mpi.Prod, kernel.Min: mpi.Min, kernel.Max: mpi.Max,
	kernel.BitOr: mpi.BitOr, kernel.BitAnd: mpi.BitAnd, kernel.BitXor: mpi.BitXor,
}

func reduce[T mpi.Number](comm *mpi.Comm, data []byte, op mpi.Op, root world.Rank) error {
	buf := elem.As[T](data)
	if root == everyone {
		return mpi.Allreduce(comm, buf, buf, op)
	}
	return mpi.Reduce(comm, buf, buf, op, root)
}

type native struct{ *mpi.Comm }

func (n native) AllReduce(buf []byte, kind reflect.Kind, op kernel.Op) error {
	return reducers[kind](n.Comm, buf, ops[op], everyone)
}

func (n native) Reduce(buf []byte, kind reflect.Kind, op kernel.Op, root int) error {
	return reducers[kind](n.Comm, buf, ops[op], world.Rank(root))
}

func (n native) Broadcast(buf []byte, root int) error {
	return mpi.Bcast(n.Comm, buf, world.Rank(root))
}
