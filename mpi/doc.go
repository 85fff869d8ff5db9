//go:build cgo && !nompi

// Package mpi is the MPI standard, typed for Go. Except to make a [Window], it
// adds no message of its own, so Go ranks can share a job with C, Fortran and
// Python ranks.
//
// Start with [Main], and run the program under mpirun or srun. Without a
// launcher it is a job of one rank.
//
// # Buffers
//
// Slices go to MPI uncopied, and their length is the count. An element may be a
// number, a bool, or a struct or array of those; one that holds a pointer is
// refused. The destination comes before the source. A blocking call is done
// with its buffers when it returns; a [Request] keeps them until it completes.
// A [View] is a strided part of a slice.
//
// # Collectives
//
// Every rank of a communicator makes the same collective calls in the same
// order, with matching lengths, types, ops and roots. As in C, nothing compares
// them across ranks: package collectives is the layer that does.
//
// # Errors
//
// A call that fails returns an [*Error]. If it refused its arguments, nothing
// was sent and no buffer changed, but other ranks may be waiting for this one.
// So if a collective refuses an argument that is one rank's alone, such as the
// root's buffer or a rank's own block, it ends the job with the cause instead,
// unless all the other ranks refuse the call too, within five seconds.
// After a collective fails inside MPI, its output is undefined and its
// communicator is good only for Free. A message too long for [Irecv] or for a
// collective ends the job, because MPI may have written past the buffer.
//
// # Goroutines
//
// Any goroutine may call anything, and each call that blocks holds a thread.
// Collectives on one communicator must not run at the same time; give each
// goroutine its own with [Comm.Dup].
package mpi

// #cgo CFLAGS: -I${SRCDIR}/../csrc
import "C"

import _ "github.com/tutti-hpc/tutti/csrc" // the C side of this package
