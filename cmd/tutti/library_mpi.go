//go:build cgo && !nompi

package main

import "github.com/tutti-hpc/tutti/mpi"

func mpiLibrary() string { return mpi.LibraryVersion() }
