package codec

import (
	"math/big"
	"reflect"
	"time"

	"gonum.org/v1/gonum/mat"
)

// A kind is a way of storing a value. The numbers are part of the format.
type kind byte

const (
	kindBool kind = iota + 1
	kindInt
	kindInt8
	kindInt16
	kindInt32
	kindInt64
	kindUint
	kindUint8
	kindUint16
	kindUint32
	kindUint64
	kindUintptr
	kindFloat32
	kindFloat64
	kindComplex64
	kindComplex128
	kindString
	kindArray
	kindStruct
	kindPointer
	kindSlice
	kindMap
	kindInterface
	kindBinary
	kindGob
	kindTime
	kindBigInt
	kindBigRat
	kindBigFloat
	kindDense
	kindVecDense
	kindEnd

	// kindLeftOver is never stored. It is a field that the destination lacks.
	kindLeftOver
)

var kinds = [kindEnd]struct {
	name string
	typ  reflect.Type // the plainest type of this kind, if there is one
}{
	kindBool:       {"bool", reflect.TypeFor[bool]()},
	kindInt:        {"int", reflect.TypeFor[int]()},
	kindInt8:       {"int8", reflect.TypeFor[int8]()},
	kindInt16:      {"int16", reflect.TypeFor[int16]()},
	kindInt32:      {"int32", reflect.TypeFor[int32]()},
	kindInt64:      {"int64", reflect.TypeFor[int64]()},
	kindUint:       {"uint", reflect.TypeFor[uint]()},
	kindUint8:      {"uint8", reflect.TypeFor[uint8]()},
	kindUint16:     {"uint16", reflect.TypeFor[uint16]()},
	kindUint32:     {"uint32", reflect.TypeFor[uint32]()},
	kindUint64:     {"uint64", reflect.TypeFor[uint64]()},
	kindUintptr:    {"uintptr", reflect.TypeFor[uintptr]()},
	kindFloat32:    {"float32", reflect.TypeFor[float32]()},
	kindFloat64:    {"float64", reflect.TypeFor[float64]()},
	kindComplex64:  {"complex64", reflect.TypeFor[complex64]()},
	kindComplex128: {"complex128", reflect.TypeFor[complex128]()},
	kindString:     {"string", reflect.TypeFor[string]()},
	kindArray:      {name: "an array"},
	kindStruct:     {name: "a struct"},
	kindPointer:    {name: "a pointer"},
	kindSlice:      {name: "a slice"},
	kindMap:        {name: "a map"},
	kindInterface:  {"an interface", reflect.TypeFor[any]()},
	kindBinary:     {name: "a type with MarshalBinary"},
	kindGob:        {name: "a type with GobEncode"},
	kindTime:       {"time.Time", reflect.TypeFor[time.Time]()},
	kindBigInt:     {"big.Int", reflect.TypeFor[big.Int]()},
	kindBigRat:     {"big.Rat", reflect.TypeFor[big.Rat]()},
	kindBigFloat:   {"big.Float", reflect.TypeFor[big.Float]()},
	kindDense:      {"mat.Dense", reflect.TypeFor[mat.Dense]()},
	kindVecDense:   {"mat.VecDense", reflect.TypeFor[mat.VecDense]()},
}

func (k kind) String() string { return kinds[k].name }

// kindOf returns how t is stored, or 0 if it cannot be.
func kindOf(t reflect.Type) kind {
	for k := kindTime; k < kindEnd; k++ {
		if t == kinds[k].typ {
			return k
		}
	}
	switch {
	case binaryMethods.declaredBy(t):
		return kindBinary
	case gobMethods.declaredBy(t):
		return kindGob
	}
	for k := kindBool; k <= kindString; k++ {
		if t.Kind() == kinds[k].typ.Kind() {
			return k
		}
	}
	return compositeKinds[t.Kind()]
}

var compositeKinds = map[reflect.Kind]kind{
	reflect.Array:     kindArray,
	reflect.Struct:    kindStruct,
	reflect.Pointer:   kindPointer,
	reflect.Slice:     kindSlice,
	reflect.Map:       kindMap,
	reflect.Interface: kindInterface,
}
