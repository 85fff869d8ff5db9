//go:build cgo && !nompi

#include "loop.h"

#include <mpi.h>
#include <string.h>

enum { ALLREDUCE, IALLREDUCE, LATE, REDUCE, REDUCE_SCATTER, BCAST, ALLGATHER, ALLTOALL, ALLGATHERV, ALLTOALLV, BARRIER, PING_PONG, HALO, OVERLAP, CALLS };

int loop_call(const char *name) {
	const char *names[CALLS] = {"allreduce", "iallreduce", "late", "reduce", "reducescatter", "broadcast", "allgather",
	                            "alltoall", "allgatherv", "alltoallv", "barrier", "pingpong", "halo", "overlap"};
	for (int call = 0; call < CALLS; call++)
		if (strcmp(name, names[call]) == 0) return call;
	return -1;
}

static void compute(double seconds) {
	for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) continue;
}

static int ping_pong(void *buf, int count, MPI_Datatype type, int rank) {
	int code = MPI_SUCCESS;
	for (int sender = 0; sender < 2 && rank < 2 && code == MPI_SUCCESS; sender++) {
		code = rank == sender ? MPI_Send(buf, count, type, 1 - rank, 0, MPI_COMM_WORLD)
		                      : MPI_Recv(buf, count, type, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	return code;
}

static int halo(void *dst, void *src, int count, MPI_Datatype type, int rank, int size) {
	MPI_Request requests[2];
	MPI_Status statuses[2];
	int code = MPI_Irecv(dst, count, type, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
	if (code == MPI_SUCCESS) code = MPI_Isend(src, count, type, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
	return code == MPI_SUCCESS ? MPI_Waitall(2, requests, statuses) : code;
}

static int overlap(void *buf, int count, MPI_Datatype type, int rank) {
	if (rank > 0) return rank > 1 ? MPI_SUCCESS : MPI_Recv(buf, count, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Request request;
	int code = MPI_Isend(buf, count, type, 1, 0, MPI_COMM_WORLD, &request);
	compute(100e-3);
	return code == MPI_SUCCESS ? MPI_Wait(&request, MPI_STATUS_IGNORE) : code;
}

// uneven exchanges the counts first, as a program must whose receivers do not know them.
static int uneven(int call, void *dst, void *src, int count, MPI_Datatype type, int size) {
	int sent[size], sent_at[size], received[size], received_at[size];
	for (int i = 0; i < size; i++) sent[i] = count, sent_at[i] = i * count;
	int code = call == ALLGATHERV ? MPI_Allgather(&count, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD)
	                              : MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD);
	if (code != MPI_SUCCESS) return code;
	for (int i = 0, at = 0; i < size; at += received[i++]) received_at[i] = at;
	return call == ALLGATHERV ? MPI_Allgatherv(src, count, type, dst, received, received_at, type, MPI_COMM_WORLD)
	                          : MPI_Alltoallv(src, sent, sent_at, type, dst, received, received_at, type, MPI_COMM_WORLD);
}

int loop(int call, enum loop_type loop_type, enum loop_op loop_op, void *dst, void *src, int count, int times) {
	MPI_Comm world = MPI_COMM_WORLD;
	MPI_Datatype type = (MPI_Datatype[]){MPI_DOUBLE, MPI_FLOAT, MPI_INT64_T, MPI_INT32_T}[loop_type];
	MPI_Op op = (MPI_Op[]){MPI_SUM, MPI_MIN, MPI_MAX}[loop_op];
	MPI_Request request;
	int rank, size, code = MPI_Comm_rank(world, &rank);
	if (code == MPI_SUCCESS) code = MPI_Comm_size(world, &size);
	void *in = src == dst && (call != REDUCE || rank == 0) ? MPI_IN_PLACE : src;

	for (int i = 0; i < times && code == MPI_SUCCESS; i++) {
		switch (call) {
		case ALLREDUCE: code = MPI_Allreduce(in, dst, count, type, op, world); break;
		case IALLREDUCE:
			code = MPI_Iallreduce(in, dst, count, type, op, world, &request);
			if (code == MPI_SUCCESS) code = MPI_Wait(&request, MPI_STATUS_IGNORE);
			break;
		case LATE:
			if (i % size == rank) compute(1e-3);
			code = MPI_Allreduce(in, dst, count, type, op, world);
			break;
		case REDUCE: code = MPI_Reduce(in, rank == 0 ? dst : NULL, count, type, op, 0, world); break;
		case REDUCE_SCATTER: code = MPI_Reduce_scatter_block(src, dst, count, type, op, world); break;
		case BCAST: code = MPI_Bcast(dst, count, type, 0, world); break;
		case ALLGATHER: code = MPI_Allgather(src, count, type, dst, count, type, world); break;
		case ALLTOALL: code = MPI_Alltoall(src, count, type, dst, count, type, world); break;
		case ALLGATHERV:
		case ALLTOALLV: code = uneven(call, dst, src, count, type, size); break;
		case BARRIER: code = MPI_Barrier(world); break;
		case PING_PONG: code = ping_pong(dst, count, type, rank); break;
		case HALO: code = halo(dst, src, count, type, rank, size); break;
		case OVERLAP: code = overlap(dst, count, type, rank); break;
		default: code = MPI_ERR_ARG;
		}
	}
	return code;
}
