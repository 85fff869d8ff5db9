//go:build cgo && !nompi

// Collective operations. Package mpi has checked the arguments.
#include "private.h"

int tutti_allreduce(tutti_handle comm, char *dst, const char *src, int count, tutti_type type, tutti_op op) {
	return MPI_Allreduce(src == dst ? MPI_IN_PLACE : src, dst, count, tutti_types[type], tutti_ops[op][type], COMM(comm));
}

int tutti_bcast(tutti_handle comm, char *buf, int count, tutti_type type, int root) {
	return MPI_Bcast(buf, count, tutti_types[type], root, COMM(comm));
}

// EITHER makes the blocking call, or starts its nonblocking twin.
#define EITHER(blocking, nonblocking, ...) (request ? nonblocking(__VA_ARGS__, request) : blocking(__VA_ARGS__))

static int dispatch(MPI_Comm comm, tutti_kind kind, void *dst, const void *src, bool in_place, int n,
                    MPI_Datatype type, MPI_Op op, int root, MPI_Request *request) {
	const void *in = in_place ? MPI_IN_PLACE : src;
	switch (kind) {
	case TUTTI_BARRIER: return EITHER(MPI_Barrier, MPI_Ibarrier, comm);
	case TUTTI_BCAST: return EITHER(MPI_Bcast, MPI_Ibcast, dst, n, type, root, comm);
	case TUTTI_REDUCE: return EITHER(tutti_reduce, MPI_Ireduce, in, dst, n, type, op, root, comm);
	case TUTTI_ALLREDUCE: return EITHER(MPI_Allreduce, MPI_Iallreduce, in, dst, n, type, op, comm);
	case TUTTI_ALLGATHER: return EITHER(MPI_Allgather, MPI_Iallgather, in, n, type, dst, n, type, comm);
	case TUTTI_ALLTOALL: return EITHER(MPI_Alltoall, MPI_Ialltoall, in, n, type, dst, n, type, comm);
	case TUTTI_SCAN: return MPI_Scan(in, dst, n, type, op, comm);
	case TUTTI_EXSCAN: return MPI_Exscan(in, dst, n, type, op, comm);
	case TUTTI_GATHER: return MPI_Gather(in, n, type, dst, n, type, root, comm);
	case TUTTI_SCATTER: return MPI_Scatter(src, n, type, in_place ? MPI_IN_PLACE : dst, n, type, root, comm);
	default: return MPI_ERR_INTERN;
	}
}

int tutti_collective(tutti_handle comm, tutti_kind kind, char *dst, const char *src, bool in_place, int count,
                     tutti_type type, tutti_op op, int root, tutti_handle *request) {
	MPI_Request started = MPI_REQUEST_NULL;
	int code = dispatch(COMM(comm), kind, dst, src, in_place, count, tutti_types[type], tutti_ops[op][type], root,
	                    request ? &started : NULL);
	if (request) *request = (tutti_handle)started;
	return code;
}

int tutti_uneven(tutti_handle handle, tutti_kind kind, char *dst, const int *dst_layout, const char *src,
                 const int *src_layout, bool in_place, int count, tutti_type element, tutti_op op, int root) {
	MPI_Comm comm = COMM(handle);
	MPI_Datatype type = tutti_types[element];
	int size;
	TRY(MPI_Comm_size(comm, &size));
	const int *dst_offsets = dst_layout ? dst_layout + size : NULL;
	const int *src_offsets = src_layout ? src_layout + size : NULL;
	const void *in = in_place ? MPI_IN_PLACE : src;
	switch (kind) {
	case TUTTI_GATHERV: return MPI_Gatherv(in, count, type, dst, dst_layout, dst_offsets, type, root, comm);
	case TUTTI_SCATTERV:
		return MPI_Scatterv(src, src_layout, src_offsets, type, in_place ? MPI_IN_PLACE : dst, count, type, root, comm);
	case TUTTI_ALLGATHERV: return MPI_Allgatherv(in, count, type, dst, dst_layout, dst_offsets, type, comm);
	case TUTTI_ALLTOALLV:
		return MPI_Alltoallv(src, src_layout, src_offsets, type, dst, dst_layout, dst_offsets, type, comm);
	case TUTTI_REDUCE_SCATTER: return MPI_Reduce_scatter(src, dst, src_layout, type, tutti_ops[op][element], comm);
	default: return MPI_ERR_INTERN;
	}
}
