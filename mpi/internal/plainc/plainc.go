//go:build cgo && !nompi

// Package plainc calls MPI as other C code in the process would, with none of
// package mpi in between. Tests and the overhead measurement compare against it.
package plainc

/*
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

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

static void allreduce_loop(int n) {
	double in = 1, out;
	while (n-- > 0) MPI_Allreduce(&in, &out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void bcast_loop(int first, int n) {
	double x = 1;
	for (int i = first; i < first + n; i++) MPI_Bcast(&x, 1, MPI_DOUBLE, i % 2, MPI_COMM_WORLD);
}

static void ping_pong_loop(int first, int n, int rank, bool probe) {
	double x = 1;
	MPI_Status status;
	MPI_Message message;
	for (int i = first; i < first + n; i++) {
		if (i % 2 == rank) {
			MPI_Send(&x, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
		} else if (probe) {
			MPI_Mprobe(1 - rank, 0, MPI_COMM_WORLD, &message, &status);
			MPI_Mrecv(&x, 1, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
		} else {
			MPI_Recv(&x, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &status);
		}
	}
}

static void exchange_loop(int n, int rank) {
	double in, out = 1;
	MPI_Request requests[2];
	MPI_Status status;
	while (n-- > 0) {
		MPI_Irecv(&in, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
		MPI_Isend(&out, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
		MPI_Wait(&requests[0], &status);
		MPI_Wait(&requests[1], &status);
	}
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

// AllreduceLoop sums one double n times.
func AllreduceLoop(n int) { C.allreduce_loop(C.int(n)) }

// BcastLoop broadcasts one double n times, from ranks 0 and 1 in turn.
func BcastLoop(first, n int) { C.bcast_loop(C.int(first), C.int(n)) }

// PingPongLoop passes one double n times between ranks 0 and 1, received with
// MPI_Recv or, if probe is set, with MPI_Mprobe and MPI_Mrecv.
func PingPongLoop(first, n, rank int, probe bool) {
	C.ping_pong_loop(C.int(first), C.int(n), C.int(rank), C.bool(probe))
}

// ExchangeLoop swaps one double n times between ranks 0 and 1, with requests.
func ExchangeLoop(n, rank int) { C.exchange_loop(C.int(n), C.int(rank)) }
