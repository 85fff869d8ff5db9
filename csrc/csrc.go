//go:build cgo && !nompi

// Package csrc compiles the C shim between package mpi and mpi.h, and links the
// MPI library. It exports nothing to Go.
//
// It asks pkg-config for Open MPI, whose package is ompi-c. The build tag mpich asks for MPICH instead,
// and the tag mpicc asks for nothing, for use with CC=mpicc. Each choice is
// a file of its own, because Go's build cache cannot see a conditional #cgo line.
package csrc

// #cgo CFLAGS: -Wall
import "C"

import _ "embed"

// Go's build cache does not know that package mpi includes this header.
// Embedding it makes every edit change this package, and so rebuild that one.
//
//go:embed shim.h
var header string
