//go:build cgo && !nompi

// Package cloop makes MPI calls from a C loop, with no Go in between.
package cloop

// #include "loop.h"
import "C"

import (
	"fmt"
	"unsafe"
)

var (
	calls = map[string]C.enum_loop_call{
		"allreduce": C.LOOP_ALLREDUCE, "reduce": C.LOOP_REDUCE, "reducescatter": C.LOOP_REDUCE_SCATTER,
		"broadcast": C.LOOP_BCAST, "allgather": C.LOOP_ALLGATHER, "alltoall": C.LOOP_ALLTOALL,
		"barrier": C.LOOP_BARRIER, "pingpong": C.LOOP_PING_PONG,
	}
	types = map[string]C.enum_loop_type{
		"float64": C.LOOP_FLOAT64, "float32": C.LOOP_FLOAT32, "int64": C.LOOP_INT64, "int32": C.LOOP_INT32,
	}
	ops = map[string]C.enum_loop_op{"sum": C.LOOP_SUM, "min": C.LOOP_MIN, "max": C.LOOP_MAX}
)

// Run repeats a call on blocks of count elements. It is collective over the job.
func Run[T any](call, elementType, op string, dst, src []T, count, times int) error {
	code := C.loop(calls[call], types[elementType], ops[op],
		unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(src)), C.int(count), C.int(times))
	if code != 0 {
		return fmt.Errorf("the C loop of %s failed with MPI error %d", call, code)
	}
	return nil
}
