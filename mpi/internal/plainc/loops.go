//go:build cgo && !nompi

package plainc

/*
#include <mpi.h>

static MPI_Win win;
static MPI_Request halo[4];
static double value, edges[4];
static int peer;

// A shared window, as package mpi asks of Open MPI on one host.
static void open_loops(void) {
	double *base;
	MPI_Comm_rank(MPI_COMM_WORLD, &peer);
	peer = 1 - peer;
#ifdef OPEN_MPI
	MPI_Win_allocate_shared(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
#else
	MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
#endif
	MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win);
	for (int side = 0; side < 2; side++) {
		MPI_Recv_init(&edges[side], 1, MPI_DOUBLE, peer, side, MPI_COMM_WORLD, &halo[side]);
		MPI_Send_init(&edges[2 + side], 1, MPI_DOUBLE, peer, side, MPI_COMM_WORLD, &halo[2 + side]);
	}
}

static void close_loops(void) {
	MPI_Win_unlock(peer, win);
	MPI_Win_free(&win);
	for (int i = 0; i < 4; i++) MPI_Request_free(&halo[i]);
}

static void put_and_flush(int times) {
	while (times--) {
		MPI_Put(&value, 1, MPI_DOUBLE, peer, 0, 1, MPI_DOUBLE, win);
		MPI_Win_flush(peer, win);
	}
}

static void exchange_halo(int times) {
	MPI_Status statuses[4];
	while (times--) {
		MPI_Startall(4, halo);
		MPI_Waitall(4, halo, statuses);
	}
}

static void nothing(void) {}
*/
import "C"

// OpenLoops prepares the loops below, on a job of two ranks.
func OpenLoops() { C.open_loops() }

// CloseLoops undoes OpenLoops.
func CloseLoops() { C.close_loops() }

// PutAndFlush puts 8 bytes to the other rank and flushes, so many times.
func PutAndFlush(times int) { C.put_and_flush(C.int(times)) }

// ExchangeHalo starts and waits for two receives and two sends of 8 bytes, so many times.
func ExchangeHalo(times int) { C.exchange_halo(C.int(times)) }

// Nothing costs what any call from Go to C does.
func Nothing() { C.nothing() }
