//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import (
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/world"
)

// Number covers Go's numeric types and the types defined on them.
type Number interface {
	world.Integer | ~float32 | ~float64 | ~complex64 | ~complex128
}

// Reducible covers the elements that some [Op] can combine.
type Reducible interface {
	Number | ~bool | Loc[int] | Loc[int32] | Loc[int64] | Loc[float32] | Loc[float64]
}

// Loc is a value with the place it came from, for [MinLoc] and [MaxLoc].
type Loc[V int | int32 | int64 | float32 | float64] struct {
	Value V
	Index int32
}

// A datatype says how a Go element travels.
type datatype struct {
	code  C.tutti_type
	width int // bytes in a Go element
	units int // MPI elements in a Go element: its bytes if it travels raw, else 1
}

// wordStep moves a 32-bit type code to the 64-bit one where int has 64 bits.
const wordStep = (bits.UintSize/32 - 1) * (C.TUTTI_INT64 - C.TUTTI_INT32)

var scalarCodes = [...]C.tutti_type{
	reflect.Bool: C.TUTTI_BOOL,
	reflect.Int8: C.TUTTI_INT8, reflect.Uint8: C.TUTTI_UINT8,
	reflect.Int16: C.TUTTI_INT16, reflect.Uint16: C.TUTTI_UINT16,
	reflect.Int32: C.TUTTI_INT32, reflect.Uint32: C.TUTTI_UINT32,
	reflect.Int64: C.TUTTI_INT64, reflect.Uint64: C.TUTTI_UINT64,
	reflect.Int: C.TUTTI_INT32 + wordStep, reflect.Uint: C.TUTTI_UINT32 + wordStep,
	reflect.Uintptr: C.TUTTI_UINT32 + wordStep,
	reflect.Float32: C.TUTTI_FLOAT32, reflect.Float64: C.TUTTI_FLOAT64,
	reflect.Complex64: C.TUTTI_COMPLEX64, reflect.Complex128: C.TUTTI_COMPLEX128,
}

const notScalar = C.TUTTI_BYTE

// scalarCode costs one load from the type's descriptor, and one from the table.
func scalarCode[T any]() C.tutti_type {
	if kind := reflect.TypeFor[T]().Kind(); kind < reflect.Kind(len(scalarCodes)) {
		return scalarCodes[kind]
	}
	return notScalar
}

func widthOf[T any]() int {
	var p *T
	return int(unsafe.Sizeof(*p))
}

// typeOf gives a scalar its MPI type, and sends a struct or array as bytes.
func typeOf[T any]() (datatype, error) {
	width := widthOf[T]()
	if code := scalarCode[T](); code != notScalar {
		return datatype{code, width, 1}, nil
	}
	if err := elem.Check(reflect.TypeFor[T]()); err != nil {
		return datatype{}, ErrType.because("%v", err)
	}
	return datatype{C.TUTTI_BYTE, width, width}, nil
}

// reducibleType is typeOf for a reduction by op.
func reducibleType[T Reducible](op Op) (datatype, error) {
	t := datatype{scalarCode[T](), widthOf[T](), 1}
	if t.code == notScalar {
		t.code = locCode((*T)(nil))
	}
	if !op.appliesTo(t.code) {
		return t, ErrOp.because("%v does not apply to %v", op, reflect.TypeFor[T]())
	}
	return t, nil
}

func locCode(pointer any) C.tutti_type {
	switch pointer.(type) {
	case *Loc[int32]:
		return C.TUTTI_LOC_INT32
	case *Loc[float32]:
		return C.TUTTI_LOC_FLOAT32
	case *Loc[float64]:
		return C.TUTTI_LOC_FLOAT64
	default:
		return C.TUTTI_LOC_LONG
	}
}

// count returns how many MPI elements make up buf.
func count[T any](t datatype, buf []T) C.int64_t { return C.int64_t(len(buf) * t.units) }

// address returns the start of buf for C, or nil if it is empty.
func address(buf []byte) *C.char {
	if len(buf) == 0 {
		return nil
	}
	return (*C.char)(unsafe.Pointer(&buf[0]))
}
