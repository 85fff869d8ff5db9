//go:build cgo && !nompi

package cloop

// #include <stdlib.h>
// #include "loop.h"
import "C"

import (
	"fmt"
	"unsafe"
)

var (
	types = map[string]C.enum_loop_type{
		"float64": C.LOOP_FLOAT64, "float32": C.LOOP_FLOAT32, "int64": C.LOOP_INT64, "int32": C.LOOP_INT32,
	}
	ops = map[string]C.enum_loop_op{"sum": C.LOOP_SUM, "min": C.LOOP_MIN, "max": C.LOOP_MAX}
)

// New returns a loop of a call on blocks of count elements. Running it is
// collective over the job.
func New[T any](call, elementType, op string, dst, src []T, count int) func(times int) error {
	name := C.CString(call)
	defer C.free(unsafe.Pointer(name))
	number, t, o := C.loop_call(name), types[elementType], ops[op]
	return func(times int) error {
		return check(call, C.loop(number, t, o, unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(src)), C.int(count), C.int(times)))
	}
}

// Halo returns a loop of halo updates, as loop.h describes them.
func Halo(axis, side int, byHand bool, block []float64) func(times int) error {
	packing := map[bool]C.int{true: 1}[byHand]
	return func(times int) error {
		return check("a halo update", C.halo_loop(C.int(axis), C.int(side), packing, (*C.double)(&block[0]), C.int(times)))
	}
}

func check(call string, code C.int) error {
	if code != 0 {
		return fmt.Errorf("the C loop of %s failed with MPI error %d", call, code)
	}
	return nil
}
