//go:build cgo && !nompi

// Package plainc calls MPI as other C code in the process would, with none of
// package mpi in between. Tests compare against it.
package plainc

/*
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef MPI_ABI_VERSION
#define MPI_Comm_c2f MPI_Comm_toint
#define MPI_Comm_f2c MPI_Comm_fromint
#endif

static void start(bool threads) {
	int level;
	MPI_Init_thread(NULL, NULL, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
}

static intptr_t handler(int signal) {
	struct sigaction action;
	return sigaction(signal, NULL, &action) == 0 ? (intptr_t)action.sa_handler : -1;
}

static int sum_ranks(int comm) {
	int rank;
	MPI_Comm_rank(MPI_Comm_f2c(comm), &rank);
	MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_SUM, MPI_Comm_f2c(comm));
	return rank;
}

static int reversed_world(void) {
	int rank;
	MPI_Comm reversed;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
	return MPI_Comm_c2f(reversed);
}

static void cart_shift(int comm, int dim, int steps, int *from, int *to) {
	MPI_Cart_shift(MPI_Comm_f2c(comm), dim, steps, from, to);
	if (*from == MPI_PROC_NULL) *from = -1;
	if (*to == MPI_PROC_NULL) *to = -1;
}
*/
import "C"

// Init starts MPI with MPI_THREAD_MULTIPLE, or else with MPI_THREAD_SINGLE.
func Init(threads bool) { C.start(C.bool(threads)) }

// Finalize ends MPI.
func Finalize() { C.MPI_Finalize() }

// SignalHandlers returns the address of the handler of each standard signal.
func SignalHandlers() (handlers [32]int) {
	for signal := range handlers {
		handlers[signal] = int(C.handler(C.int(signal)))
	}
	return handlers
}

// SumRanks adds up the ranks of the communicator with this Fortran handle.
func SumRanks(comm int) int { return int(C.sum_ranks(C.int(comm))) }

// ReversedWorld returns the Fortran handle of a new communicator of all ranks, last first.
func ReversedWorld() int { return int(C.reversed_world()) }

// CartShift is MPI_Cart_shift, with -1 for MPI_PROC_NULL.
func CartShift(comm, dim, steps int) (from, to int) {
	var source, dest C.int
	C.cart_shift(C.int(comm), C.int(dim), C.int(steps), &source, &dest)
	return int(source), int(dest)
}
