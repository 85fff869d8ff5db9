//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import "fmt"

// Op says how a reduction combines elements. Integers give Go's answers: they
// wrap. Whether Min and Max keep a NaN is up to the MPI library, and may differ
// between ranks and between elements.
type Op uint8

// The ops, and the elements that each applies to.
const (
	Sum        Op = iota + 1 // numbers
	Prod                     // numbers
	Min                      // integers and floats
	Max                      // integers and floats
	BitOr                    // integers
	BitAnd                   // integers
	BitXor                   // integers
	LogicalOr                // bools, and integers with 0 for false
	LogicalAnd               // bools, and integers with 0 for false
	LogicalXor               // bools, and integers with 0 for false
	MinLoc                   // Loc: the least Value, with its least Index
	MaxLoc                   // Loc: the greatest Value, with its least Index
	Replace                  // any element of a window: the new value
	NoOp                     // any element of a window: the value that is there
)

// Sets of type codes, one bit for each.
const (
	integers  = 1<<(C.TUTTI_UINT64+1) - 1
	ordered   = integers | 1<<C.TUTTI_FLOAT32 | 1<<C.TUTTI_FLOAT64
	numbers   = ordered | 1<<C.TUTTI_COMPLEX64 | 1<<C.TUTTI_COMPLEX128
	logicals  = integers | 1<<C.TUTTI_BOOL
	locations = 1<<C.TUTTI_LOC_INT32 | 1<<C.TUTTI_LOC_LONG | 1<<C.TUTTI_LOC_FLOAT32 | 1<<C.TUTTI_LOC_FLOAT64
)

var ops = [C.TUTTI_OPS]struct {
	name  string
	types uint32
}{
	Sum: {"Sum", numbers}, Prod: {"Prod", numbers},
	Min: {"Min", ordered}, Max: {"Max", ordered},
	BitOr: {"BitOr", integers}, BitAnd: {"BitAnd", integers}, BitXor: {"BitXor", integers},
	LogicalOr: {"LogicalOr", logicals}, LogicalAnd: {"LogicalAnd", logicals}, LogicalXor: {"LogicalXor", logicals},
	MinLoc: {"MinLoc", locations}, MaxLoc: {"MaxLoc", locations},
	Replace: {name: "Replace"}, NoOp: {name: "NoOp"},
}

func (op Op) String() string {
	if op == 0 || int(op) >= len(ops) {
		return fmt.Sprintf("Op(%d)", uint8(op))
	}
	return ops[op].name
}

func (op Op) appliesTo(code C.tutti_type) bool {
	return int(op) < len(ops) && ops[op].types>>code&1 != 0
}
