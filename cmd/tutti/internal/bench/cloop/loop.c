//go:build cgo && !nompi

#include "loop.h"

#include <mpi.h>
#include <stddef.h>

static int ping_pong(void *buf, int count, MPI_Datatype type, int rank) {
	int code = MPI_SUCCESS;
	for (int sender = 0; sender < 2 && rank < 2 && code == MPI_SUCCESS; sender++) {
		code = rank == sender ? MPI_Send(buf, count, type, 1 - rank, 0, MPI_COMM_WORLD)
		                      : MPI_Recv(buf, count, type, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	return code;
}

int loop(enum loop_call call, enum loop_type loop_type, enum loop_op loop_op, void *dst, void *src, int count, int times) {
	MPI_Comm world = MPI_COMM_WORLD;
	MPI_Datatype type = (MPI_Datatype[]){MPI_DOUBLE, MPI_FLOAT, MPI_INT64_T, MPI_INT32_T}[loop_type];
	MPI_Op op = (MPI_Op[]){MPI_SUM, MPI_MIN, MPI_MAX}[loop_op];
	int rank, code = MPI_Comm_rank(world, &rank);
	void *in = src == dst && (call != LOOP_REDUCE || rank == 0) ? MPI_IN_PLACE : src;

	for (int i = 0; i < times && code == MPI_SUCCESS; i++) {
		switch (call) {
		case LOOP_ALLREDUCE: code = MPI_Allreduce(in, dst, count, type, op, world); break;
		case LOOP_REDUCE: code = MPI_Reduce(in, rank == 0 ? dst : NULL, count, type, op, 0, world); break;
		case LOOP_REDUCE_SCATTER: code = MPI_Reduce_scatter_block(src, dst, count, type, op, world); break;
		case LOOP_BCAST: code = MPI_Bcast(dst, count, type, 0, world); break;
		case LOOP_ALLGATHER: code = MPI_Allgather(src, count, type, dst, count, type, world); break;
		case LOOP_ALLTOALL: code = MPI_Alltoall(src, count, type, dst, count, type, world); break;
		case LOOP_BARRIER: code = MPI_Barrier(world); break;
		case LOOP_PING_PONG: code = ping_pong(dst, count, type, rank); break;
		}
	}
	return code;
}
